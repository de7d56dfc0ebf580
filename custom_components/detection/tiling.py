"""Cutting the searched region into a few large tiles."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geometry import Array

BLOCK = 16  # the networks' coarsest stride: tiles start on its multiples, so all pool as the whole would


@dataclass(frozen=True, eq=False)
class Tile:
    """Voxel ranges ``(2, 3)``, start and stop. The network sees ``seen``, and answers for ``core``."""

    core: Array
    seen: Array


@dataclass(frozen=True)
class Tiling:
    """Halves the region until each tile, with ``halo`` voxels of context, has at most ``max_voxels``.

    Each half shrinks to what it must search, so the gap between the lungs and the corners of their box
    are mostly never computed. ``max_voxels`` bounds the network's memory. The shipped networks need
    a ``halo`` of 32: with 16, a score beside a seam can be 0.05 off.
    """

    max_voxels: int = 10_000_000
    halo: int = 32

    def __post_init__(self) -> None:
        if self.halo < 0 or self.halo % BLOCK or self.max_voxels < (BLOCK + 2 * self.halo) ** 3:
            raise InputError(f"{self}: halo must be a multiple of {BLOCK}, and max_voxels must have room for it")

    def __call__(self, searched_blocks: Array) -> Iterator[Tile]:
        """Tiles whose cores hold each searched block of the grid exactly once."""
        shape = np.array(searched_blocks.shape) * BLOCK
        waiting = [np.argwhere(searched_blocks) * BLOCK]
        while waiting:
            if not len(blocks := waiting.pop()):
                continue
            core = np.array([blocks.min(axis=0), blocks.max(axis=0) + BLOCK])
            seen = np.clip(core + np.array([[-self.halo], [self.halo]]), 0, shape)
            heights = np.unique(blocks[:, 2])
            if (gaps := np.diff(heights) - BLOCK > 2 * self.halo).any():  # slabs that lie apart
                lower = blocks[:, 2] <= heights[gaps.argmax()]
                waiting += [blocks[lower], blocks[~lower]]
            elif (seen[1] - seen[0]).prod() <= self.max_voxels:
                yield Tile(core, seen)
            else:
                axis = (core[1] - core[0]).argmax()
                lower = blocks[:, axis] + BLOCK / 2 < core[:, axis].mean()
                waiting += [blocks[lower], blocks[~lower]]
