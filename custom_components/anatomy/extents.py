"""How far each lung reaches, whether that is all of it, and what a reader must be told if it is not."""

from dataclasses import dataclass

import numpy as np

from ..geometry import Array, lps_from_indices
from .morphology import dilated
from .spine import in_a_gutter
from .survey import BOX_PADDING_MM, GAS_BELOW_HU, Survey

# All ours.
AIRWAYS_MM = 25.0  # from the midline; what lies nearer is left out of a lung's size
MIN_CUT_CM2 = 10.0
MIN_VOLUME_RATIO = 0.5  # to the other lung
ABSENT_VOLUME_RATIO = 0.1
MIN_HEIGHT_MM = 175.0
END_MM = 12.0
BLUNT_FRACTION = 0.5  # of the largest cross-section; a sound lung tapers at both ends
RECESS_MM = 25.0  # The gutter reaches lowest, or this nearly.
FRONT_BELOW_APEX_MM = 35.0  # The front half reaches the apex, or this nearly.

PARTIAL = "the scan shows only part of the lungs"
_NAMES = ("right", "left")


@dataclass(frozen=True, eq=False)
class Extent:
    """One lung, as far as it holds air."""

    volume_ml: float
    bounds_mm: Array  # [low or high, axis] in the body's frame, with distances from the midline; NaN with no lung
    cuts: tuple[str, ...]  # where the scan ends within it: "top", "base" or "edge"
    has_its_shape: bool  # If not, fluid or airless lung fills some of its place.


def measure_lung(survey: Survey, mask: Array, frame: Array) -> Extent:
    points = lps_from_indices(np.linalg.inv(frame) @ survey.affine, np.argwhere(mask))
    outer = points[np.abs(points[:, 0]) > AIRWAYS_MM]
    if not len(outer):
        return Extent(0.0, np.full((2, 3), np.nan), (), has_its_shape=False)
    outer[:, 0] = np.abs(outer[:, 0])
    bounds = np.quantile(outer, [0.002, 0.998], axis=0)
    cuts = cuts_through(survey, mask)
    return Extent(len(outer) * survey.voxel_ml, bounds, cuts, _has_its_shape(outer, bounds, cuts))


def cuts_through(survey: Survey, mask: Array) -> tuple[str, ...]:
    """Where a lung meets the end of the scan, or the edge of a square or round field of view."""
    x, y, z = survey.spacing_mm / 10
    beyond = ~survey.inside & ~mask & (survey.hu < GAS_BELOW_HU)
    edge = dilated(beyond & ~dilated(~beyond, axes=(0, 1)), 3, axes=(0, 1))
    edge[[0, -1]] = True
    edge[:, [0, -1]] = True
    areas_cm2 = {
        "top": mask[..., -1].sum() * x * y,
        "base": mask[..., 0].sum() * x * y,
        "edge": (mask & edge).sum() * np.sqrt(x * y) * z,
    }
    # Of the mere tip of a lung, any cut is much.
    least_cm2 = min(MIN_CUT_CM2, mask.sum(axis=(0, 1)).max() * x * y / 2)
    return tuple(name for name, area in areas_cm2.items() if area > least_cm2)


def _has_its_shape(points_mm: Array, bounds_mm: Array, cuts: tuple[str, ...]) -> bool:
    out, back, up = points_mm.T
    (_, front, bottom), (_, rear, top) = bounds_mm
    gutter = up[in_a_gutter(out, back)]
    if not len(gutter) or gutter.min() > bottom + RECESS_MM:
        return False
    sections = np.bincount(((up - up.min()) / END_MM).astype(int))
    if "base" not in cuts and (up < bottom + END_MM).sum() > BLUNT_FRACTION * sections.max():
        return False
    if "top" in cuts:
        return True
    if (up > top - END_MM).sum() > BLUNT_FRACTION * sections.max():
        return False
    if up[back <= (front + rear) / 2].max() < top - FRONT_BELOW_APEX_MM:
        return False
    return "base" in cuts or top - bottom >= MIN_HEIGHT_MM


def sound_lungs(extents: list[Extent]) -> list[bool]:
    """Whether each lung's air shows how far its side of the chest reaches."""
    largest_ml = max(extent.volume_ml for extent in extents)
    return [extent.has_its_shape and extent.volume_ml >= MIN_VOLUME_RATIO * largest_ml for extent in extents]


def lobe_bounds(extents: list[Extent]) -> Array:
    """The box in which each lung's lobes are placed: its own, or the other's where part of it is airless.

    A lung that is cut off has none, and nor has one with no sound lung to go by.
    """
    sound = sound_lungs(extents)
    bounds = np.full((2, 2, 3), np.nan)
    for own, other in ((0, 1), (1, 0)):
        model = own if sound[own] else other
        if sound[model] and not extents[own].cuts and not extents[model].cuts:
            bounds[own] = extents[model].bounds_mm + np.array([[-0.5], [0.5]]) * BOX_PADDING_MM
            bounds[own, 0, 0] = 0
    return bounds


def coverage_notes(extents: list[Extent]) -> list[str]:
    largest_ml = max(extent.volume_ml for extent in extents)
    if not largest_ml:
        return ["neither lung holds air"]
    notes = cut_notes(*(extent.cuts for extent in extents))
    for name, other, extent in zip(_NAMES, _NAMES[::-1], extents, strict=True):
        if extent.volume_ml < ABSENT_VOLUME_RATIO * largest_ml:
            notes.append(f"only one lung is seen, the {other}: the {name} is absent, airless or outside the scan")
    return notes


def cut_notes(*cuts: tuple[str, ...]) -> list[str]:
    places = {"top": "at the top", "base": "at the base", "edge": "by the field of view"}
    named = [words for name, words in places.items() if any(name in one for one in cuts)]
    return [f"{PARTIAL}: they are cut off {' and '.join(named)}"] if named else []
