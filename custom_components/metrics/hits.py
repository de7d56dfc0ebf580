"""LUNA16's rules for which marks of one scan are hits, false positives or neither."""

from dataclasses import dataclass

import numpy as np

from ..geometry import Array, Nodules

MAX_MARKS = 100  # LUNA16's


@dataclass(frozen=True, eq=False)
class ScanHits:
    nodule_score: Array  # each nodule's best hit; -inf for a miss
    nodule_diameter_mm: Array
    false_positive_score: Array
    marks: int
    marks_on_excluded: int
    repeat_hits: int
    complete: bool = True  # whether the scan counts in the rate of false positives


def match_marks(marks: Nodules, nodules: Nodules, excluded: Nodules, complete: bool = True) -> ScanHits:
    """Where the labels are not ``complete``, a mark that hits no nodule counts as one on an excluded finding."""
    if len(marks) > MAX_MARKS:
        marks = marks[marks.score > np.sort(marks.score)[-MAX_MARKS - 1]]
    hits = nodules.contain(marks.center_lps_mm)
    on_nodule = hits.any(axis=0)
    on_excluded = (excluded.cover(marks.center_lps_mm) | (not complete)) & ~on_nodule
    return ScanHits(
        nodule_score=np.where(hits, marks.score, -np.inf).max(axis=1, initial=-np.inf),
        nodule_diameter_mm=nodules.diameter_mm,
        false_positive_score=marks.score[~on_nodule & ~on_excluded],
        marks=len(marks),
        marks_on_excluded=int(on_excluded.sum()),
        repeat_hits=int(hits.sum() - hits.any(axis=1).sum()),
        complete=complete,
    )
