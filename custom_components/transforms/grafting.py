"""Grafting: real nodules blended into another patient's lung, where place and size are known exactly."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable

from ..geometry import Array, Nodules, indices_from_lps, lps_from_indices, spacing_mm
from ..io.datalists import Item
from .donors import TISSUE_HU, Donor
from .images import affine_of, as_image
from .resampling import cut_grid
from .sites import LUNG_HU, VESSEL_ABOVE_HU, WALL_ABOVE_HU, WALL_THICKNESS_MM, Host

# All ours.
SITES_TRIED = 256
MIN_DIAMETER_MM = 3.0
FAINT_FROM_MM = 6.0


@dataclass
class RandGraftd(Randomizable):
    """Adds ``count[0]`` to ``count[1]`` grafts to a patch or a whole scan, where its lung has room.

    A donor that lay on the pleura is put on the pleura, facing the same way; so are ``pleural_share``
    of the others, and ``vessel_share`` touch a vessel. ``faint_share`` of the grafts are thinned to
    ground glass. Grafts keep clear of the scan's own nodules and ignored findings. With ``within_mm``
    the search for sites starts no further than that from the middle of the image.
    """

    donors: Sequence[Donor] = field(repr=False)
    count: Sequence[int] = (1, 4)
    zoom: Sequence[float] = (0.9, 1.15)
    pleural_share: float = 0.15
    vessel_share: float = 0.25
    faint_share: float = 0.1
    within_mm: float = math.inf

    def __call__(self, item: Mapping[str, Any]) -> Item:
        hu, affine = item["image"].as_tensor()[0].to(torch.float32, copy=True), affine_of(item["image"])
        host = Host(hu.numpy(), spacing_mm(affine))
        middle = (np.array(hu.shape) - 1) / 2 * host.spacing
        points = middle + self.R.uniform(-1, 1, (SITES_TRIED, 3)) * np.minimum(middle, self.within_mm)
        in_lung = item["lungs"].is_aerated(lps_from_indices(affine, points / host.spacing))
        points = points[in_lung & (np.digitize(host.at(points), LUNG_HU) == 1)]

        nodules = item["nodules"]
        # An image that only grazes the lung gets fewer, or they would crowd its rim.
        for _ in range(min(self.R.randint(self.count[0], self.count[1] + 1), len(points) // 8)):
            donor = self.donors[self.R.randint(len(self.donors))]
            diameter = max(donor.diameter_mm * self.R.uniform(*self.zoom), MIN_DIAMETER_MM)
            others = Nodules.join([nodules, item["ignore"]])
            taken = np.column_stack([indices_from_lps(affine, others.center_lps_mm) * host.spacing, others.diameter_mm])
            centers, leanings = self._sites(host, points, donor, diameter)
            if len(fit := np.flatnonzero(host.has_room(centers, diameter, taken))):
                center = centers[fit[0]] / host.spacing
                self._blend(hu, host.spacing, donor, diameter, center, leanings[fit[0]])
                nodules = Nodules.join([nodules, Nodules.of(lps_from_indices(affine, center), diameter)])
        return {**item, "image": as_image(hu, affine), "nodules": nodules}

    def _sites(self, host: Host, points: Array, donor: Donor, diameter_mm: float) -> tuple[Array, Array]:
        """Centres in order of preference, and the direction of what each leans on. Free sites come last."""
        points = self.R.permutation(points)
        directions = self.R.normal(size=points.shape)
        if donor.toward_wall is not None:
            directions[:, 2] *= 0.5  # Its wall was seen in the plane of its slices.
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        choice = self.R.rand()
        if donor.toward_wall is not None or choice < self.pleural_share:
            surface, inward = host.meet(points, directions, WALL_ABOVE_HU, WALL_THICKNESS_MM)
        elif choice < self.pleural_share + self.vessel_share:
            surface, inward = host.meet(points, directions, VESSEL_ABOVE_HU, 1)
        else:
            return points, directions
        leaning = surface - inward * diameter_mm / 2 * self.R.uniform(0.45, 1.1)
        return np.vstack([leaning, points]), np.vstack([inward, directions])

    def _blend(
        self,
        hu: torch.Tensor,
        spacing: Array,
        donor: Donor,
        diameter_mm: float,
        center: Array,
        leaning: Array,
    ) -> None:
        squeeze = np.exp(self.R.uniform(-0.1, 0.1) * np.array([1, -1, 0]))
        step_mm = spacing * donor.diameter_mm / diameter_mm * squeeze
        angle, upside_down = self.R.uniform(-np.pi, np.pi), self.R.rand() < 0.5
        if donor.toward_wall is not None:
            angle = math.atan2(donor.toward_wall[1], donor.toward_wall[0]) - math.atan2(leaning[1], leaning[0])
            upside_down = donor.toward_wall[2] * leaning[2] < 0

        ends_mm = np.abs(lps_from_indices(donor.affine, [(0, 0, 0), np.array(donor.share.shape) - 1])).max(axis=0)
        reach = np.ceil(np.array([*[ends_mm[:2].max() * 1.15] * 2, ends_mm[2]]) / step_mm).astype(int)
        low = np.maximum(np.rint(center).astype(int) - reach, 0)
        high = np.minimum(np.rint(center).astype(int) + reach + 1, hu.shape)
        x, y, z = (low + high - 1) / 2 - center
        cos, sin = math.cos(angle), math.sin(angle)
        middle_mm = step_mm * [cos * x - sin * y, sin * x + cos * y, -z if upside_down else z]
        share, _ = cut_grid(donor.share, donor.affine, middle_mm, (high - low).tolist(), step_mm, angle)
        if upside_down:
            share = share.flip(2)
        if diameter_mm > FAINT_FROM_MM and self.R.rand() < self.faint_share:
            share = share.clamp(max=1) * self.R.uniform(0.25, 0.6)

        covered = hu[tuple(map(slice, low, high))]
        covered += share * (TISSUE_HU - covered).clamp(min=0)
