"""LUNA16's summary of a curve, the counts at a threshold, and their intervals."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ..geometry import Array
from .froc import FALSE_POSITIVE_RATES, SIZE_EDGES_MM, Froc
from .resampling import RESAMPLINGS, open_interval

DEFAULT_RATE = 1.0  # ours: the false positives a scan that set the threshold where nothing else does


@dataclass(frozen=True, eq=False)
class Resampled:
    """Each field has a row for each resampling, which is NaN where that drew nothing to divide by."""

    sensitivity: Array  # [resampling, rate]
    sensitivity_at_threshold: Array
    rate_at_threshold: Array

    @classmethod
    def of(cls, froc: Froc, threshold: float, rng: np.random.Generator) -> Self:
        counts = np.array([*froc.counts_at(threshold), [len(scan.nodule_score) for scan in froc.scans], froc.complete])
        sensitivity = []
        totals = []
        for _ in range(RESAMPLINGS):
            draws = froc.patients.draw(rng)
            sensitivity.append(np.interp(FALSE_POSITIVE_RATES, *froc.curve(draws)))
            totals.append(counts @ draws)
        found, false, nodules, complete_scans = np.transpose(totals)
        with np.errstate(invalid="ignore"):
            return cls(np.array(sensitivity), found / nodules, false / complete_scans)


def score_froc(froc: Froc, rng: np.random.Generator, threshold: float | None = None) -> dict[str, Any]:
    """The content of ``froc.json``. Figures are None where there is no nodule, or no complete scan."""
    if threshold is None:
        threshold = froc.threshold_for(DEFAULT_RATE)
    return summary(froc, threshold, Resampled.of(froc, threshold, rng))


def summary(froc: Froc, threshold: float, resampled: Resampled) -> dict[str, Any]:
    found = np.isfinite(froc.nodules.score)
    patients = froc.patients
    return {
        **_figures(froc, np.ones_like(found)),
        "false_positives_per_scan": list(FALSE_POSITIVE_RATES),
        "cpm_interval": open_interval(resampled.sensitivity.mean(axis=1), patients.behind_the_curve),
        "sensitivity_interval": open_interval(resampled.sensitivity, patients.behind_the_curve),
        "incomplete_scans": int((~froc.complete).sum()),
        "patients": {"all": patients.total, "with_nodules": patients.with_nodules, "complete": patients.complete},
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
        "at_threshold": _at_threshold(froc, threshold, resampled),
        "by_size": [_size_group(froc, low, high) for low, high in pairwise(SIZE_EDGES_MM)],
    }


def _figures(froc: Froc, among: Array) -> dict[str, Any]:
    if not among.any() or not froc.complete.any():
        return {"cpm": None, "sensitivity": [None] * len(FALSE_POSITIVE_RATES)}
    sensitivity = froc.sensitivity(among=among)
    return {"cpm": float(sensitivity.mean()), "sensitivity": sensitivity.tolist()}


def _at_threshold(froc: Froc, threshold: float, resampled: Resampled) -> dict[str, Any]:
    found, false = froc.counts_at(threshold)
    nodules = len(froc.nodules.score)
    rate_interval = open_interval(resampled.rate_at_threshold, froc.patients.complete, at_most=np.inf)
    return {
        "threshold": float(threshold),
        "found": int(found.sum()),
        "missed": nodules - int(found.sum()),
        "false_positives": int(false.sum()),
        "sensitivity": _ratio(found.sum(), nodules),
        "sensitivity_interval": open_interval(resampled.sensitivity_at_threshold, froc.patients.with_nodules),
        "false_positives_per_scan": _ratio(false.sum(), froc.complete.sum()),
        "false_positives_per_scan_interval": rate_interval,
        "precision": _ratio(found[froc.complete].sum(), (found + false)[froc.complete].sum()),
    }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _size_group(froc: Froc, from_mm: float, below_mm: float) -> dict[str, Any]:
    among = (froc.diameter_mm >= from_mm) & (froc.diameter_mm < below_mm)
    return {
        "from_mm": from_mm,
        "below_mm": below_mm if np.isfinite(below_mm) else None,
        "nodules": int(among.sum()),
        "found": int(np.isfinite(froc.nodules.score[among]).sum()),
        **_figures(froc, among),
    }
