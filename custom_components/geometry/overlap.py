"""Overlap between cubes, given as rows of ``x, y, z, side`` in any one unit."""

import numpy as np

from .frames import Array
from .nodules import Nodules


def cube_iou(first: Array, second: Array) -> Array:
    """Intersection over union, broadcast over all axes but the last."""
    reach = (first[..., 3:] + second[..., 3:]) / 2 - np.abs(first[..., :3] - second[..., :3])
    shared = np.clip(reach, 0, np.minimum(first[..., 3:], second[..., 3:])).prod(axis=-1)
    return shared / (first[..., 3] ** 3 + second[..., 3] ** 3 - shared)


def suppress_overlaps(nodules: Nodules, max_iou: float, limit: int) -> list[int]:
    """Greedy non-maximum suppression: the indices of at most ``limit`` nodules, best first.

    A candidate whose centre lies inside a better one goes too: a small sphere within a large
    one has a low IoU, but is the same finding.
    """
    cubes = np.column_stack([nodules.center_lps_mm, nodules.diameter_mm])
    waiting, kept = np.argsort(-nodules.score, kind="stable"), list[int]()
    while len(waiting) and len(kept) < limit:
        best, waiting = int(waiting[0]), waiting[1:]
        kept.append(best)
        apart = cube_iou(cubes[best], cubes[waiting]) <= max_iou
        waiting = waiting[apart & ~nodules[[best]].contain(cubes[waiting, :3])[0]]
    return kept
