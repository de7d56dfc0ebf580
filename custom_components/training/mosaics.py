"""Small training patches, laid side by side into a few large images.

In a patch of 32 voxels every coarse feature touches the zero padding, and a network comes to rely on that. Its scores
then go astray in a whole scan. In a mosaic a patch has other patches for neighbours, at no further cost.

The mosaic is rolled by a random amount. Otherwise a network learns from the padding where the seams lie, and scores
those planes differently in every tile of a scan.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from ..detection import Anchors

LAYOUTS = ((2, 2, 2), (2, 2, 1), (2, 1, 1))
MIN_MOSAICS = 2  # on a CPU, torch takes a far slower path for a batch of one


def layout_for(batch_size: int) -> tuple[int, int, int]:
    """How many patches lie along each axis: as many as divide the batch."""
    for layout in LAYOUTS:
        mosaics, left_over = divmod(batch_size, math.prod(layout))
        if mosaics >= MIN_MOSAICS and not left_over:
            return layout
    return 1, 1, 1


def random_roll(shape: Sequence[int], anchors: Anchors) -> list[int]:
    """In voxels along each axis: whole cells of every level, and at most a quarter of a patch, to spare its middle."""
    cell = max(anchors.strides)
    most_cells = [side // 4 // cell for side in shape]
    return [cell * int(torch.randint(-most, most + 1, ())) for most in most_cells]


def assemble(patches: Tensor, layout: Sequence[int], roll: Sequence[int]) -> Tensor:
    """From ``(B, C, X, Y, Z)`` to fewer and larger images."""
    channels, *sides = patches.shape[1:]
    tiles = patches.reshape(-1, *layout, channels, *sides).permute(0, 4, 1, 5, 2, 6, 3, 7)
    whole = [count * side for count, side in zip(layout, sides, strict=True)]
    return tiles.reshape(-1, channels, *whole).roll(list(roll), (2, 3, 4))


def take_apart(
    output: Tensor, layout: Sequence[int], roll: Sequence[int], shape: Sequence[int], anchors: Anchors
) -> Tensor:
    """From the network's output for mosaics to ``(B, 5, N)`` for their patches, each of ``shape``."""
    whole = [count * side for count, side in zip(layout, shape, strict=True)]
    anchors.require_count(whole, output.shape[2])
    levels = []
    for stride, (start, stop) in zip(anchors.strides, pairwise(anchors.level_starts(whole).tolist()), strict=True):
        split = [length for count, side in zip(layout, shape, strict=True) for length in (count, side // stride)]
        cells = output.mT[:, start:stop].reshape(len(output), *(length // stride for length in whole), -1)
        cells = cells.roll([-voxels // stride for voxels in roll], (1, 2, 3))
        cells = cells.reshape(len(output), *split, -1).permute(0, 1, 3, 5, 2, 4, 6, 7)
        levels.append(cells.reshape(len(output) * math.prod(layout), -1, 5))
    return torch.cat(levels, dim=1).mT
