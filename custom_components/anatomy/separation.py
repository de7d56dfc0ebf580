"""Parting the right lung from the left, by a random walk (Grady, 2006) from where each surely lies."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg

from ..geometry import Array
from .sides import LEFT, RIGHT, UNKNOWN
from .spine import GUTTER_MM, in_a_gutter, in_body_frame
from .survey import Survey

# All ours.
FLANK_FRACTION = 0.7  # of the way out from the midline; no lung herniates that far into the other side
BARRIER_HU = 80.0  # A step in density of this size slows the walk to a third.
MIN_CONDUCTANCE = 0.01
MIN_CERTAINTY = 0.3


def split_lungs(survey: Survey, lung: Array, frame: Array) -> Array:
    """The masks ``[lung, x, y, z]`` of the right and the left lung. What could be either is in neither.

    Lung belongs to the side whose gutter or flank it is best joined to, so a lung that has spread across the midline
    is still its own side's. An island that reaches neither goes to the side of its middle.
    """
    leftness = np.zeros(lung.shape, dtype=np.float32)
    if lung.any():
        left_mm, back_mm = (in_body_frame(frame, survey.affine, lung.shape, axis)[lung] for axis in (0, 1))
        flank = np.abs(left_mm) > FLANK_FRACTION * np.abs(left_mm).max()
        leaves_the_view = np.isin(np.nonzero(lung)[0], (0, len(lung) - 1))
        is_seed = flank | leaves_the_view | in_a_gutter(left_mm, back_mm)
        seeds = np.where(np.abs(left_mm) > GUTTER_MM[0], np.sign(left_mm), 0)
        pieces = ndimage.label(lung)[0][lung]
        has_right, has_left = (np.bincount(pieces, is_seed & (seeds == side)) > 0 for side in (RIGHT, LEFT))
        middles = np.sign(np.bincount(pieces, left_mm))
        owners = np.select([has_right & has_left, has_right, has_left], [UNKNOWN, RIGHT, LEFT], middles)[pieces]
        is_owned = owners != UNKNOWN
        leftness[lung] = _walk(survey.smooth_hu, lung, np.where(is_owned, owners, seeds), is_seed | is_owned)
    return np.array([leftness < -MIN_CERTAINTY, leftness > MIN_CERTAINTY])


def _walk(hu: Array, lung: Array, seeds: Array, is_seed: Array) -> Array:
    """For each of the lung's voxels, the mean value of the first seed that a walk from it meets.

    Cells of eight voxels are the nodes, for speed. They conduct as their voxels do, so a thin wall still parts them.
    """
    cells = np.ravel_multi_index(tuple(index // 2 for index in np.nonzero(lung)), lung.shape)
    nodes = np.unique(cells, return_inverse=True)[1]
    node_at = np.zeros(lung.shape, dtype=np.int32)
    node_at[lung] = nodes
    count = nodes.max() + 1

    links = sparse.csr_array((count, count))
    for axis in range(3):
        before = (slice(None),) * axis + (slice(1, -1, 2),)
        after = (slice(None),) * axis + (slice(2, None, 2),)
        joined = lung[before] & lung[after]
        steps_hu = hu[before][joined] - hu[after][joined]
        conductance = np.exp(-np.square(steps_hu / BARRIER_HU)) + MIN_CONDUCTANCE
        links += sparse.csr_array((conductance, (node_at[before][joined], node_at[after][joined])), (count, count))
    links += links.T

    values = np.sign(np.bincount(nodes, seeds * is_seed))
    free = np.bincount(nodes, is_seed) == 0
    if free.any():
        degrees = links.sum(axis=1)[free] + 1e-6
        laplacian = sparse.diags_array(degrees) - links[free][:, free]
        values[free] = cg(laplacian, (links @ values)[free], rtol=1e-3, M=sparse.diags_array(1 / degrees))[0]
    return values[nodes]
