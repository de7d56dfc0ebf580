"""A first look at a scan on a coarse grid: its body, and the air that the body may hold."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..geometry import Array, grid_affine, lps_from_indices, spacing_mm, voxel_size_mm
from ..io import Scan
from .morphology import IN_PLANE, between, eroded, largest_piece, opened, touching_the_sides

# All ours. Networks that are told their position have learnt it from the box that these give.
AERATED_BELOW_HU = -400
PARENCHYMA_ABOVE_HU = -940  # denser than the air round the patient
GAS_BELOW_HU = -960  # the airways and the bowel
MIN_PIECE_ML = 30.0
BOWEL_FRACTION = 0.1
BOX_PADDING_MM = 15.0


@dataclass(frozen=True, eq=False)
class Survey:
    """Arrays ``[x, y, z]`` on one grid. The air that it holds may still be the bowel's."""

    hu: Array  # single voxels of the scan, with all their noise
    smooth_hu: Array  # means over the grid's cells
    affine: Array
    inside: Array  # the body, and all that it encloses
    held: Array  # air in the body, and what a tight field of view leaves open
    textured: Array  # thick air that is denser than a room's, wherever it lies
    aerated: Array  # the large pockets, as far as they are surely in the body
    enclosed_ml: float  # the large pockets, as far as the body surrounds them

    @property
    def spacing_mm(self) -> Array:
        return spacing_mm(self.affine)

    @property
    def voxel_ml(self) -> float:
        return voxel_size_mm(self.affine) ** 3 / 1000

    def lung_box(self) -> Array:
        """The affine from places, -0.5 to 0.5, to LPS mm. Quantiles leave out the trachea and the bowel."""
        parenchyma = eroded(self.aerated) & (self.hu > GAS_BELOW_HU)
        points = lps_from_indices(self.affine, np.argwhere(parenchyma if parenchyma.any() else self.aerated))
        low, high = np.quantile(points, [0.002, 0.998], axis=0)
        return grid_affine((low + high) / 2, high - low + BOX_PADDING_MM)


def survey_scan(scan: Scan, grid_mm: float) -> Survey:
    step = np.maximum(np.rint(grid_mm / spacing_mm(scan.affine)), 1).astype(int)
    hu = scan.hu[:: step[0], :: step[1], :: step[2]].copy(order="F").astype(np.float32, order="C")
    affine = scan.affine @ grid_affine(0, step)
    voxel_ml = voxel_size_mm(affine) ** 3 / 1000

    air = hu < AERATED_BELOW_HU
    body = largest_piece(opened(~air, axes=IN_PLANE))
    inside = ~touching_the_sides(~body)
    enclosed = air & inside
    # A tight field of view cuts the chest wall, and leaves lung open to the outside.
    flanked = air & (between(body, axis=0) | between(body, axis=1))
    textured = air & (ndimage.uniform_filter(hu, 3) > PARENCHYMA_ABOVE_HU)
    pieces, count = ndimage.label(enclosed | opened(flanked | textured, 2))
    textured = opened(textured, 2)
    surely_held = enclosed | (flanked & textured)
    is_large = np.bincount(pieces[surely_held], minlength=count + 1) * voxel_ml >= MIN_PIECE_ML
    is_large[0] = False
    held = surely_held | is_large[pieces]
    is_large[_low_pockets(pieces * is_large[pieces], hu)] = False
    large = is_large[pieces]
    enclosed_ml = float((large & enclosed).sum() * voxel_ml)
    return Survey(hu, _cell_means(scan.hu, step), affine, inside, held, textured, large & surely_held, enclosed_ml)


def _cell_means(hu: Array, step: Array) -> Array:
    """Up to three voxels each way round every ``step``-th one: enough to see bone in a low-dose scan."""
    planes = hu.T  # Scans are stored slice by slice, and the work on one stays in the processor's cache.
    reach = (step[2] + 1) // 3
    means = []
    for at in range(0, len(planes), step[2]):
        plane = planes[at].astype(np.float32)
        if 0 < reach <= at < len(planes) - reach:
            plane += planes[at - reach]
            plane += planes[at + reach]
            plane /= 3
        means.append(_row_means(_row_means(plane, step[1]).T, step[0]))
    return np.stack(means, axis=2).copy(order="C")


def _row_means(plane: Array, step: int) -> Array:
    """Every ``step``-th row, averaged with two rows beside it where it has both."""
    means = plane[::step].copy()
    reach = (step + 1) // 3
    if reach:
        after = plane[reach::step]
        inner = means[1 : len(after)]
        inner += plane[step - reach :: step][: len(inner)]
        inner += after[1:]
        inner /= 3
    return means


def _low_pockets(pieces: Array, hu: Array) -> list[int]:
    """Pieces that are small beside the largest, lie below its middle, and hold gas, not parenchyma."""
    sizes = np.bincount(pieces.ravel())[1:]
    boxes = ndimage.find_objects(pieces)
    pockets = []
    for label in np.flatnonzero((sizes > 0) & (sizes < BOWEL_FRACTION * sizes.max(initial=0))) + 1:
        box = boxes[label - 1]
        lung = boxes[sizes.argmax()][2]
        inner = hu[box][eroded(pieces[box] == label)]
        if box[2].stop < (lung.start + lung.stop) / 2 and inner.size and np.median(inner) < GAS_BELOW_HU:
            pockets.append(int(label))
    return pockets
