"""Cutting a training patch from a scan.

A patch is a dictionary. ``image`` carries its affine, and ``nodules`` and ``ignore`` stay in patient
coordinates, so a transform that moves voxels has only the affine to keep true. ``lungs`` is the scan's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from monai.transforms import Randomizable

from ..geometry import Array, spacing_mm
from ..tables.datalists import Item
from .images import as_image
from .resampling import cut_grid


@dataclass(frozen=True)
class RandomView:
    """How a patch's grid may differ from the detector's.

    ``zoom`` is the range of magnification, and ``stretch`` how far each axis may depart from it.
    ``turn_share`` of the patches are turned about the body's axis, by up to ``max_turn`` radians.
    """

    zoom: Sequence[float] = (0.75, 1.25)
    stretch: float = 0.0
    turn_share: float = 0.0
    max_turn: float = np.pi

    def draw(self, rng: np.random.RandomState) -> tuple[Array, float]:
        """The zoom along each axis, and the angle."""
        zoom = rng.uniform(self.zoom[0], self.zoom[1]) * rng.uniform(1 - self.stretch, 1 + self.stretch, 3)
        is_turned = rng.rand() < self.turn_share
        angle = rng.uniform(-self.max_turn, self.max_turn) if is_turned else 0.0
        return zoom, angle


@dataclass
class RandPatchd(Randomizable):
    """Cuts a cube of ``size`` voxels from ``scan``, with its ``focus`` off centre by up to that much of a side."""

    size: int
    spacing_mm: float
    view: RandomView
    off_centre: float = 0.3

    def __call__(self, item: Mapping[str, Any]) -> Item:
        scan = item["scan"]
        zoom, angle = self.view.draw(self.R)
        step_mm = self.spacing_mm / zoom
        shift_mm = self.R.uniform(-self.off_centre, self.off_centre, 3) * self.size * step_mm
        center = item["focus"].center_lps_mm[0] + shift_mm
        image = as_image(*cut_grid(scan.hu, scan.affine, center, (self.size,) * 3, step_mm, angle))
        rest = {key: value for key, value in item.items() if key != "scan"}
        return {**rest, "image": image, "slice_mm": spacing_mm(scan.affine)[2]}
