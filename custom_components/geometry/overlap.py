"""Overlap between cubes, given as rows of ``x, y, z, side`` in any one unit."""

import numpy as np

from .frames import Array
from .nodules import Nodules

CANDIDATES_AT_ONCE = 512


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
    ranked = np.argsort(-nodules.score, kind="stable")
    kept: list[int] = []

    def clear_of(better: list[int], others: Array) -> Array:
        overlapping = cube_iou(cubes[better][:, None], cubes[others]) > max_iou
        return others[~overlapping.any(axis=0) & ~nodules[better].cover(cubes[others, :3])]

    # The limit is mostly reached among the best few candidates, so the rest are looked at only as needed.
    for start in range(0, len(ranked), CANDIDATES_AT_ONCE):
        waiting = clear_of(kept, ranked[start : start + CANDIDATES_AT_ONCE])
        while len(waiting) and len(kept) < limit:
            kept.append(int(waiting[0]))
            waiting = clear_of(kept[-1:], waiting[1:])
        if len(kept) == limit:
            break
    return kept
