"""The record that every reader returns, and the checks that all formats share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import ScanError
from ..geometry import Array, spacing_mm
from .dicom.headers import Frame

AIR_HU = -1024
MAX_HU = np.iinfo(np.int16).max
# Ours: a chest CT, and any piece of one that holds lung, has values below this.
AERATED_BELOW_HU = -200
SPACING_RANGE_MM = (0.01, 50.0)
# Ours. A whole body in 0.5 mm slices is 4,000 images, 1.05 billion voxels and 500 x 500 x 2,000 mm.
MAX_FILES = 20_000
MAX_VOXELS = 3_000_000_000
MAX_EXTENT_MM = (1500.0, 1500.0, 4000.0)  # shortest to longest side


@dataclass(frozen=True, eq=False)
class Scan:
    """A CT volume at its own spacing, with axes that point as nearly as they can to L, P and S."""

    hu: Array  # int16 [x, y, z]
    affine: Array  # voxel index to LPS mm; it keeps any tilt or shear
    frames: Sequence[Frame] = ()  # the DICOM images that it was read from, in order of position


def whole_hu(values: Array) -> Array:
    """Round to int16. Padding such as -2000 and -3024 becomes air, so that resampling cannot smear it."""
    if values.dtype.kind == "f":
        if not np.isfinite(values).all():
            raise ScanError("some voxels are not finite numbers")
        values = np.rint(values)
    elif values.dtype.kind not in "iu":
        raise ScanError("its voxels are not single numbers")
    return np.clip(values, AIR_HU, MAX_HU).astype(np.int16, copy=False)


def require_within_limits(shape: Sequence[int], affine: Array) -> None:
    """Refuse from the header alone what is no single volume, or is far beyond any real CT."""
    if len(shape) != 3 or min(shape) < 2:
        raise ScanError(f"its shape is {tuple(shape)}, which is not one 3D volume")
    if math.prod(map(int, shape)) > MAX_VOXELS:
        raise ScanError(f"its {' x '.join(map(str, shape))} voxels are over the limit of {MAX_VOXELS:,}")
    spacing = spacing_mm(affine)
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine[:3, :3])) <= 0.1 * spacing.prod():
        raise ScanError("its axes do not span a volume, so patient coordinates are unknown")
    if (np.sort(spacing * shape) > MAX_EXTENT_MM).any():
        extent, limit = (" x ".join(f"{side:,.0f}" for side in sides) for sides in (spacing * shape, MAX_EXTENT_MM))
        raise ScanError(f"its extent of {extent} mm is over the limit of {limit} mm")
    if spacing.min() < SPACING_RANGE_MM[0] or spacing.max() > SPACING_RANGE_MM[1]:
        raise ScanError(f"its voxel spacing of {spacing.round(5).tolist()} mm is not a CT's")


def checked_scan(hu: Array, affine: Array, frames: Sequence[Frame] = ()) -> Scan:
    """Refuse values that are not Hounsfield units."""
    if hu.min() >= AERATED_BELOW_HU:
        raise ScanError(
            f"its values run from {hu.min()} to {hu.max()}, with nothing as dark as lung or air; "
            "they must be Hounsfield units, not windowed, normalised or a mask"
        )
    return Scan(*turned_to_lps(hu, affine), frames)


def turned_to_lps(values: Array, affine: Array) -> tuple[Array, Array]:
    """Swap and flip axes to point to L, P and S, without moving any voxel in the patient."""
    from nibabel import orientations

    turn = orientations.io_orientation(affine)
    turned = np.asfortranarray(orientations.apply_orientation(values, turn))  # No copy if it was right.
    return turned, affine @ orientations.inv_ornt_aff(turn, values.shape)
