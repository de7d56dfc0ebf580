"""Where a graft may go: free in the lung, on the pleura or against a vessel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...anatomy.survey import GAS_BELOW_HU
from ...geometry import Array
from ...geometry.frames import inside_volume, values_at

# All ours.
LUNG_HU = (GAS_BELOW_HU, -600)
VESSEL_ABOVE_HU = -450
WALL_ABOVE_HU = -300
WALL_THICKNESS_MM = 10
RAY_MM = 24

_CORNERS = (np.indices((2, 2, 2)).reshape(3, -1).T * 2 - 1) / np.sqrt(3)
AROUND = np.vstack([np.zeros(3), np.eye(3), -np.eye(3), _CORNERS])


@dataclass(frozen=True, eq=False)
class Host:
    """The volume that receives grafts. Points are in mm from its first voxel, along its own axes."""

    hu: Array
    spacing: Array

    def at(self, points: Array) -> Array:
        return values_at(self.hu, points / self.spacing)

    def holds(self, points: Array) -> Array:
        return inside_volume(points / self.spacing, self.hu.shape)

    def meet(self, starts: Array, directions: Array, above_hu: float, thickness_mm: int) -> tuple[Array, Array]:
        """Where rays first meet tissue of that density and thickness, and the direction into it there."""
        rays = starts[:, None] + directions[:, None] * np.arange(RAY_MM + thickness_mm)[:, None]
        solid = (self.at(rays) > above_hu) & self.holds(rays)
        thick: Any = sliding_window_view(solid, thickness_mm, axis=1).all(axis=2)
        met = thick.any(axis=1)
        surface = rays[met, thick[met].argmax(axis=1)] - directions[met] / 2
        inward = (self.at(surface[:, None] + AROUND * 3) > above_hu) @ AROUND + directions[met] / 2
        return surface, inward / np.linalg.norm(inward, axis=1, keepdims=True)

    def has_room(self, centers: Array, diameter_mm: float, taken: Array) -> Array:
        """Whether a graft would keep clear of the ``taken`` cubes, and mostly stand out against lung."""
        apart = np.linalg.norm(centers[:, None] - taken[:, :3], axis=2) > (diameter_mm + taken[:, 3]) / 2 + 3
        visible = (self.at(centers[:, None] + AROUND * diameter_mm * 0.4) < VESSEL_ABOVE_HU).mean(axis=1) >= 0.55
        return apart.all(axis=1) & visible & self.holds(centers - 1) & self.holds(centers + 1)
