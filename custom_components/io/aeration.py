"""Roughly where a scan shows lung: enough to judge what a narrow field of view or a lost slice leaves out."""

import numpy as np

from ..geometry import Array, grid_affine, lps_from_indices, spacing_mm
from .scan import Scan

# All ours.
GRID_MM = 2.0
DARK_BELOW_HU = -400
OUTSIDE_AIR_BELOW_HU = -920  # the median of a dark piece that reaches the picture's edge
GAS_BELOW_HU = -950  # the median of an enclosed one, in the bowel or the trachea
TRACHEA_MM2 = 600.0
GAS_POCKET_MM2 = 3000.0  # a larger enclosed piece counts as lung however dark it is, as in emphysema
BASE_REACH_MM = 15.0
APEX_REACH_MM = 50.0
CHEST_ML = 1500.0  # less may be the bowel,
SHORT_MM = 30.0  # so then no more than this may go unseen


def without_specks(mask: Array) -> Array:
    """An opening that spares what the picture's edge cuts."""
    from scipy import ndimage

    return ndimage.binary_dilation(ndimage.binary_erosion(mask, border_value=1))


def lung_in_plane(hu: Array, pixel_mm2: float) -> tuple[Array, Array]:
    """Which pixels of one slice may be lung, and which are dark and within the body, however small or gassy."""
    from scipy import ndimage

    dark = hu < DARK_BELOW_HU
    pieces, count = ndimage.label(without_specks(dark))
    if not count:
        return pieces > 0, dark
    labels = np.arange(1, count + 1)
    medians = np.array(ndimage.median(hu, pieces, labels))
    large = np.bincount(pieces.ravel())[1:] * pixel_mm2 > GAS_POCKET_MM2
    open_to_air = np.isin(labels, np.concatenate([pieces[[0, -1]].ravel(), pieces[:, [0, -1]].ravel()]))
    # The table's foam is as dark as lung, but lies in no body.
    tissue, _ = ndimage.label(without_specks(~dark))
    body = ndimage.binary_fill_holes(tissue == np.bincount(tissue[tissue > 0], minlength=2)[1:].argmax() + 1)
    in_body = np.isin(labels, pieces[body])
    is_lung = np.where(open_to_air, medians > OUTSIDE_AIR_BELOW_HU, in_body & (large | (medians > GAS_BELOW_HU)))
    return np.isin(pieces, labels[is_lung]), dark & body


def lung_heights_mm(scan: Scan, unseen_mm: float) -> tuple[float, float] | None:
    """The z of the lowest and the highest slice that shows the lungs.

    None if no lungs are recognised, or if they may lie in a stretch of ``unseen_mm`` that has no slices.
    """
    from scipy import ndimage

    step = np.maximum(np.rint(GRID_MM / spacing_mm(scan.affine)), 1).astype(int)
    step[2] = 1
    hu = scan.hu[:: step[0], :: step[1]]
    affine = scan.affine @ grid_affine(0, step)
    across, down, up = spacing_mm(affine)
    maybe_lung, enclosed = np.stack([lung_in_plane(plane, across * down) for plane in hu.T], axis=1)
    pieces, count = ndimage.label(maybe_lung)
    if not count:
        return None
    sizes = np.bincount(pieces.ravel())[1:]
    spans = [box[0] for box in ndimage.find_objects(pieces)]
    largest = spans[sizes.argmax()]
    beside = np.array([span.start < largest.stop and largest.start < span.stop for span in spans])
    lungs = np.flatnonzero(beside & (sizes >= 0.1 * sizes.max())) + 1
    areas_mm2 = np.isin(pieces, lungs).sum(axis=(1, 2)) * across * down
    if areas_mm2.max() < TRACHEA_MM2 or (unseen_mm > SHORT_MM and areas_mm2.sum() * up / 1000 < CHEST_ML):
        return None
    # The bases end in slivers, and the apices may be as dark as gas.
    enclosed_mm2 = enclosed.sum(axis=(1, 2)) * across * down
    lowest = np.flatnonzero(areas_mm2)[0]
    highest = np.flatnonzero(areas_mm2 >= TRACHEA_MM2)[-1]
    ends = (
        lowest - _run(enclosed_mm2[:lowest][::-1] > 0, round(BASE_REACH_MM / up)),
        highest + _run(enclosed_mm2[highest + 1 :] >= TRACHEA_MM2, round(APEX_REACH_MM / up)),
    )
    low, high = (lps_from_indices(affine, ((hu.shape[0] - 1) / 2, (hu.shape[1] - 1) / 2, end))[2] for end in ends)
    return float(low), float(high)


def _run(flags: Array, limit: int) -> int:
    """How many of the first flags hold, up to ``limit``."""
    return int(np.cumprod(flags[:limit]).sum())
