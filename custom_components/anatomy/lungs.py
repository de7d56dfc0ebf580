"""What is known of a scan's lungs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from ..geometry import Array, indices_from_lps, lps_from_indices
from ..geometry.frames import values_at
from ..io import Scan
from .sides import Locations, Sides


@dataclass(frozen=True, eq=False)
class Lungs:
    """Masks on a coarse grid of their own, looked up by patient coordinates."""

    aerated: Array  # lung and airways; with no recognisable lungs, whatever is as dark
    searched: Array  # where a nodule's centre may lie; nowhere in a scan of another part of the body
    affine: Array
    box: Array | None  # the affine from places in the lung box, -0.5 to 0.5, to LPS mm
    sides: Sides | None = None  # None where right cannot be told from left
    notes: tuple[str, ...] = ()  # what a reader must know: that the lungs are cut off, or that one is missing
    masses_only: Array | None = None  # the part of ``searched`` that is too far from a sound lung for a nodule

    @property
    def found(self) -> bool:
        return self.box is not None

    def for_nodules(self) -> Self:
        """Without what only a mass can reach. Vessels in the abdomen and the armpit would pass for nodules there."""
        return self if self.masses_only is None else replace(self, searched=self.searched & ~self.masses_only)

    def is_aerated(self, points_lps_mm: Array) -> Array:
        return values_at(self.aerated, indices_from_lps(self.affine, points_lps_mm))

    def is_searched(self, points_lps_mm: Array) -> Array:
        return values_at(self.searched, indices_from_lps(self.affine, points_lps_mm))

    def random_point(self, rng: np.random.RandomState, in_lung: bool) -> Array:
        """A point in LPS mm: in the lung itself if there is any, or anywhere in the searched region."""
        mask = self.aerated if in_lung and self.aerated.any() else self._searched_or_all
        index = np.unravel_index(rng.choice(np.flatnonzero(mask)), mask.shape)
        return lps_from_indices(self.affine, index + rng.uniform(-0.5, 0.5, 3))

    def searched_bounds(self, scan: Scan) -> Array:
        """The lowest and highest index ``(2, 3)`` of the scan's voxels in the searched region."""
        corners = lps_from_indices(self.affine, _bounds(self._searched_or_all) + np.array([[-1], [1]]))
        return np.clip(np.rint(indices_from_lps(scan.affine, corners)), 0, np.array(scan.hu.shape) - 1)

    def placement(self, affine: Array) -> Array:
        """A ``(3, 4)`` affine from a grid's indices to places in the lung box, from -0.5 to 0.5 along LPS.

        With no recognisable lungs every place is the middle, so that a crop is not taken for a whole chest.
        """
        return (np.zeros((3, 4)) if self.box is None else (np.linalg.inv(self.box) @ affine)[:3]).astype(np.float32)

    def places(self, points_lps_mm: Array) -> Array:
        """Where in the lung box each point lies."""
        return lps_from_indices(self.placement(np.eye(4)), points_lps_mm)

    def locate(self, points_lps_mm: Array) -> Locations:
        """Each point's side, and its place within its own lung."""
        return Locations.unknown(len(points_lps_mm)) if self.sides is None else self.sides.locate(points_lps_mm)

    @property
    def _searched_or_all(self) -> Array:
        """A scan with nothing to search still has a size, and patches to learn from."""
        return self.searched if self.searched.any() else ~self.searched


def _bounds(mask: Array) -> Array:
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    return np.array([[part.start for part in box], [part.stop - 1 for part in box]])
