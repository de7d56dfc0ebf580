"""The files of a score and of a comparison: figures, a plot and a table of nodules."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..io.files import atomic_write, set_aside
from ..metrics import Froc, ScanHits, compare_frocs, score_froc
from ..tables import write_table
from ..tables.annotations import POSITION_COLUMNS

SCORE_FILES = ("froc.json", "froc.png", "froc_nodules.csv")
COMPARISON_FILES = ("comparison.json", "comparison.png", "comparison_nodules.csv")
NODULE_COLUMNS = ("seriesuid", *POSITION_COLUMNS, "diameter_mm")
SCORE_COLUMNS = (*NODULE_COLUMNS, "outcome", "score", "false_positives_per_scan")
COMPARISON_COLUMNS = (*NODULE_COLUMNS, "found_by", "first_outcome", "first_score", "second_outcome", "second_score")
OUTCOME_RANKS = {"found": 2, "below threshold": 1, "no mark": 0, "scan failed": 0}


def write_score(folder: Path, froc: Froc, threshold: float | None = None) -> dict[str, Any]:
    from .froc_plots import plot_score  # Matplotlib is slow to load.

    score = score_froc(froc, np.random.default_rng(0), threshold)
    figures, plot, table = (folder / name for name in SCORE_FILES)
    set_aside(folder, SCORE_FILES)
    _write_json(figures, score)
    with atomic_write(plot) as draft:
        plot_score(draft, froc, score)
    write_table(table, SCORE_COLUMNS, _score_rows(froc, score["at_threshold"]["threshold"]))
    return score


def write_comparison(
    folder: Path, frocs: Sequence[Froc], thresholds: Sequence[float], names: Sequence[str]
) -> dict[str, Any]:
    """``frocs``, ``thresholds`` and ``names`` are the first's and the second's."""
    from .froc_plots import plot_comparison  # Matplotlib is slow to load.

    first, second = frocs
    comparison = compare_frocs(first, second, thresholds, np.random.default_rng(0))
    for side, froc, name in zip(("first", "second"), frocs, names, strict=True):
        failed = sum(scan.failed for scan in froc.scans)
        unmarked = sum(not scan.marks for scan in froc.scans)
        comparison[side] = {"name": name, "failed_scans": failed, "scans_without_marks": unmarked, **comparison[side]}
    figures, plot, table = (folder / name for name in COMPARISON_FILES)
    set_aside(folder, COMPARISON_FILES)
    _write_json(figures, comparison)
    with atomic_write(plot) as draft:
        plot_comparison(draft, frocs, comparison)
    write_table(table, COMPARISON_COLUMNS, _comparison_rows(first, second, thresholds))
    return comparison


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


def _score_rows(froc: Froc, threshold: float) -> Iterator[list[object]]:
    for nodule, (outcome, score) in zip(_nodules(froc), _outcomes(froc, threshold), strict=True):
        rate = froc.rate_at(score) if score is not None and froc.complete.any() else None
        yield [*nodule, outcome, score, rate]


def _comparison_rows(first: Froc, second: Froc, thresholds: Sequence[float]) -> Iterator[list[object]]:
    """The nodules that only one found at its threshold, or that only one marked at all."""
    pairs = zip(_outcomes(first, thresholds[0]), _outcomes(second, thresholds[1]), strict=True)
    for nodule, (one, other) in zip(_nodules(first), pairs, strict=True):
        gain = OUTCOME_RANKS[other[0]] - OUTCOME_RANKS[one[0]]
        if gain:
            yield [*nodule, "second" if gain > 0 else "first", *one, *other]


def _nodules(froc: Froc) -> Iterator[list[object]]:
    for scan in froc.scans:
        for center, diameter in zip(scan.nodule_center_lps_mm.tolist(), scan.nodule_diameter_mm.tolist(), strict=True):
            yield [scan.seriesuid, *center, diameter]


def _outcomes(froc: Froc, threshold: float) -> Iterator[tuple[str, float | None]]:
    return (_outcome(scan, score, threshold) for scan in froc.scans for score in scan.nodule_score.tolist())


def _outcome(scan: ScanHits, score: float, threshold: float) -> tuple[str, float | None]:
    if np.isfinite(score):
        return "found" if score >= threshold else "below threshold", score
    return "scan failed" if scan.failed else "no mark", None
