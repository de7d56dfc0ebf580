"""CPM where nodules and false positives come from different patients, with intervals that resample both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from custom_components.geometry import Array
from custom_components.metrics import Froc, ScanHits

RESAMPLINGS = 1000


@dataclass(frozen=True)
class Scores:
    """What one model made of a validation set. A missed nodule scores 0."""

    nodules: list[float]
    patients: list[str]  # of each nodule
    parts: list[str]  # of each nodule: tuning, reported or real
    false_positives: list[list[float]]  # of each whole scan

    def cpm(self, parts: Sequence[str], rng: np.random.Generator | None = None) -> float:
        """With ``rng``, of one resampling of the nodules' patients and of the scans."""
        chosen = np.flatnonzero(np.isin(self.parts, parts))
        scans = np.arange(len(self.false_positives))
        if not len(chosen):
            return np.nan
        if rng:
            names, patient = np.unique(np.array(self.patients)[chosen], return_inverse=True)
            times = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
            chosen = np.repeat(chosen, times[patient])
            scans = rng.choice(scans, len(scans))
        found = np.array(self.nodules)[chosen]
        found = np.where(found > 0, found, -np.inf)
        none = np.empty(0)
        hits = [ScanHits(none, none, np.array(self.false_positives[scan]), 0, 0, 0) for scan in scans]
        hits[0] = ScanHits(found, found, hits[0].false_positive_score, 0, 0, 0)
        return Froc(hits).cpm

    def count(self, parts: Sequence[str]) -> int:
        return int(np.isin(self.parts, parts).sum())


def resampled(runs: Sequence[Scores], parts: Sequence[str]) -> Array:
    """The runs' mean CPM, resampling seeds, patients and scans. Every arm gets the same draws, so two can be paired."""
    means = []
    for number in range(RESAMPLINGS):
        seeds = np.random.default_rng([number, 0]).integers(len(runs), size=len(runs))
        means.append(np.mean([runs[seed].cpm(parts, np.random.default_rng([number, 1])) for seed in seeds]))
    return np.array(means)


def with_interval(value: float, resamplings: Array, signed: bool = False) -> str:
    low, high = np.percentile(resamplings, [2.5, 97.5])
    form = "+.3f" if signed else ".3f"
    return f"{value:{form}} ({low:{form}} to {high:{form}})"


def markdown(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    rule = ["---"] * len(header)
    lines = [" | ".join(map(str, row)) for row in (header, rule, *rows)]
    return "".join(f"| {line} |\n" for line in lines)
