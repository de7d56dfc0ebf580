"""Finding what to search in a scan. In doubt more is searched: a nodule must never be cut off."""

from dataclasses import dataclass

import numpy as np

from ..geometry import Array
from ..io import Scan
from .cavity import find_cavity
from .extents import PARTIAL, coverage_notes, cut_notes, cuts_through, lobe_bounds, measure_lung
from .lungs import Lungs
from .morphology import IN_PLANE, axial_hulls, eroded, touching_the_sides, within_mm
from .separation import split_lungs
from .sides import Sides
from .spine import body_frame, frame_between_lungs
from .survey import AERATED_BELOW_HU, Survey, survey_scan
from .tissue import HAZY_HU, PURE_GAS_BELOW_HU, dark_pieces, lung_tissue

# All ours.
CROP_BELOW_MM = 150.0
MIN_BODY_CM2 = 80.0
MAX_LUNG_FRACTION = 0.05
MAX_ROLL_DEGREES = 120.0

CROP = f"{PARTIAL}, if any: no lungs were recognised, so the whole volume was searched"
NO_LUNG = "the scan shows no lung, so nothing was searched"
NO_SIDES = "right cannot be told from left, since the scan shows neither the spine nor both lungs"
TURNED = "the spine lies in front, so the header may misstate how the patient lay; no side is given"


@dataclass(frozen=True)
class FindLungs:
    """Searches the chest cavity, however dense it is, and all that lies within ``margin_mm`` of lung.

    The margin takes in nodules that reach into the chest wall. A crop, with less than ``min_volume_ml`` of air
    enclosed by a body, is searched whole. A body's section with no lung in it has nothing to search.
    """

    margin_mm: float = 18.0
    min_volume_ml: float = 300.0
    grid_mm: float = 3.0

    def __call__(self, scan: Scan) -> Lungs:
        survey = survey_scan(scan, self.grid_mm)
        is_enclosed = survey.enclosed_ml >= self.min_volume_ml
        if not is_enclosed and (survey.spacing_mm * survey.hu.shape)[:2].max() < CROP_BELOW_MM:
            return _searched_whole(survey)
        pieces = dark_pieces(survey)
        frame = body_frame(survey, pieces.chest_slices())
        lung = lung_tissue(survey, pieces, frame)
        box = survey.lung_box() if is_enclosed and lung.any() else None
        if frame is not None:
            return self._round_the_spine(survey, lung, frame, box)
        if not lung.any():
            return _nothing_to_search(survey) if _is_a_solid_section(survey) else _searched_whole(survey)
        return self._without_a_spine(survey, lung, box)

    def _round_the_spine(self, survey: Survey, lung: Array, frame: Array, box: Array | None) -> Lungs:
        masks = split_lungs(survey, lung, frame)
        extents = [measure_lung(survey, mask, frame) for mask in masks]
        cavity = find_cavity(survey, lung, frame, extents)
        near = self._near(survey, lung)
        searched = ~touching_the_sides(~(near | cavity.chest)) & (lung | ~cavity.bowel)
        if not searched.any():
            return _nothing_to_search(survey) if _is_a_solid_section(survey) else _searched_whole(survey)
        notes = coverage_notes(extents)
        sides: Sides | None = Sides(masks, survey.affine, frame, lobe_bounds(extents))
        if frame[1, 1] < np.cos(np.radians(MAX_ROLL_DEGREES)):
            sides = None
            notes = [*cut_notes(*(extent.cuts for extent in extents)), TURNED]
        aerated = (survey.aerated | (lung & (survey.hu < AERATED_BELOW_HU))) & searched
        masses_only = searched & touching_the_sides(~(near | cavity.unsound))
        return Lungs(aerated, searched, survey.affine, box, sides, tuple(notes), masses_only)

    def _without_a_spine(self, survey: Survey, lung: Array, box: Array | None) -> Lungs:
        """With no rib cage to go by, all of the body is searched."""
        searched = self._near(survey, lung) | axial_hulls(survey.inside) if box is not None else np.ones_like(lung)
        notes = cut_notes(cuts_through(survey, lung))
        frame = frame_between_lungs(lung, survey.affine)
        if frame is None:
            sides = None
            notes.append(NO_SIDES)
        else:
            masks = split_lungs(survey, lung, frame)
            bounds = lobe_bounds([measure_lung(survey, mask, frame) for mask in masks])
            sides = Sides(masks, survey.affine, frame, bounds)
        aerated = survey.aerated | (lung & (survey.hu < AERATED_BELOW_HU))
        return Lungs(aerated & searched, searched, survey.affine, box, sides, tuple(notes))

    def _near(self, survey: Survey, lung: Array) -> Array:
        return within_mm(lung, survey.spacing_mm, self.margin_mm)


def _is_a_solid_section(survey: Survey) -> bool:
    """Whether the scan shows a body with hardly anything as dark as lung, which even a thin slab of chest has."""
    voxel_cm2 = survey.spacing_mm[:2].prod() / 100
    body_cm2 = survey.inside.sum(axis=(0, 1)).max() * voxel_cm2
    like_lung = (survey.smooth_hu > PURE_GAS_BELOW_HU) & (survey.smooth_hu < HAZY_HU[1])
    lung_cm2 = eroded(like_lung, 2, IN_PLANE).sum(axis=(0, 1)).mean() * voxel_cm2
    return body_cm2 >= MIN_BODY_CM2 and lung_cm2 < MAX_LUNG_FRACTION * body_cm2


def _searched_whole(survey: Survey) -> Lungs:
    air = survey.hu < AERATED_BELOW_HU
    return Lungs(air, np.ones_like(air), survey.affine, box=None, notes=(CROP,))


def _nothing_to_search(survey: Survey) -> Lungs:
    nowhere = np.zeros_like(survey.inside)
    return Lungs(nowhere, nowhere, survey.affine, box=None, notes=(NO_LUNG,))
