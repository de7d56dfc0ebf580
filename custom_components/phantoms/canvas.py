"""Drawing soft-edged shapes, given in LPS mm, into a volume."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..geometry import Array, grid_affine
from ..geometry.frames import slices_between


class Canvas:
    """A grid centred on the origin. ``x``, ``y`` and ``z`` broadcast against each other."""

    def __init__(self, extent_mm: Sequence[float], spacing_mm: Sequence[float]) -> None:
        self.spacing = np.array(spacing_mm, dtype=float)
        self.shape = tuple(np.rint(np.array(extent_mm) / self.spacing).astype(int).tolist())
        self.first = -(np.array(self.shape) - 1) / 2 * self.spacing
        self.affine = grid_affine(self.first, self.spacing)
        self.axes = [(self.first[n] + self.spacing[n] * np.arange(self.shape[n])).astype(np.float32) for n in range(3)]
        self.x, self.y, self.z = np.ix_(*self.axes)

    def blank(self, value: float = 0.0) -> Array:
        return np.full(self.shape, value, dtype=np.float32)

    def ellipsoid(self, center: Sequence[float], radii: Sequence[float], power: float = 2.0) -> Array:
        """Roughly the distance in mm to the surface, negative inside. An infinite radius makes a cylinder."""
        terms = [
            np.abs((at - middle) / radius) ** power
            for at, middle, radius in zip((self.x, self.y, self.z), center, radii, strict=True)
            if radius < np.inf
        ]
        return (sum(terms[1:], terms[0]) ** (1 / power) - 1) * min(radii)

    def fill(self, distance: Array) -> Array:
        """The share of each voxel that lies inside a surface."""
        return np.clip(0.5 - distance / float(self.spacing[0]), 0, 1)

    def paint(self, hu: Array, distance: Array, value: float) -> None:
        hu += self.fill(distance) * (value - hu)

    def add_tube(self, shares: Array, start: ArrayLike, end: ArrayLike, radius: float) -> None:
        """Raise ``shares`` where a round-ended tube lies; with equal ends it is a ball."""
        start = np.asarray(start, dtype=float)
        end = np.asarray(end, dtype=float)
        low = np.maximum((np.minimum(start, end) - radius - self.first) / self.spacing - 1, 0).astype(int)
        high = np.maximum((np.maximum(start, end) + radius - self.first) / self.spacing + 2, 0).astype(int)
        box = slices_between(low, high)

        # Each voxel's distance from the nearest point of the line, which lies a fraction ``along`` it.
        line = end - start
        offsets = np.ix_(*(self.axes[n][box[n]] - start[n] for n in range(3)))
        projected = sum(offsets[n] * line[n] for n in range(3))
        along = np.clip(projected / max(np.square(line).sum(), 1e-6), 0, 1)
        distance = np.sqrt(sum(np.square(offsets[n] - along * line[n]) for n in range(3)))
        # A tube thinner than a voxel is drawn a voxel wide and fainter, as a scanner would show it.
        drawn = max(radius, 0.6 * self.spacing.max())
        shares[box] = np.maximum(shares[box], self.fill(distance - drawn) * (radius / drawn) ** 2)
