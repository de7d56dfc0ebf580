"""Simulated scanners that are unlike most of the real data. Each turns a real scan into another."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from custom_components.geometry import Array, grid_affine, spacing_mm
from custom_components.io import Scan
from custom_components.io.scan import whole_hu

THICK_MM = 5.0
KERNEL_SIGMA_MM = 1.0
SHARPENING = 1.5
SHARP_NOISE_HU = 40.0  # before the kernel, which more than doubles it
HEAVY_NOISE_HU = 250.0


def thick_slices(scan: Scan) -> Scan:
    """Whole slices are averaged, as many as come nearest to 5 mm."""
    merged = max(round(THICK_MM / spacing_mm(scan.affine)[2]), 1)
    count = scan.hu.shape[2] // merged
    hu = scan.hu[:, :, : count * merged].reshape(*scan.hu.shape[:2], count, merged).mean(axis=3)
    return Scan(whole_hu(hu), scan.affine @ grid_affine(np.array([0, 0, (merged - 1) / 2]), np.array([1, 1, merged])))


def sharp_kernel(scan: Scan) -> Scan:
    hu = scan.hu + _noise(scan, SHARP_NOISE_HU)
    blurred = ndimage.gaussian_filter(hu, KERNEL_SIGMA_MM / spacing_mm(scan.affine)[:2], axes=(0, 1))
    return Scan(whole_hu(hu + SHARPENING * (hu - blurred)), scan.affine)


def heavy_noise(scan: Scan) -> Scan:
    return Scan(whole_hu(scan.hu + _noise(scan, HEAVY_NOISE_HU)), scan.affine)


def _noise(scan: Scan, deviation_hu: float) -> Array:
    """Always the same for one scan. Its grain is about a millimetre wide, whatever the pixels' size."""
    rng = np.random.default_rng(int(np.abs(scan.hu[::4, ::4, ::4]).sum(dtype=np.int64)))
    white = rng.standard_normal(scan.hu.shape, dtype=np.float32)
    noise = ndimage.gaussian_filter(white, 0.5 / spacing_mm(scan.affine)[:2], axes=(0, 1))
    return noise * (deviation_hu / noise.std())


Condition = Callable[[Scan], Scan]

CONDITIONS: dict[str, Condition] = {
    "as-scanned": lambda scan: scan,
    "thick-slices": thick_slices,
    "sharp-kernel": sharp_kernel,
    "heavy-noise": heavy_noise,
}
