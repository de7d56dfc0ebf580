"""Overlap between cubes, given as rows of ``x, y, z, side`` in any one unit."""

import numpy as np

from .frames import Array
from .nodules import Nodules

CANDIDATES_AT_ONCE = 256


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

    # The limit is mostly reached among the best few candidates, so the rest are looked at only as needed.
    for start in range(0, len(ranked), CANDIDATES_AT_ONCE):
        waiting = ranked[start : start + CANDIDATES_AT_ONCE]
        waiting = waiting[~_suppresses(cubes[kept], cubes[waiting], max_iou).any(axis=0)]
        suppresses = _suppresses(cubes[waiting], cubes[waiting], max_iou)
        is_suppressed = np.zeros(len(waiting), dtype=bool)
        for place, number in enumerate(waiting.tolist()):
            if len(kept) == limit:
                return kept
            if not is_suppressed[place]:
                kept.append(number)
                is_suppressed |= suppresses[place]
    return kept


def _suppresses(better: Array, others: Array, max_iou: float) -> Array:
    """``[better, other]``. Only the few pairs that touch are measured."""
    reach = (better[:, 3:] + others[:, 3]) / 2
    touch = np.all([np.abs(better[:, [axis]] - others[:, axis]) < reach for axis in range(3)], axis=0)
    rows, columns = np.nonzero(touch)
    first = better[rows]
    second = others[columns]
    is_inside = np.square(first[:, :3] - second[:, :3]).sum(axis=1) < np.square(first[:, 3] / 2)
    touch[rows, columns] = is_inside | (cube_iou(first, second) > max_iou)
    return touch
