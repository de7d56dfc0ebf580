"""Finding the lungs, to save work. In doubt more is searched: a nodule must never be cut off."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..geometry import Array, grid_affine, indices_from_lps, lps_from_indices, spacing_mm, voxel_size_mm
from ..geometry.frames import values_at
from ..io import Scan

# All ours.
AERATED_BELOW_HU = -400
PARENCHYMA_ABOVE_HU = -940  # denser than the air round the patient
GAS_BELOW_HU = -960  # the airways and the bowel
MIN_PIECE_ML = 30.0
BOWEL_SHARE = 0.1
BOX_PADDING_MM = 15.0
MIN_HEIGHT_MM = 140.0
IN_PLANE = ndimage.generate_binary_structure(2, 1)[:, :, None]


@dataclass(frozen=True, eq=False)
class Lungs:
    """Masks on a coarse grid of their own, looked up by patient coordinates."""

    aerated: Array  # lung and airways; with no recognisable lungs, whatever is as dark
    searched: Array  # where a nodule's centre may lie
    affine: Array
    box: Array | None  # the affine from places in the lung box, -0.5 to 0.5, to LPS mm

    @property
    def found(self) -> bool:
        return self.box is not None

    @property
    def whole(self) -> bool:
        """Whether the box can be the lungs' own. In a slab through the chest, places say nothing of lobes."""
        return self.box is not None and spacing_mm(self.box)[2] >= MIN_HEIGHT_MM

    def is_aerated(self, points_lps_mm: Array) -> Array:
        return values_at(self.aerated, indices_from_lps(self.affine, points_lps_mm))

    def is_searched(self, points_lps_mm: Array) -> Array:
        return values_at(self.searched, indices_from_lps(self.affine, points_lps_mm))

    def random_point(self, rng: np.random.RandomState, in_lung: bool) -> Array:
        """A point in LPS mm: in the lung itself if there is any, or anywhere in the searched region."""
        mask = self.aerated if in_lung and self.aerated.any() else self.searched
        index = np.unravel_index(rng.choice(np.flatnonzero(mask)), mask.shape)
        return lps_from_indices(self.affine, index + rng.uniform(-0.5, 0.5, 3))

    def searched_bounds(self, scan: Scan) -> Array:
        """The lowest and highest index ``(2, 3)`` of the scan's voxels in the searched region."""
        corners = lps_from_indices(self.affine, _bounds(self.searched) + np.array([[-1], [1]]))
        return np.clip(np.rint(indices_from_lps(scan.affine, corners)), 0, np.array(scan.hu.shape) - 1)

    def placement(self, affine: Array) -> Array:
        """A ``(3, 4)`` affine from a grid's indices to places in the lung box, from -0.5 to 0.5 along LPS.

        With no recognisable lungs every place is the middle, so that a crop is not taken for a whole chest.
        """
        return (np.zeros((3, 4)) if self.box is None else (np.linalg.inv(self.box) @ affine)[:3]).astype(np.float32)

    def places(self, points_lps_mm: Array) -> Array:
        """Where in the lung box each point lies."""
        return lps_from_indices(self.placement(np.eye(4)), points_lps_mm)


@dataclass(frozen=True)
class FindLungs:
    """Finds the lungs by their density, and searches all that lies within ``margin_mm`` of them.

    The margin takes in pleural and hilar nodules, which a threshold counts as chest wall: the centre
    of a 30 mm nodule is at most 15 mm from the lung that it touches. With less than ``min_volume_ml``
    of air enclosed by a body, the whole volume is searched.
    """

    margin_mm: float = 18.0
    min_volume_ml: float = 300.0
    grid_mm: float = 3.0

    def __call__(self, scan: Scan) -> Lungs:
        step = np.maximum(np.rint(self.grid_mm / spacing_mm(scan.affine)), 1).astype(int)
        hu = np.ascontiguousarray(scan.hu[:: step[0], :: step[1], :: step[2]], dtype=np.float32)
        affine = scan.affine @ grid_affine(0, step)
        voxel_ml = voxel_size_mm(affine) ** 3 / 1000

        air = hu < AERATED_BELOW_HU
        body = _largest_piece(ndimage.binary_opening(~air, IN_PLANE))
        enclosed = air & ~_touching_the_sides(~body)
        # A tight field of view cuts the chest wall, and leaves lung open to the outside.
        flanked = air & (_between(body, axis=0) | _between(body, axis=1))
        textured = air & (ndimage.uniform_filter(hu, 3) > PARENCHYMA_ABOVE_HU)
        pieces, count = ndimage.label(enclosed | ndimage.binary_opening(flanked | textured, iterations=2))
        surely_lung = enclosed | (flanked & ndimage.binary_opening(textured, iterations=2))
        is_lung = np.bincount(pieces[surely_lung], minlength=count + 1) * voxel_ml >= MIN_PIECE_ML
        is_lung[0] = False
        maybe_lung = is_lung[pieces]
        maybe_lung &= ~np.isin(pieces, _bowel(pieces * maybe_lung, hu))

        if (maybe_lung & enclosed).sum() * voxel_ml < self.min_volume_ml:
            return Lungs(air, np.ones_like(air), affine, box=None)
        near = ndimage.distance_transform_edt(~maybe_lung, sampling=spacing_mm(affine)) <= self.margin_mm
        aerated = maybe_lung & surely_lung
        parenchyma = ndimage.binary_erosion(aerated) & (hu > GAS_BELOW_HU)
        box = _box_round(lps_from_indices(affine, np.argwhere(parenchyma if parenchyma.any() else aerated)))
        return Lungs(aerated, ~_touching_the_sides(~near), affine, box)


def _bowel(pieces: Array, hu: Array) -> list[int]:
    """Pieces that are small beside the largest, lie below its middle, and hold gas, not parenchyma."""
    sizes, bowel = np.bincount(pieces.ravel())[1:], []
    boxes = ndimage.find_objects(pieces)
    for label in np.flatnonzero((sizes > 0) & (sizes < BOWEL_SHARE * sizes.max(initial=0))) + 1:
        box, lung = boxes[label - 1], boxes[sizes.argmax()][2]
        inner = hu[box][ndimage.binary_erosion(pieces[box] == label)]
        if box[2].stop < (lung.start + lung.stop) / 2 and inner.size and np.median(inner) < GAS_BELOW_HU:
            bowel.append(int(label))
    return bowel


def _box_round(points_lps_mm: Array) -> Array:
    """Quantiles, widened by a fixed amount, leave out what remains of the trachea and the bowel."""
    low, high = np.quantile(points_lps_mm, [0.002, 0.998], axis=0)
    return grid_affine((low + high) / 2, high - low + BOX_PADDING_MM)


def _largest_piece(mask: Array) -> Array:
    pieces, count = ndimage.label(mask)
    return pieces == np.bincount(pieces[mask]).argmax() if count else mask


def _touching_the_sides(mask: Array) -> Array:
    """The parts of ``mask`` that reach the edge of their own axial slice."""
    pieces, count = ndimage.label(mask, np.pad(IN_PLANE, ((0, 0), (0, 0), (1, 1))))
    touching = np.zeros(count + 1, dtype=bool)
    touching[pieces[[0, -1]]] = touching[pieces[:, [0, -1]]] = True
    return touching[pieces] & mask


def _between(mask: Array, axis: int) -> Array:
    from_behind = np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)
    return np.logical_or.accumulate(mask, axis) & from_behind


def _bounds(mask: Array) -> Array:
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    return np.array([[part.start for part in box], [part.stop - 1 for part in box]])
