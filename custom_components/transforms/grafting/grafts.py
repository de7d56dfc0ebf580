"""The transform that chooses donors and sites, and blends each graft into its host."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable

from ...anatomy import Lungs
from ...geometry import Array, Nodules, indices_from_lps, lps_from_indices, spacing_mm
from ...geometry.frames import slices_between, values_at
from ...tables.datalists import Item
from ..augmentation import gaussian_matrix
from ..images import affine_of, as_image
from ..resampling import cut_grid
from .donors import SURROUNDINGS_MM, TISSUE_HU, Donor
from .sites import AROUND, LUNG_HU, VESSEL_ABOVE_HU, WALL_ABOVE_HU, WALL_THICKNESS_MM, Host

# All ours.
SITES_TRIED = 256
MIN_DIAMETER_MM = 3.0
FAINT_FROM_MM = 6.0
THICKENED_FROM_MM = 5.5  # on thick slices a smaller nodule is a speck that readers do not mark


@dataclass
class RandGraftd(Randomizable):
    """Adds ``count[0]`` to ``count[1]`` grafts to a patch or a whole scan, where its lung has room.

    A donor that lay on the pleura is put on the pleura, facing the same way; so are ``pleural_share``
    of the others, and ``vessel_share`` touch a vessel. ``faint_share`` of the grafts are thinned to
    ground glass. Grafts keep clear of the scan's own nodules and ignored findings. With ``within_mm``
    the search for sites starts no further than that from the middle of the image.

    So that a seam tells nothing, ``sham_share`` of the grafts are followed by a sham: some nodule's
    surroundings without it. ``thickened_share`` are blurred to the slices that a patch was cut from.
    A graft is left out if the density that it adds near its centre times its diameter is under ``min_hu_mm``: a nodule
    that nobody could see would teach the network to mark specks.
    """

    donors: Sequence[Donor] = field(repr=False)
    count: Sequence[int] = (1, 4)
    zoom: Sequence[float] = (0.9, 1.15)
    pleural_share: float = 0.15
    vessel_share: float = 0.25
    faint_share: float = 0.1
    within_mm: float = math.inf
    sham_share: float = 0.3
    thickened_share: float = 0.7
    min_hu_mm: float = 1200.0

    def __post_init__(self) -> None:
        weights = np.array([donor.weight for donor in self.donors])
        self._probabilities = weights / weights.sum()
        self._shams = [replace(donor, share=donor.sham) for donor in self.donors if donor.sham is not None]

    def __call__(self, item: Mapping[str, Any]) -> Item:
        hu = item["image"].as_tensor()[0].to(torch.float32, copy=True)
        affine = affine_of(item["image"])
        host = Host(hu.numpy(), spacing_mm(affine))
        points = self._points_in_lung(host, affine, item["lungs"])
        slice_mm = item.get("slice_mm", 0.0)

        def place(donor: Donor, others: Nodules, min_hu_mm: float) -> Nodules:
            """Blends the donor into ``hu``, clear of ``others``. Returns its label, or none if it was left out."""
            diameter_mm = max(donor.diameter_mm * self.R.uniform(*self.zoom), MIN_DIAMETER_MM)
            other_centers = indices_from_lps(affine, others.center_lps_mm) * host.spacing
            taken = np.column_stack([other_centers, others.diameter_mm])
            centers, leanings = self._sites(host, points, donor, diameter_mm)
            fit = np.flatnonzero(host.has_room(centers, diameter_mm, taken))
            if not len(fit):
                return Nodules.of()
            center = centers[fit[0]] / host.spacing
            low, share = self._shaped(host, donor, diameter_mm, center, leanings[fit[0]])
            share = self._degraded(share, host, donor, diameter_mm, slice_mm)

            covered = hu[slices_between(low, low + share.shape)]
            added = share * (TISSUE_HU - covered).clamp(min=0)
            near_center = center - low + AROUND * diameter_mm / 4 / host.spacing
            if values_at(added.numpy(), near_center).mean() * diameter_mm < min_hu_mm:
                return Nodules.of()
            covered += added
            return Nodules.of(lps_from_indices(affine, center), diameter_mm)

        nodules = item["nodules"]
        clear_of = Nodules.join([nodules, item["ignore"]])
        # An image that only grazes the lung gets fewer, or they would crowd its rim.
        count = min(self.R.randint(self.count[0], self.count[1] + 1), len(points) // 8)
        for number in self.R.choice(len(self.donors), count, p=self._probabilities):
            graft = place(self.donors[number], clear_of, self.min_hu_mm)
            nodules = Nodules.join([nodules, graft])
            clear_of = Nodules.join([clear_of, graft])

        clear_of = replace(clear_of, diameter_mm=clear_of.diameter_mm + SURROUNDINGS_MM[1])
        sham_count = self.R.binomial(count, self.sham_share) if self._shams else 0
        for _ in range(sham_count):
            sham = self._shams[self.R.randint(len(self._shams))]
            place(sham, clear_of, -math.inf)
        return {**item, "image": as_image(hu, affine), "nodules": nodules}

    def _points_in_lung(self, host: Host, affine: Array, lungs: Lungs) -> Array:
        """Random points of the host, from which the search for sites starts."""
        middle = (np.array(host.hu.shape) - 1) / 2 * host.spacing
        points = middle + self.R.uniform(-1, 1, (SITES_TRIED, 3)) * np.minimum(middle, self.within_mm)
        in_lung = lungs.is_aerated(lps_from_indices(affine, points / host.spacing))
        hu = host.at(points)
        return points[in_lung & (hu >= LUNG_HU[0]) & (hu < LUNG_HU[1])]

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
        if donor.wall_mm is not None:  # Anywhere else its wall would float in the lung.
            level = np.abs(inward[:, 2]) < 0.6
            depth_mm = donor.wall_mm * diameter_mm / donor.diameter_mm * self.R.uniform(0.8, 1.05)
            return (surface - inward * depth_mm)[level], inward[level]
        leaning = surface - inward * diameter_mm / 2 * self.R.uniform(0.45, 1.1)
        return np.vstack([leaning, points]), np.vstack([inward, directions])

    def _shaped(
        self, host: Host, donor: Donor, diameter_mm: float, center: Array, leaning: Array
    ) -> tuple[Array, torch.Tensor]:
        """The donor turned and scaled onto the host's grid: the index of its corner there, and its shares."""
        squeeze = np.exp(self.R.uniform(-0.1, 0.1) * np.array([1, -1, 0]))
        step_mm = host.spacing * donor.diameter_mm / diameter_mm * squeeze
        angle = self.R.uniform(-np.pi, np.pi)
        upside_down = self.R.rand() < 0.5
        if donor.toward_wall is not None:
            angle = math.atan2(donor.toward_wall[1], donor.toward_wall[0]) - math.atan2(leaning[1], leaning[0])
            upside_down = donor.toward_wall[2] * leaning[2] < 0

        # The box of the host's voxels that the turned donor can reach.
        corners_mm = lps_from_indices(donor.affine, [(0, 0, 0), np.array(donor.share.shape) - 1])
        ends_mm = np.abs(corners_mm).max(axis=0)
        in_plane_mm = ends_mm[:2].max() * 1.15
        reach = np.ceil(np.array([in_plane_mm, in_plane_mm, ends_mm[2]]) / step_mm).astype(int)
        nearest = np.rint(center).astype(int)
        low = np.maximum(nearest - reach, 0)
        high = np.minimum(nearest + reach + 1, host.hu.shape)

        # Where the middle of that box lies in the donor.
        x, y, z = (low + high - 1) / 2 - center
        cos = math.cos(angle)
        sin = math.sin(angle)
        middle_mm = step_mm * [cos * x - sin * y, sin * x + cos * y, -z if upside_down else z]
        share, _ = cut_grid(donor.share, donor.affine, middle_mm, (high - low).tolist(), step_mm, angle)
        if upside_down:
            share = share.flip(2)
        return low, share

    def _degraded(
        self, share: torch.Tensor, host: Host, donor: Donor, diameter_mm: float, slice_mm: float
    ) -> torch.Tensor:
        """Sometimes blurred to the host's slices of ``slice_mm``, and sometimes thinned to ground glass."""
        missing_mm2 = slice_mm**2 - spacing_mm(donor.affine)[2] ** 2
        if missing_mm2 > 0.1 and diameter_mm >= THICKENED_FROM_MM and self.R.rand() < self.thickened_share:
            sigma = math.sqrt(missing_mm2) / 2 / host.spacing[2]
            share = share @ gaussian_matrix(share.shape[2], sigma).T
        if diameter_mm > FAINT_FROM_MM and donor.wall_mm is None and self.R.rand() < self.faint_share:
            share = share.clamp(max=1) * self.R.uniform(0.25, 0.6)
        return share
