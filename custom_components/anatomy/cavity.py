"""The chest cavity, whatever fills it: where a mass, or a nodule in airless lung, may lie."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..geometry import Array, grid_affine, lps_from_indices
from .extents import Extent, sound_lungs
from .morphology import IN_PLANE, axial_hulls, dilated, distance_mm, onwards, opened, within_mm
from .spine import GUTTER_DEPTH_MM, GUTTER_MM
from .survey import Survey
from .tissue import PURE_GAS_BELOW_HU

# All ours.
CELL_MM = 6.0
HALF_WIDTH_MM = 210.0
DEPTH_MM = (-270.0, 90.0)  # from the spinal canal
BONE_ABOVE_HU = 130
CORTEX_ABOVE_HU = 200  # denser than a liver with contrast
RIB_PITCH_MM = 42.0  # Within this height a rib crosses every part of the wall.
HULL_SLACK = 2  # cells: the wall bulges between the ends of a chord, and no chest is quite symmetric
MASS_REACH_MM = 52.0  # The centre of a 100 mm mass is this far from the lung that it touches.
MIRROR_REACH_MM = 30.0  # One dome of the diaphragm may stand this much lower than the other.
BELOW_RECESS_MM = 12.0
CHEST_HEIGHT_MM = 310.0
HIDDEN_BASE_MM = 80.0
FULL_GUTTER_MM = 10.0  # Sound lungs reach farther than this behind the canal.
BASES_ONLY_ML = 500.0
MEDIASTINUM_MM = (45.0, -110.0)  # how far to the side and to the front the airways and the oesophagus lie
DIAPHRAGM_BELOW_APEX_MM = 130.0  # at least
DOME_MM = 80.0  # how far the diaphragm rises above the lowest lung
BOWEL_WALL_MM = 15.0
MIN_CHEST_WIDTH_MM = 180.0
STERNUM_MM = (20.0, -80.0)  # within the first of the midline, and before the second
STERNUM_DEPTH_MM = 54.0
MIN_STERNUM_MM = 72.0
ABOVE_STERNUM_MM = 60.0


@dataclass(frozen=True, eq=False)
class Cavity:
    """Masks on the survey's grid."""

    chest: Array
    unsound: Array  # the part of it on a side whose lung is airless or misshapen
    bowel: Array  # gas below the lungs, and the wall round it


class _UprightGrid:
    """A coarse grid along the body's axes. Reversing its first axis mirrors the body."""

    def __init__(self, survey: Survey, frame: Array) -> None:
        corners = np.argwhere(np.ones((2, 2, 2))) * (np.array(survey.hu.shape) - 1)
        heights = lps_from_indices(np.linalg.inv(frame) @ survey.affine, corners)[:, 2]
        self.left, self.back, self.up = np.ix_(
            np.arange(-HALF_WIDTH_MM, HALF_WIDTH_MM + 1, CELL_MM),
            np.arange(*DEPTH_MM, CELL_MM),
            np.arange(heights.min(), heights.max() + CELL_MM, CELL_MM),
        )
        self.shape = (self.left.size, self.back.size, self.up.size)
        first = (self.left.min(), self.back.min(), self.up.min())
        self._to_survey = np.linalg.inv(survey.affine) @ frame @ grid_affine(first, CELL_MM)
        self._survey_shape = survey.hu.shape

    def take(self, *masks: Array) -> list[Array]:
        return _resampled(masks, self._to_survey, self.shape)

    def give(self, *masks: Array) -> list[Array]:
        return _resampled(masks, np.linalg.inv(self._to_survey), self._survey_shape)


def _resampled(masks: tuple[Array, ...], affine: Array, shape: tuple[int, ...]) -> list[Array]:
    """The masks travel together, a bit each. A cell's worth beyond the volume repeats its edge."""
    bits = np.zeros(masks[0].shape, dtype=np.uint8)
    for number, mask in enumerate(masks):
        bits |= mask.view(np.uint8) << number
    padded = np.pad(bits, 2, mode="edge")
    moved = ndimage.affine_transform(padded, grid_affine(2, 1) @ affine, output_shape=shape, order=0)
    return [(moved >> number & 1).view(bool) for number in range(len(masks))]


def find_cavity(survey: Survey, lung: Array, frame: Array, extents: list[Extent]) -> Cavity:
    """The room that the lungs and their mirror image span, and the whole rib cage on a side whose lung is not sound.

    Density cannot tell an airless lung from the liver, so the cavity's floor is what the lungs' shape allows.
    """
    grid = _UprightGrid(survey, frame)
    bone = dilated(survey.inside & (survey.smooth_hu > BONE_ABOVE_HU))
    gas = opened(survey.held & ~lung & (survey.smooth_hu < PURE_GAS_BELOW_HU), axes=IN_PLANE)  # wider than a bronchus
    cortex = dilated(survey.inside & (survey.smooth_hu > CORTEX_ABOVE_HU))
    lung, bone, cortex, gas, body = grid.take(lung, bone, cortex, dilated(gas) & ~lung, survey.inside | lung)
    either = lung | lung[::-1]
    ribs = ndimage.maximum_filter1d(bone | bone[::-1], round(RIB_PITCH_MM / CELL_MM), axis=2)
    cage = dilated(axial_hulls(ribs | either)) & axial_hulls(body | either)

    to_lung = distance_mm(lung, CELL_MM)
    cut_at_the_top = any("top" in extent.cuts for extent in extents)
    if lung.any():
        unsound = cage & _unsound_sides(grid, extents, cut_at_the_top)
        chest = unsound | (cage & _spanned(grid, lung, to_lung, extents))
    else:
        unsound = cage & _behind_the_sternum(grid, cortex, body)
        chest = unsound

    in_mediastinum = (np.abs(grid.left) < MEDIASTINUM_MM[0]) & (grid.back > MEDIASTINUM_MM[1])
    gas &= ~(in_mediastinum & (grid.up > _heights(grid, lung).min(initial=np.inf) + DOME_MM))
    gas &= ~onwards(dilated(either, axes=IN_PLANE), axis=2)  # Gas with lung beneath it is in the chest.
    if chest.any() and not cut_at_the_top:
        gas &= grid.up < _heights(grid, chest).max() - DIAPHRAGM_BELOW_APEX_MM
    to_gas = distance_mm(gas, CELL_MM)
    return Cavity(*grid.give(chest, unsound, (to_gas <= BOWEL_WALL_MM) & (to_gas < to_lung)))


def _spanned(grid: _UprightGrid, lung: Array, to_lung_mm: Array, extents: list[Extent]) -> Array:
    """Within the hull of the lungs and their mirror image, and no lower than a mass that touches either can lie."""
    span = lung | lung[::-1]
    if not any(extent.bounds_mm[1, 1] > FULL_GUTTER_MM for extent in extents):  # Fluid may lie behind both lungs.
        span |= onwards(span, axis=1) & (grid.back < GUTTER_DEPTH_MM + FULL_GUTTER_MM)
    hull = axial_hulls(onwards(span, axis=2, backwards=True))
    near = (to_lung_mm <= MASS_REACH_MM) | within_mm(lung[::-1], np.full(3, CELL_MM), MIRROR_REACH_MM)
    lowest = _heights(grid, lung).min()
    return dilated(hull, HULL_SLACK) & onwards(near, axis=2) & (grid.up >= lowest - BELOW_RECESS_MM)


def _unsound_sides(grid: _UprightGrid, extents: list[Extent], cut_at_the_top: bool) -> Array:
    """Each such side, from as high to as low as a chest with this much air in it can reach."""
    sides = np.zeros(grid.shape, dtype=bool)
    seen = [extent for extent in extents if extent.volume_ml]
    if not seen or (cut_at_the_top and sum(extent.volume_ml for extent in seen) < BASES_ONLY_ML):
        return sides
    sound = sound_lungs(extents)
    lowest = min(extent.bounds_mm[0, 2] for extent in seen)
    highest = max(extent.bounds_mm[1, 2] for extent in seen)
    if any(sound):
        bottom = lowest - MIRROR_REACH_MM
        top = highest + MIRROR_REACH_MM
    else:
        bottom = lowest - HIDDEN_BASE_MM if cut_at_the_top else min(lowest - BELOW_RECESS_MM, highest - CHEST_HEIGHT_MM)
        top = max(highest + MIRROR_REACH_MM, lowest + CHEST_HEIGHT_MM)
    for sign, is_sound in zip((-1, 1), sound, strict=True):
        if not is_sound:
            sides |= (sign * grid.left > -GUTTER_MM[0]) & (grid.up >= bottom) & (grid.up <= top)
    return sides


def _behind_the_sternum(grid: _UprightGrid, bone: Array, body: Array) -> Array:
    """The heights of a chest with no air in it. An abdomen has no sternum, and a head is too narrow."""
    under_the_skin = np.cumsum(body, axis=1) * CELL_MM <= STERNUM_DEPTH_MM
    in_front = bone & under_the_skin & (np.abs(grid.left) < STERNUM_MM[0]) & (grid.back < STERNUM_MM[1])
    wide = (bone & (np.abs(grid.left) > MIN_CHEST_WIDTH_MM / 2)).any(axis=(0, 1))
    heights = _heights(grid, in_front & wide)
    if len(heights) * CELL_MM < MIN_STERNUM_MM:
        return np.zeros(grid.shape, dtype=bool)
    top = heights.max() + ABOVE_STERNUM_MM
    return np.broadcast_to((grid.up <= top) & (grid.up >= top - CHEST_HEIGHT_MM - ABOVE_STERNUM_MM), grid.shape)


def _heights(grid: _UprightGrid, mask: Array) -> Array:
    return grid.up.ravel()[mask.any(axis=(0, 1))]
