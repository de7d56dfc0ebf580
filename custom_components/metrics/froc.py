"""The free-response ROC curve over many scans, and LUNA16's summary of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..geometry import Array
from .hits import ScanHits

FALSE_POSITIVE_RATES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)  # LUNA16's, a scan
RESAMPLINGS = 1000  # LUNA16's
SIZE_EDGES_MM = (0.0, 6.0, 10.0, 20.0, np.inf)  # ours


class Froc:
    """The pooled marks of all scans, ranked once, so that each resampling is two running sums.

    Nodules count from every scan, and false positives from those whose labels are complete.
    """

    def __init__(self, scans: Sequence[ScanHits]) -> None:
        self.scans = scans
        self.complete = np.array([scan.complete for scan in scans], dtype=bool)
        self.nodules = _Ranked.of([scan.nodule_score for scan in scans])
        self.false_positives = _Ranked.of([scan.false_positive_score for scan in scans])
        self.diameter_mm = np.concatenate([scan.nodule_diameter_mm for scan in scans])[self.nodules.order]
        # The curve bends only where a nodule is found, so it needs a point either side of each.
        found_at = np.unique(self.nodules.score[np.isfinite(self.nodules.score)])[::-1]
        self._nodules_passed = self.nodules.counts_above_and_at(found_at)
        self._false_positives_passed = self.false_positives.counts_above_and_at(found_at)

    def curve(self, draws: Array | None = None, among: Array | bool = True) -> tuple[Array, Array]:
        """False positives a scan, and sensitivity, which is NaN with no nodule or no complete scan.

        ``draws`` says how many times each scan counts, and ``among`` which ranked nodules do.
        """
        if draws is None:
            draws = np.ones(len(self.scans), dtype=int)
        found = _running_sum(draws[self.nodules.scan] * among)
        false = _running_sum(draws[self.false_positives.scan])
        complete_scans = draws[self.complete].sum()
        nodules = found[-1] if found[-1] and complete_scans else np.nan
        rates = false[self._false_positives_passed] / max(complete_scans, 1)
        sensitivity = found[self._nodules_passed] / nodules
        return rates, sensitivity

    def sensitivity(self, rates: Any = FALSE_POSITIVE_RATES, among: Array | bool = True) -> Array:
        return np.interp(rates, *self.curve(among=among))

    def draw(self, rng: np.random.Generator) -> Array:
        """How many times each scan counts in one resampling. Complete scans are drawn apart from the others."""
        groups = (np.flatnonzero(self.complete), np.flatnonzero(~self.complete))
        drawn = [group[rng.integers(len(group), size=len(group))] for group in groups if len(group)]
        return np.bincount(np.concatenate(drawn), minlength=len(self.scans))

    def resampled(self, rates: Any, rng: np.random.Generator) -> Array:
        """Sensitivity ``[resampling, rate]``. Resamplings that drew no nodule are left out."""
        curves = (self.curve(self.draw(rng)) for _ in range(RESAMPLINGS))
        rows = np.array([np.interp(rates, *curve) for curve in curves])
        return rows[np.isfinite(rows[:, 0])]

    @property
    def cpm(self) -> float:
        return float(self.sensitivity().mean())


def _running_sum(counts: Array) -> Array:
    """Entry ``n`` is the sum of the first ``n`` counts."""
    return np.concatenate([[0], np.cumsum(counts)])


@dataclass(frozen=True, eq=False)
class _Ranked:
    """The scores of all scans in one list, the highest first."""

    score: Array
    scan: Array  # the number of each score's scan
    order: Array  # where each score stood before ranking

    @staticmethod
    def of(scores_by_scan: Sequence[Array]) -> "_Ranked":
        score = np.concatenate(scores_by_scan)
        scan = np.repeat(np.arange(len(scores_by_scan)), [len(scores) for scores in scores_by_scan])
        order = np.argsort(-score, kind="stable")
        return _Ranked(score[order], scan[order], order)

    def counts_above_and_at(self, thresholds: Array) -> Array:
        """0, then for each threshold how many scores exceed it and how many reach it."""
        above = np.searchsorted(-self.score, -thresholds, side="left")
        reached = np.searchsorted(-self.score, -thresholds, side="right")
        by_turns = np.column_stack([above, reached]).ravel()
        return np.concatenate([[0], by_turns]).astype(int)


def score_froc(froc: Froc, rng: np.random.Generator) -> dict[str, Any]:
    """The content of ``froc.json``. Figures are None where there is no nodule, or no complete scan."""
    found = np.isfinite(froc.nodules.score)
    resampled = froc.resampled(FALSE_POSITIVE_RATES, rng)
    return {
        **_figures(froc, np.ones_like(found)),
        "false_positives_per_scan": list(FALSE_POSITIVE_RATES),
        "cpm_interval": _interval(resampled.mean(axis=1)),
        "sensitivity_interval": _interval(resampled),
        "incomplete_scans": int((~froc.complete).sum()),
        "counts": {
            "scans": len(froc.scans),
            "nodules": len(found),
            "found": int(found.sum()),
            "missed": int((~found).sum()),
            "marks": sum(scan.marks for scan in froc.scans),
            "false_positives": len(froc.false_positives.score),
            "marks_on_excluded": sum(scan.marks_on_excluded for scan in froc.scans),
            "repeat_hits": sum(scan.repeat_hits for scan in froc.scans),
        },
        "by_size": [_size_group(froc, low, high) for low, high in pairwise(SIZE_EDGES_MM)],
    }


def _figures(froc: Froc, among: Array) -> dict[str, Any]:
    if not among.any() or not froc.complete.any():
        return {"cpm": None, "sensitivity": [None] * len(FALSE_POSITIVE_RATES)}
    sensitivity = froc.sensitivity(among=among)
    return {"cpm": float(sensitivity.mean()), "sensitivity": sensitivity.tolist()}


def _interval(resamplings: Array) -> Any:
    """The central 95%, as a pair, or as a pair for each column."""
    if not len(resamplings):
        return None
    return np.percentile(resamplings, [2.5, 97.5], axis=0).T.tolist()


def _size_group(froc: Froc, from_mm: float, below_mm: float) -> dict[str, Any]:
    among = (froc.diameter_mm >= from_mm) & (froc.diameter_mm < below_mm)
    return {
        "from_mm": from_mm,
        "below_mm": below_mm if np.isfinite(below_mm) else None,
        "nodules": int(among.sum()),
        "found": int(np.isfinite(froc.nodules.score[among]).sum()),
        **_figures(froc, among),
    }
