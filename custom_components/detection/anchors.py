"""Anchor cubes, and the offsets that turn them into nodules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..errors import InputError
from ..geometry import Array, Nodules

MAX_LOG_RATIO = 3.0  # ours: keeps an untrained network's sizes finite


@dataclass(frozen=True)
class Anchors:
    """For each level of the network's output, its stride and its anchors' sides, in voxels.

    Anchors are numbered by level, then cell ``x, y, z``, then size. They are worked out from their
    numbers on demand, since a tile can have millions.
    """

    strides: Sequence[int]
    sizes: Sequence[Sequence[float]]

    def __post_init__(self) -> None:
        if len(self.strides) != len(self.sizes):
            raise InputError(f"Anchors need one list of sizes for each stride, not {self.sizes} for {self.strides}")

    def _layouts(self, shape: Sequence[int]) -> Iterator[tuple[int, int, Array, tuple[int, ...]]]:
        """Each level's first number, stride, sizes and ``(x, y, z, size)`` counts."""
        first = 0
        for stride, sizes in zip(self.strides, self.sizes, strict=True):
            counts = (*(length // stride for length in shape), len(sizes))
            yield first, stride, np.array(sizes, dtype=float), counts
            first += int(np.prod(counts))

    def level_starts(self, shape: Sequence[int]) -> Array:
        """The first number of each level, and then the number of anchors."""
        return np.cumsum([0, *(np.prod(counts) for *_, counts in self._layouts(shape))])

    def require_count(self, shape: Sequence[int], count: int) -> None:
        expected = self.level_starts(shape)[-1]
        if count != expected:
            raise InputError(f"The network scores {count} anchors in {tuple(shape)} voxels, but {self} has {expected}")

    def cubes(self, shape: Sequence[int], numbers: Array) -> Array:
        cubes = np.empty((len(numbers), 4))
        for first, stride, sizes, counts in self._layouts(shape):
            here = (numbers >= first) & (numbers < first + np.prod(counts))
            *cell, size = np.unravel_index(numbers[here] - first, counts)
            cubes[here] = np.column_stack([_cell_centers(np.column_stack(cell), stride), sizes[size]])
        return cubes

    def nodules(self, shape: Sequence[int], numbers: Array, outputs: Array, affine: Array) -> Nodules:
        """Decodes the logit and offsets ``(K, 5)`` of some anchors, in the grid that ``affine`` describes."""
        outputs = outputs.astype(float)
        cubes = decode(outputs[:, 1:], self.cubes(shape, numbers))
        return Nodules.from_cubes(cubes, affine, expit(outputs[:, 0]))

    def touching(self, shape: Sequence[int], cube: Array) -> tuple[Array, Array]:
        """The numbers of the anchors that overlap ``cube``, and their IoU with it."""
        numbers = []
        ious = []
        for first, stride, sizes, counts in self._layouts(shape):
            # Cubes overlap axis by axis, so three short tables give every anchor's intersection.
            centers = _cell_centers(np.arange(max(counts[:3])), stride)
            reach = (sizes + cube[3]) / 2 - np.abs(centers - cube[:3, None])[..., None]
            shared = np.clip(reach, 0, np.minimum(sizes, cube[3]))
            x, y, z = (np.flatnonzero(shared[axis, : counts[axis]].any(axis=1)) for axis in range(3))
            volume = shared[0, x, None, None] * shared[1, y, None] * shared[2, z]
            i, j, k, size = np.nonzero(volume)
            numbers.append(first + np.ravel_multi_index((x[i], y[j], z[k], size), counts))
            iou = volume / (sizes**3 + cube[3] ** 3 - volume)
            ious.append(iou[i, j, k, size])
        return np.concatenate(numbers), np.concatenate(ious)


def _cell_centers(cells: Array, stride: int) -> Array:
    return cells * stride + (stride - 1) / 2


def encode(cubes: Array, anchors: Array) -> Array:
    """The offsets from anchors to cubes: the shift in anchor sides, and the log of the sides' ratio."""
    sides = anchors[:, 3:]
    return np.hstack([(cubes[:, :3] - anchors[:, :3]) / sides, np.log(cubes[:, 3:] / sides)])


def decode(offsets: Array, anchors: Array) -> Array:
    sides = anchors[:, 3:]
    log_ratio = np.clip(offsets[:, 3:], -MAX_LOG_RATIO, MAX_LOG_RATIO)
    return np.hstack([anchors[:, :3] + offsets[:, :3] * sides, np.exp(log_ratio.astype(float)) * sides])
