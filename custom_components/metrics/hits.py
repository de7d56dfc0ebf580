"""LUNA16's rules for which marks of one scan are hits, false positives or neither."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..geometry import Array, Nodules
from ..tables.datalists import Item, item_id, item_truth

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
    nodule_center_lps_mm: Array = field(default_factory=lambda: np.empty((0, 3)))
    seriesuid: str = ""
    patient: str = ""  # empty where it is unknown
    failed: bool = False  # whether the scan could not be searched


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What each mark of a scan is: a hit, a repeat hit, excluded, a false positive, or unlabelled."""

    hits: Array  # [nodule, mark]
    names: Array  # (marks,)

    def count(self, *names: str) -> int:
        return int(np.isin(self.names, names).sum())


def judge_marks(marks: Nodules, nodules: Nodules, excluded: Nodules, complete: bool = True) -> Verdicts:
    """Of several marks on one nodule, the first is its hit. Where labels are not ``complete``, no mark is false."""
    hits = nodules.contain(marks.center_lps_mm)
    is_first = (hits & (hits.cumsum(axis=1) == 1)).any(axis=0)
    cases = [is_first, hits.any(axis=0), excluded.cover(marks.center_lps_mm)]
    otherwise = "false positive" if complete else "unlabelled"
    return Verdicts(hits, np.select(cases, ["hit", "repeat hit", "excluded"], otherwise))


def match_marks(marks: Nodules, nodules: Nodules, excluded: Nodules, complete: bool = True) -> ScanHits:
    """Where the labels are not ``complete``, a mark that hits no nodule counts as one on an excluded finding."""
    if len(marks) > MAX_MARKS:
        marks = marks[marks.score > np.sort(marks.score)[-MAX_MARKS - 1]]
    verdicts = judge_marks(marks, nodules, excluded, complete)
    return ScanHits(
        nodule_score=np.where(verdicts.hits, marks.score, -np.inf).max(axis=1, initial=-np.inf),
        nodule_diameter_mm=nodules.diameter_mm,
        false_positive_score=marks.score[verdicts.names == "false positive"],
        marks=len(marks),
        marks_on_excluded=verdicts.count("excluded", "unlabelled"),
        repeat_hits=int(verdicts.hits.sum() - verdicts.hits.any(axis=1).sum()),
        complete=complete,
        nodule_center_lps_mm=nodules.center_lps_mm,
    )


def match_item(marks: Nodules, item: Item, failed: bool = False) -> ScanHits:
    """Against the labels of a data list's item, which also says whose scan it is."""
    hits = match_marks(marks, *item_truth(item))
    return replace(hits, seriesuid=item_id(item), patient=str(item.get("patient") or ""), failed=failed)
