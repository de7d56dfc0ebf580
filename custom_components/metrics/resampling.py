"""The bootstrap over patients, and its 95% intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr, stdtrit

from ..geometry import Array
from .hits import ScanHits

RESAMPLINGS = 1000  # LUNA16's
TAIL = 0.025
MIN_PATIENTS = 5  # ours: with fewer there is no interval


class Patients:
    """A patient's scans are drawn together. A scan that names no patient is one of its own.

    Patients are numbered by name, so that the order of the scans changes no draw.
    """

    def __init__(self, scans: Sequence[ScanHits]) -> None:
        names = [
            f"patient {scan.patient}" if scan.patient else f"scan {scan.seriesuid or format(place, '09')}"
            for place, scan in enumerate(scans)
        ]
        distinct, self._of_scan = np.unique(names, return_inverse=True)
        complete = np.unique(self._of_scan[[scan.complete for scan in scans]])
        self._strata = [group for group in (complete, np.setdiff1d(self._of_scan, complete)) if len(group)]
        self.total = len(distinct)
        self.complete = len(complete)  # those who give the rate of false positives
        self.with_nodules = len(np.unique(self._of_scan[[len(scan.nodule_score) > 0 for scan in scans]]))

    @property
    def behind_the_curve(self) -> int:
        return min(self.with_nodules, self.complete)

    def draw(self, rng: np.random.Generator) -> Array:
        """How many times each scan counts in one resampling. Patients with no complete scan are drawn apart."""
        drawn = [group[rng.integers(len(group), size=len(group))] for group in self._strata]
        return np.bincount(np.concatenate(drawn), minlength=self.total)[self._of_scan]


def interval(resamplings: Array, patients: int) -> Any:
    """A pair, or a pair for each column; None for too few ``patients``. Resamplings that are NaN are left out.

    The central 95% of a bootstrap is too narrow for a small sample. This is the expanded percentile interval,
    which is as much wider as Student's interval is than the normal one.
    """
    if patients < MIN_PATIENTS:
        return None
    tail = ndtr(np.sqrt(patients / (patients - 1)) * stdtrit(patients - 1, TAIL))
    return np.nanquantile(resamplings, [tail, 1 - tail], axis=0).T.tolist()


def open_interval(resamplings: Array, patients: int, at_most: float = 1.0) -> Any:
    """As ``interval``, but never one point, as it would be where every nodule is found.

    It then allows for the fraction of patients that a sample of this size may hold none of (Clopper and Pearson).
    """
    bounds = interval(resamplings, patients)
    if bounds is None:
        return None
    low, high = np.transpose(bounds)
    unseen = np.where(np.isclose(low, high), 1 - TAIL ** (1 / patients), 0)
    return np.transpose([low * (1 - unseen), np.minimum(high + unseen, at_most)]).tolist()
