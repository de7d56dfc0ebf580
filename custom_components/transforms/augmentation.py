"""Variations of a patch that MONAI lacks, or has only in forms too slow for training on a CPU."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable
from torch.nn import functional

from ..geometry import Array, Nodules, indices_from_lps, lps_from_indices, spacing_mm
from ..geometry.frames import inside_volume
from ..tables.datalists import Item
from .images import affine_of, as_image

USUAL_LUNG_HU = -850.0
SLICES_ACROSS_A_NODULE = 1.5  # ours: with fewer, a nodule fades into the lung round it


@dataclass
class RandMirrord(Randomizable):
    """Flips each axis half of the time and swaps x with y; with ``swap_z_share``, z changes place too.

    Swapping z shows the network vessels that are sharp from head to foot, which thick slices never do.
    """

    swap_z_share: float = 0.0

    def __call__(self, item: Mapping[str, Any]) -> Item:
        values = item["image"].as_tensor()[0]
        affine = affine_of(item["image"]).copy()
        flipped = np.flatnonzero(self.R.rand(3) < 0.5).tolist()
        for axis in flipped:
            affine[:, 3] += affine[:, axis] * (values.shape[axis] - 1)
            affine[:, axis] *= -1
        swap_z = self.R.rand() < self.swap_z_share
        order = self.R.permutation(3).tolist() if swap_z else [*self.R.permutation(2).tolist(), 2]
        mirrored = values.flip(flipped).permute(order).contiguous()
        return {**item, "image": as_image(mirrored, affine[:, [*order, 3]])}


@dataclass
class RandTrimd(Randomizable):
    """With ``probability``, lets the scan seem to end within the patch, clear of its nodules.

    In a crop the nodule is mostly far from the faces. A network that saw faces only beside negatives would learn to
    reject whatever lies near one.
    """

    probability: float = 0.15
    depth: float = 0.4  # the most that is trimmed, as a fraction of the side

    def __call__(self, item: Mapping[str, Any]) -> Item:
        if self.R.rand() >= self.probability:
            return dict(item)
        hu = item["image"].as_tensor()[0]
        affine = affine_of(item["image"])
        axis = self.R.randint(3)
        last = hu.shape[axis] - 1
        trimmed = self.R.randint(1, self.depth * last + 1)
        low, high = (trimmed, last) if self.R.rand() < 0.5 else (0, last - trimmed)
        cubes = item["nodules"].cubes(affine)
        radius = cubes[:, 3] * 0.6 + 2  # A nodule is no sphere, and its edge is blurred.
        shown = (np.abs(cubes[:, :3] - last / 2) < last / 2 + radius[:, None]).all(axis=1)
        cut = cubes[:, axis] - radius < low if low else cubes[:, axis] + radius > high
        if (shown & cut).any():
            return dict(item)
        read_from = torch.arange(last + 1).clamp(low, high)  # The last voxel that is kept repeats.
        return {**item, "image": as_image(hu.index_select(axis, read_from), affine)}


@dataclass
class RandWarpd(Randomizable):
    """Bends ``share`` of the patches, so that a few patients' vessels and walls take ever new shapes.

    Each axis shifts in waves along the other two, at most ``slope`` steep, which keeps volumes and so
    diameters. The middle stays where it is, and labels move with the image.
    """

    share: float = 0.4
    slope: float = 0.3
    wavelength: Sequence[float] = (20.0, 70.0)  # voxels

    def __call__(self, item: Mapping[str, Any]) -> Item:
        if self.R.rand() >= self.share:
            return dict(item)
        hu = item["image"].as_tensor()
        affine = affine_of(item["image"])
        middle = (np.array(hu.shape[1:]) - 1) / 2
        # The waves are indexed [axis that they run along, axis that they shift].
        pace = 2 * np.pi / self.R.uniform(*self.wavelength, (3, 3))
        phase = self.R.uniform(0, 2 * np.pi, (3, 3))
        height = self.R.uniform(0, self.slope, (3, 3)) / pace * (1 - np.eye(3))

        def shifts(along: int, indices: Array) -> Array:
            """``(N, 3)``: what a place's index on one axis adds to where it is read from."""
            angles = pace[along] * (indices[:, None] - middle[along]) + phase[along]
            return height[along] * (np.sin(angles) - np.sin(phase[along]))

        def moved(nodules: Nodules) -> Nodules:
            """Finds by iteration the places that are read from the old centres."""
            before = indices_from_lps(affine, nodules.center_lps_mm)
            now = before
            for _ in range(10):
                now = before - sum(shifts(axis, now[:, axis]) for axis in range(3))
            return replace(nodules, center_lps_mm=lps_from_indices(affine, now))

        def grid_term(axis: int) -> torch.Tensor:
            """One axis's part of the grid. grid_sample wants the last axis first, from -1 to 1."""
            indices = np.arange(hu.shape[1 + axis])
            straight = np.outer(indices - middle[axis], np.eye(3)[axis])
            return torch.from_numpy((shifts(axis, indices) + straight) / middle).flip(1).float()

        x, y, z = map(grid_term, range(3))
        grid = (x[:, None, None] + y[:, None] + z)[None]
        bent = functional.grid_sample(hu[None], grid, padding_mode="border", align_corners=True)[0, 0]
        labels = {key: moved(item[key]) for key in ("nodules", "ignore", "negatives") if key in item}
        return {**item, **labels, "image": as_image(bent, affine)}


@dataclass
class RandScannerd(Randomizable):
    """Imitates other patients and scanners. Each effect applies to ``share`` of the patches.

    ``lung_shift_hu`` changes the density of lung alone, as breathing in or out does, and
    ``tissue_shift_hu`` that of tissue alone, as contrast does. ``noise_hu`` is the largest added noise,
    ``sharpen`` the strongest kernel, and the two blurs are the widest Gaussian sigmas, in voxels.
    """

    share: float = 0.5
    lung_shift_hu: Sequence[float] = (-70.0, 130.0)
    tissue_shift_hu: Sequence[float] = (-60.0, 120.0)
    noise_hu: float = 70.0
    sharpen: float = 1.2
    plane_blur: float = 0.7
    slice_blur: float = 1.0

    def __call__(self, item: Mapping[str, Any]) -> Item:
        hu = item["image"].as_tensor()[0]
        if self.R.rand() < self.share:
            hu = self._shifted(hu)
        if self.R.rand() < self.share:
            hu = self._noisy(hu)
        if self.R.rand() < self.share:
            hu = self._filtered_in_plane(hu)
        if self.R.rand() < self.share / 2:
            sigma = self.R.uniform(0.1, max(self.slice_blur, 0.1))
            hu = hu @ gaussian_matrix(hu.shape[2], sigma).T
        return {**item, "image": as_image(hu, affine_of(item["image"]))}

    def _shifted(self, hu: torch.Tensor) -> torch.Tensor:
        lung = self.R.uniform(*self.lung_shift_hu)
        tissue = self.R.uniform(*self.tissue_shift_hu)
        solidity = (hu - USUAL_LUNG_HU).div_(-USUAL_LUNG_HU).clamp_(0, 1)
        return solidity.mul_(tissue - lung).add_(lung).add_(hu)

    def _noisy(self, hu: torch.Tensor) -> torch.Tensor:
        generator = torch.Generator().manual_seed(self.R.randint(2**31))
        noise = torch.randn(hu.shape, generator=generator)
        noise = noise @ gaussian_matrix(hu.shape[2], self.R.uniform(0.1, 1.0)).T  # A slice shares its noise.
        return hu.add(noise, alpha=self.R.uniform(0, self.noise_hu))

    def _filtered_in_plane(self, hu: torch.Tensor) -> torch.Tensor:
        """Mostly sharpened, by moving away from a blurred copy; sometimes blurred."""
        sigma = 0.8
        amount = -self.R.uniform(0, self.sharpen)
        if self.R.rand() < 0.35:
            sigma = self.R.uniform(0.1, max(self.plane_blur, 0.1))
            amount = 1.0
        along_x = (gaussian_matrix(hu.shape[0], sigma) @ hu.flatten(1)).view_as(hu)
        blurred = gaussian_matrix(hu.shape[1], sigma) @ along_x
        return hu.lerp(blurred, amount)


@dataclass
class RandDenseLungd(Randomizable):
    """With ``probability``, makes all that is aerated as dense as ``lung_hu``, as oedema or poor inflation does.

    Mostly the lung's markings stay, with less contrast. In ``flooded_fraction`` of the cases the faint ones drown.
    """

    probability: float = 0.07
    lung_hu: Sequence[float] = (-700.0, -250.0)
    flooded_fraction: float = 0.3

    def __call__(self, item: Mapping[str, Any]) -> Item:
        if self.R.rand() >= self.probability:
            return dict(item)
        hu = item["image"].as_tensor()[0]
        lung_hu = self.R.uniform(*self.lung_hu)
        if self.R.rand() < self.flooded_fraction:
            dense = hu.clamp(min=lung_hu)
        else:
            dense = torch.where(hu < 0, hu * (lung_hu / USUAL_LUNG_HU), hu)
        return {**item, "image": as_image(dense, affine_of(item["image"]))}


@dataclass
class RandThickSlicesd(Randomizable):
    """With ``probability``, averages the patch into slices of ``thickness_mm`` and interpolates between them again.

    No slice is made so thick that it would hide one of the patch's nodules.
    """

    probability: float = 0.12
    thickness_mm: Sequence[float] = (2.0, 5.0)

    def __call__(self, item: Mapping[str, Any]) -> Item:
        if self.R.rand() >= self.probability:
            return dict(item)
        hu = item["image"].as_tensor()[0]
        affine = affine_of(item["image"])
        shown = inside_volume(item["nodules"].cubes(affine)[:, :3], hu.shape)
        smallest_mm = item["nodules"].diameter_mm[shown].min(initial=np.inf)
        thickness_mm = min(self.R.uniform(*self.thickness_mm), smallest_mm / SLICES_ACROSS_A_NODULE)
        thickness = max(thickness_mm / spacing_mm(affine)[2], 1.0)
        thickened = hu @ slice_matrix(hu.shape[2], thickness, phase=self.R.rand()).T
        return {**item, "image": as_image(thickened, affine)}


def slice_matrix(length: int, thickness: float, phase: float) -> torch.Tensor:
    """Averaging into slices of ``thickness`` voxels and linear interpolation back, as one matrix."""
    voxels = torch.arange(length)
    middles = torch.arange(-phase * thickness, length + thickness, thickness)
    apart = (middles[:, None] - voxels).abs()
    averaging = (thickness / 2 + 0.5 - apart).clamp(0, 1)
    interpolation = (1 - apart / thickness).clamp(min=0).T
    weights = interpolation @ averaging
    return weights / weights.sum(dim=1, keepdim=True)


def gaussian_matrix(length: int, sigma: float) -> torch.Tensor:
    """A Gaussian filter as a matrix: one product is far quicker than a 3D convolution of one channel."""
    apart = torch.arange(length)[:, None] - torch.arange(length)
    weights = torch.exp(-0.5 * (apart / sigma) ** 2) * (apart.abs() <= 3 * sigma)
    return weights / weights.sum(dim=1, keepdim=True)
