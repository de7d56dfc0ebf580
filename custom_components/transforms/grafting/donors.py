"""Real nodules, lifted out of their own scans so that they can be grafted into others."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from ...errors import InputError
from ...geometry import Array, grid_affine, indices_from_lps, spacing_mm
from ...io import read_scan
from ...io.files import as_path
from ...io.scan import turned_to_lps
from ...io.volume_files import read_volume
from ...tables import read_table
from ...tables.annotations import POSITION_COLUMNS
from ...tables.datalists import Item, item_id
from .sites import WALL_ABOVE_HU

logger = logging.getLogger(__name__)

# All ours.
TISSUE_HU = 40.0
FEATHER_MM = 1.8  # the mask fades over this distance outwards
ATTACHMENT_MM = 7.0  # and vessels and strands that leave the nodule over this one, where they are kept
WALL_ATTACHMENT_MM = 3.0  # less for a nodule on the pleura, which would bring a slab of chest wall
NOISE_SHARE = 0.15  # fainter surroundings are the donor's noise, which would give the graft away
WALL_SHARE = 0.15  # of a nodule's shell that is solid, above which it counts as lying on the pleura
SURROUNDINGS_MM = (6.0, 13.0)  # a nodule's surroundings are whole up to the first distance, and gone at the second
CONTINUED_MM = 6.0  # a box's first and last slices go on for this far, fading, so that vessels do not end in stumps
WALL_RADIUS_MM = 3.0  # what is solid and this thick in plane is wall, not vessel
SHAM_BELOW_MM = 10.0  # round a larger nodule, the surroundings alone would look like a cavity
GROUND_GLASS_SHARE = 0.55
FORM_WEIGHTS = {"alone": 0.5, "attached": 1.0, "surrounded": 1.0}


@dataclass(frozen=True, eq=False)
class Donor:
    """A nodule as the share of each voxel that it fills: 0 is its own lung's density, 1 soft tissue.

    Shares, unlike Hounsfield units, bring no rim of the donor's lung along, and so leave no seam.
    """

    share: Array
    affine: Array  # index to mm from the nodule's centre, along the array's own axes
    diameter_mm: float
    toward_wall: Array | None  # a unit vector, for a nodule that lay on the pleura
    form: str  # alone, attached or surrounded
    weight: float  # how often it is drawn: large and ground-glass nodules are rare, and the more varied
    wall_mm: float | None = None  # from the centre to a wall that comes along, and must meet the host's
    sham: Array | None = None  # the same surroundings without the nodule


def read_donors(table: str | Path, held_out: Sequence[Item] = (), split: str = "train") -> list[Donor]:
    """Read a table of ``image, mask, seriesuid, coordX, coordY, coordZ, diameter_mm``.

    Paths start from the table's folder. Rows whose optional ``split`` is another are left out,
    and so are the nodules of the ``held_out`` items' scans and patients.
    """
    path = as_path(table)
    rows = read_table(path, ["image", "mask", "seriesuid", *POSITION_COLUMNS, "diameter_mm"])
    usable = ~np.isin(rows.texts("seriesuid"), [item_id(item) for item in held_out])
    if rows.has("patient"):
        patients = np.array(rows.texts("patient"))
        barred = [*patients[~usable], *(item.get("patient") for item in held_out)]
        usable &= ~np.isin(patients, [str(name) for name in barred if name])
    if rows.has("split"):
        usable &= np.array([name.lower() == split for name in rows.texts("split")], dtype=bool)
    if not usable.any():
        raise InputError(f"{path} has no nodule to graft that is in the {split} split and not held out")
    logger.info("Grafting %d of the %d nodules in %s; the others are held out.", usable.sum(), len(usable), path)

    images = rows.texts("image")
    masks = rows.texts("mask")
    diameters = rows.numbers("diameter_mm")
    rows.require(diameters > 0, "diameter_mm", "positive")
    centers = np.column_stack([rows.numbers(name) for name in POSITION_COLUMNS])
    return [
        donor
        for row in np.flatnonzero(usable)
        for donor in _read_donor(path.parent / images[row], path.parent / masks[row], centers[row], diameters[row])
    ]


def _read_donor(image: Path, mask_path: Path, center_lps_mm: Array, diameter_mm: float) -> list[Donor]:
    scan = read_scan(image)
    mask, mask_affine = turned_to_lps(*read_volume(mask_path))
    if mask.shape != scan.hu.shape or not np.allclose(mask_affine, scan.affine, atol=0.01) or not mask.any():
        raise InputError(f"{mask_path} is empty, or is not on the grid of {image}")
    center = indices_from_lps(scan.affine, center_lps_mm)
    spacing = spacing_mm(scan.affine)
    off_centre_mm = np.abs(np.argwhere(mask).mean(axis=0) - center) * spacing
    if off_centre_mm.max() > diameter_mm:
        raise InputError(f"{mask_path} does not mark the nodule at {center_lps_mm.tolist()} (LPS mm)")
    return lift_nodule(scan.hu, mask > 0, spacing, center, diameter_mm)


def lift_nodule(hu: Array, mask: Array, spacing: Array, center: Array, diameter_mm: float) -> list[Donor]:
    """The nodule alone, with what is attached to it, and in its surroundings. ``center`` is an index."""
    distance = ndimage.distance_transform_edt(~mask, sampling=spacing)
    toward_wall = _toward_wall(hu, distance, spacing, center)

    lung = hu[(distance > FEATHER_MM) & (distance < 8) & (hu < -500)]
    lung_hu = float(np.median(lung)) if lung.size else -850.0
    share = (hu - lung_hu) / (TISSUE_HU - lung_hu)
    fade = np.clip(1 - distance / FEATHER_MM, 0, 1)
    reach_mm = ATTACHMENT_MM if toward_wall is None else WALL_ATTACHMENT_MM
    attached = np.clip(1.3 * (1 - distance / reach_mm), 0, 1) * np.clip(share - NOISE_SHARE, 0, 1)

    weight = np.clip(diameter_mm / 6, 0.7, 2.5)
    if np.quantile(share[mask], 0.75) < GROUND_GLASS_SHARE:
        weight *= 2

    def donor(form: str, shares: Array, within_mm: float) -> Donor:
        box, corner = _bounding_box(distance < within_mm)
        affine = grid_affine((corner - center) * spacing, spacing)
        return Donor(_padded(shares[box]), affine, float(diameter_mm), toward_wall, form, weight * FORM_WEIGHTS[form])

    alone = donor("alone", fade * share, FEATHER_MM)
    return [
        alone,
        donor("attached", fade * share + (1 - fade) * attached, reach_mm),
        _surrounded(replace(alone, weight=weight * FORM_WEIGHTS["surrounded"]), hu, share, distance, spacing, center),
    ]


def _toward_wall(hu: Array, distance: Array, spacing: Array, center: Array) -> Array | None:
    """The direction of what is solid in a shell round the nodule, if there is enough of it to be the pleura."""
    shell = (distance > 1) & (distance < 4)
    solid = (np.argwhere(shell & (hu > WALL_ABOVE_HU)) - center) * spacing
    if len(solid) <= WALL_SHARE * shell.sum():
        return None
    mean = solid.mean(axis=0)
    length = np.linalg.norm(mean)
    return mean / length if length > 0 else None


def _surrounded(alone: Donor, hu: Array, share: Array, distance: Array, spacing: Array, center: Array) -> Donor:
    """The nodule among its own vessels, haze, noise and wall. ``distance`` is from its mask, in mm."""
    kept = _kept_surroundings(distance, spacing)

    thickness = (*(2 * np.rint(WALL_RADIUS_MM / spacing[:2]).astype(int) + 1), 1)
    solid = (hu > WALL_ABOVE_HU) & (distance > 0)
    wall = ndimage.grey_opening(solid, size=thickness) & (kept > 0.2)
    toward_wall = None
    wall_mm = None
    if wall.any():
        offsets = (np.argwhere(wall) - center) * spacing
        mean = np.average(offsets, axis=0, weights=kept[wall] ** 2) + 1e-6
        toward_wall = mean / np.linalg.norm(mean)
        wall_mm = max(float(np.quantile(offsets @ toward_wall, 0.1)), 0.2 * alone.diameter_mm)

    capped = share.clip(max=1)
    with_nodule = np.where(distance > FEATHER_MM, capped, share) * kept
    without_nodule = capped * kept * np.clip((distance - 1.5) / 2, 0, 1)

    added_slices = np.arange(1, CONTINUED_MM / spacing[2])
    fading = np.clip(1.3 * (1 - added_slices * spacing[2] / CONTINUED_MM), 0, 1)
    below = without_nodule[..., :1] * fading[::-1]
    above = without_nodule[..., -1:] * fading
    shares = np.dstack([below, with_nodule, above])
    sham = np.dstack([below, without_nodule, above])

    box, corner = _bounding_box(shares != 0)
    first = corner - center - (0, 0, len(added_slices))
    return replace(
        alone,
        form="surrounded",
        share=_padded(shares[box]),
        affine=grid_affine(first * spacing, spacing),
        toward_wall=toward_wall,
        wall_mm=wall_mm,
        sham=_padded(sham[box]) if alone.diameter_mm < SHAM_BELOW_MM else None,
    )


def _kept_surroundings(distance: Array, spacing: Array) -> Array:
    """How much of each voxel comes along: less further from the nodule, and near the sides of its box."""
    whole_mm, gone_mm = SURROUNDINGS_MM
    near_nodule = np.clip((gone_mm - distance) / (gone_mm - whole_mm), 0, 1)
    x_mm = np.arange(distance.shape[0]) * spacing[0]
    y_mm = np.arange(distance.shape[1]) * spacing[1]
    to_side_mm = np.minimum.outer(np.minimum(x_mm, x_mm[::-1]), np.minimum(y_mm, y_mm[::-1]))
    return np.minimum(near_nodule, to_side_mm[..., None] / 3)


def _bounding_box(mask: Array) -> tuple[tuple[slice, ...], Array]:
    """The mask's box, and the index of its first voxel once it is ``_padded``."""
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    return box, np.array([part.start for part in box]) - 1


def _padded(shares: Array) -> Array:
    return np.asfortranarray(np.pad(shares, 1), dtype=np.float32)
