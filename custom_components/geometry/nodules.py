"""The one record for labelled nodules, ignored findings and detections."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .frames import Array, indices_from_lps, lps_from_indices, voxel_size_mm


@dataclass(frozen=True, eq=False)
class Nodules:
    """Spheres in patient coordinates. Indexing selects from all fields together.

    A centre and a diameter survive flips and oblique affines, which corner boxes do not.
    """

    center_lps_mm: Array  # (N, 3)
    diameter_mm: Array  # (N,)
    score: Array  # (N,); 1 for labels

    @classmethod
    def of(cls, center_lps_mm: ArrayLike = (), diameter_mm: ArrayLike = 0.0, score: ArrayLike = 1.0) -> Self:
        """Build from lists or arrays; one diameter or score serves all. No arguments give no nodules."""
        centers = np.array(center_lps_mm, dtype=float).reshape(-1, 3)
        return cls(centers, np.full(len(centers), diameter_mm, float), np.full(len(centers), score, float))

    @classmethod
    def from_cubes(cls, cubes: Array, affine: Array, score: ArrayLike = 1.0) -> Self:
        """From rows of ``x, y, z, side`` in the voxels of the grid that ``affine`` describes."""
        return cls.of(lps_from_indices(affine, cubes[:, :3]), cubes[:, 3] * voxel_size_mm(affine), score)

    @classmethod
    def from_boxes(cls, boxes: ArrayLike) -> Self:
        """From rows of centre and three sizes in LPS mm. The diameter is the mean size."""
        rows = np.array(boxes, dtype=float).reshape(-1, 6)
        return cls.of(rows[:, :3], rows[:, 3:].mean(axis=1))

    @classmethod
    def from_table(cls, table: Array) -> Self:
        """The inverse of ``as_table``."""
        return cls.of(table[:, :3], table[:, 3], table[:, 4])

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        fields = [(part.center_lps_mm, part.diameter_mm, part.score) for part in (cls.of(), *parts)]
        return cls(*map(np.concatenate, zip(*fields, strict=True)))

    def __len__(self) -> int:
        return len(self.diameter_mm)

    def __getitem__(self, chosen: Array | slice | list[int]) -> Self:
        return type(self)(self.center_lps_mm[chosen], self.diameter_mm[chosen], self.score[chosen])

    def cubes(self, affine: Array) -> Array:
        """Rows of ``x, y, z, side`` in the voxels of the grid that ``affine`` describes."""
        sides = self.diameter_mm / voxel_size_mm(affine)
        return np.column_stack([indices_from_lps(affine, self.center_lps_mm), sides])

    def boxes(self) -> Array:
        """Rows of centre and three sizes in LPS mm, as data lists and MONAI Label hold them."""
        return np.column_stack([self.center_lps_mm, *[self.diameter_mm] * 3])

    def as_table(self) -> Array:
        """Rows of centre, diameter and score."""
        return np.column_stack([self.center_lps_mm, self.diameter_mm, self.score])

    def rows(self) -> Iterator[tuple[list[float], float, float]]:
        """Each nodule's centre, diameter and score as plain numbers."""
        return zip(self.center_lps_mm.tolist(), self.diameter_mm.tolist(), self.score.tolist(), strict=True)

    def contain(self, points_lps_mm: Array) -> Array:
        """``[nodule, point]``: whether the point is strictly nearer than the radius (LUNA16's hit rule)."""
        squared = np.square(self.center_lps_mm[:, None] - points_lps_mm[None]).sum(axis=2)
        return squared < np.square(self.diameter_mm / 2)[:, None]

    def cover(self, points_lps_mm: Array) -> Array:
        """For each point, whether any of the nodules contains it."""
        return np.any(self.contain(points_lps_mm), axis=0)
