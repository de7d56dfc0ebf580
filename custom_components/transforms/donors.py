"""Real nodules, lifted out of their own scans so that they can be grafted into others."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..geometry import Array, grid_affine, indices_from_lps, spacing_mm
from ..io import read_scan
from ..io.annotations import POSITION_COLUMNS
from ..io.datalists import Item, item_id
from ..io.scan import turned_to_lps
from ..io.tables import read_table
from ..io.volume_files import read_volume
from .sites import WALL_ABOVE_HU

logger = logging.getLogger(__name__)

# All ours.
TISSUE_HU = 40.0
FEATHER_MM = 1.8  # the mask fades over this distance outwards
ATTACHMENT_MM = 7.0  # and vessels and strands that leave the nodule over this one, where they are kept
WALL_ATTACHMENT_MM = 3.0  # less for a nodule on the pleura, which would bring a slab of chest wall
NOISE_SHARE = 0.15  # fainter surroundings are the donor's noise, which would give the graft away
WALL_SHARE = 0.15  # of a nodule's shell that is solid, above which it counts as lying on the pleura


@dataclass(frozen=True, eq=False)
class Donor:
    """A nodule as the share of each voxel that it fills: 0 is its own lung's density, 1 soft tissue.

    Shares, unlike Hounsfield units, bring no rim of the donor's lung along, and so leave no seam.
    """

    share: Array
    affine: Array  # index to mm from the nodule's centre, along the array's own axes
    diameter_mm: float
    toward_wall: Array | None  # a unit vector, for a nodule that lay on the pleura


def read_donors(table: str | Path, held_out: Sequence[Item] = (), split: str = "train") -> list[Donor]:
    """Read a table of ``image, mask, seriesuid, coordX, coordY, coordZ, diameter_mm``.

    Paths start from the table's folder. Rows whose optional ``split`` is another are left out,
    and so are the nodules of the ``held_out`` items' scans and patients.
    """
    path = Path(table).expanduser()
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

    images, masks, diameters = rows.texts("image"), rows.texts("mask"), rows.numbers("diameter_mm")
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
    if (np.abs(np.argwhere(mask).mean(axis=0) - center) * spacing_mm(scan.affine)).max() > diameter_mm:
        raise InputError(f"{mask_path} does not mark the nodule at {center_lps_mm.tolist()} (LPS mm)")
    return lift_nodule(scan.hu, mask > 0, spacing_mm(scan.affine), center, diameter_mm)


def lift_nodule(hu: Array, mask: Array, spacing: Array, center: Array, diameter_mm: float) -> list[Donor]:
    """The nodule alone, and with what is attached to it. ``center`` is an index, and ``spacing`` in mm."""
    distance = ndimage.distance_transform_edt(~mask, sampling=spacing)
    shell = (distance > 1) & (distance < 4)
    solid = (np.argwhere(shell & (hu > WALL_ABOVE_HU)) - center) * spacing
    toward_wall = None
    if len(solid) > WALL_SHARE * shell.sum() and (length := np.linalg.norm(solid.mean(axis=0))) > 0:
        toward_wall = solid.mean(axis=0) / length

    lung = hu[(distance > FEATHER_MM) & (distance < 8) & (hu < -500)]
    lung_hu = float(np.median(lung)) if lung.size else -850.0
    share = (hu - lung_hu) / (TISSUE_HU - lung_hu)
    fade = np.clip(1 - distance / FEATHER_MM, 0, 1)
    reach_mm = ATTACHMENT_MM if toward_wall is None else WALL_ATTACHMENT_MM
    attached = np.clip(1.3 * (1 - distance / reach_mm), 0, 1) * np.clip(share - NOISE_SHARE, 0, 1)

    def donor(shares: Array, within_mm: float) -> Donor:
        (box,) = ndimage.find_objects((distance < within_mm).view(np.uint8))
        first = np.array([part.start for part in box]) - 1 - center
        padded = np.asfortranarray(np.pad(shares[box], 1), dtype=np.float32)
        return Donor(padded, grid_affine(first * spacing, spacing), float(diameter_mm), toward_wall)

    return [donor(fade * share, FEATHER_MM), donor(fade * share + (1 - fade) * attached, reach_mm)]
