"""Disease, surgery and awkward scanning, edited into a sound chest whose lungs are known."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from custom_components.anatomy import FindLungs
from custom_components.geometry import grid_affine, indices_from_lps, lps_from_indices, spacing_mm
from custom_components.geometry.frames import inside_volume
from custom_components.io import Scan

RIGHT, LEFT, BOTH = [-1], [1], [-1, 1]
TISSUE_HU = 35


@dataclass(frozen=True, eq=False)
class Chest:
    """``side`` is -1 in the right lung, 1 in the left and 0 elsewhere, and goes through every edit with the voxels."""

    hu: np.ndarray
    affine: np.ndarray
    side: np.ndarray

    @classmethod
    def of(cls, scan):
        """At about 3 mm, for speed, and with less noise than single voxels have, as the lung finder would see it."""
        step = np.maximum(np.rint(3 / spacing_mm(scan.affine)), 1).astype(int)
        hu = ndimage.uniform_filter(scan.hu, (*np.minimum(step[:2], 3), 1))[:: step[0], :: step[1], :: step[2]]
        affine = scan.affine @ grid_affine(0, step)
        sides = FindLungs()(Scan(hu, affine)).sides
        right, left = (ndimage.binary_closing(mask) | mask for mask in sides.masks)
        chest = cls(hu, affine, left.astype(np.int8) - right)
        airways = (np.abs(indices_from_lps(sides.frame, chest.points)[..., 0]) < 30) & (hu < -930)
        return replace(chest, side=chest.side * ~ndimage.binary_dilation(airways))

    @property
    def scan(self):
        return Scan(self.hu, self.affine)

    @cached_property
    def points(self):
        return lps_from_indices(self.affine, np.moveaxis(np.indices(self.hu.shape), 0, -1))

    def fraction(self, axis):
        """How far each voxel lies along the lungs' extent on an axis, from 0 to 1."""
        low, high = np.quantile(np.nonzero(self.side)[axis], [0.001, 0.999])
        return (np.indices(self.hu.shape, sparse=True)[axis] - low) / (high - low)

    def samples(self, count=400, depth=1):
        """Points at least ``depth`` voxels deep in the lungs, and their sides."""
        indices = np.argwhere(ndimage.binary_erosion(self.side, iterations=depth))
        indices = indices[np.random.default_rng(0).choice(len(indices), count)]
        return lps_from_indices(self.affine, indices), self.side[tuple(indices.T)]

    def painted(self, where, hu):
        painted = self.hu.copy()
        painted[where] = np.random.default_rng(0).normal(hu, 12, np.count_nonzero(where))
        return replace(self, hu=painted)

    def filled(self, sides, hu=TISSUE_HU, where=True):
        """Raise lung to that density, with the partly aerated rim round it."""
        lung = ndimage.binary_dilation(np.isin(self.side, sides), iterations=2) & np.isin(self.side, [0, *sides])
        return self.painted(lung & where & (self.hu < min(hu, -150)), hu)

    def with_ball(self, center_lps_mm, diameter_mm, hu=TISSUE_HU):
        return self.painted(np.linalg.norm(self.points - center_lps_mm, axis=-1) < diameter_mm / 2, hu)

    def after_pneumonectomy(self, sides, shift_mm=50):
        """Without one lung. The other, with the mediastinum, is drawn across the midline in front of the spine."""
        emptied = self.filled(sides)
        emptied = replace(emptied, side=np.where(np.isin(self.side, sides), 0, self.side))
        across = np.sin(np.pi * self.fraction(0).clip(0, 1)) ** 2
        in_front = np.interp(self.fraction(1), [-0.05, 0.15, 0.35, 0.65], [0, 1, 1, 0])
        indices = np.indices(self.hu.shape).astype(float)
        indices[0] -= sides[0] * shift_mm / spacing_mm(self.affine)[0] * across * in_front
        return emptied._sampled(indices, self.affine)

    def turned(self, roll=0, tilt=0):
        """The patient turned by those degrees about the table's long axis and its normal, in a scanner that is not."""
        padding = np.rint(np.array([25, 50, 25]) / spacing_mm(self.affine)).astype(int)
        affine = self.affine @ grid_affine(-padding, 1)
        points = lps_from_indices(affine, np.moveaxis(np.indices(self.hu.shape + 2 * padding), 0, -1))
        middle = points.mean(axis=(0, 1, 2))
        turn = Rotation.from_euler("zy", [roll, tilt], degrees=True).as_matrix()
        indices = indices_from_lps(self.affine, (points - middle) @ turn + middle)
        return self._sampled(np.moveaxis(indices, -1, 0), affine)

    def cropped(self, x=(-9, 9), y=(-9, 9), z=(-9, 9)):
        """What lies between those fractions of the lungs' extent."""
        kept = [
            np.flatnonzero((self.fraction(axis) >= low) & (self.fraction(axis) <= high))
            for axis, (low, high) in enumerate((x, y, z))
        ]
        affine = self.affine @ grid_affine([indices[0] for indices in kept], 1)
        return Chest(self.hu[np.ix_(*kept)], affine, self.side[np.ix_(*kept)])

    def in_a_round_field(self, diameter_mm):
        middle = self.points[self.side != 0].mean(axis=0)
        beyond = np.linalg.norm((self.points - middle)[..., :2], axis=-1) > diameter_mm / 2
        return Chest(np.where(beyond, -1024, self.hu).astype(np.int16), self.affine, self.side * ~beyond)

    def _sampled(self, indices, affine):
        hu = ndimage.map_coordinates(self.hu, indices, order=1, mode="nearest")
        hu[~inside_volume(np.moveaxis(indices, 0, -1), self.hu.shape)] = -1024
        return Chest(hu, affine, ndimage.map_coordinates(self.side, indices, order=0))
