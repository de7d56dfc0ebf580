"""A score and a comparison in words, for the terminal and the plots' titles."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import counted
from ..metrics.resampling import MIN_PATIENTS

RATE_LABELS = ("1/8", "1/4", "1/2", "1", "2", "4", "8")
_RATES = f"{'false positives per scan':<26}" + "".join(f"{label:>7}" for label in RATE_LABELS)


def describe_score(score: Mapping[str, Any]) -> str:
    counts = ", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in score["counts"].items())
    lines = [score_headline(score), counts, *_notes(score)]
    if score["cpm"] is not None:
        rows = {"all": score} | {size_label(group): group for group in score["by_size"] if group["nodules"]}
        lines += [_RATES, *(_row(name, row["sensitivity"]) for name, row in rows.items())]
    lines.append(f"At {_operating_point(score['at_threshold'])}")
    return "\n".join(lines)


def describe_comparison(comparison: Mapping[str, Any]) -> str:
    sides = {side: comparison[side] for side in ("first", "second")}
    lines = [comparison_headline(comparison), *_notes(comparison["first"])]
    if comparison["cpm_difference"] is not None:
        lines.append(f"{_RATES}{'CPM':>7}")
        lines += [_row(side, [*score["sensitivity"], score["cpm"]]) for side, score in sides.items()]
        gains = [*comparison["sensitivity_difference"], comparison["cpm_difference"]]
        lines.append(_row("second minus first", gains, "+"))
    if comparison["cpm_difference_interval"]:
        lows, highs = zip(
            *comparison["sensitivity_difference_interval"], comparison["cpm_difference_interval"], strict=True
        )
        lines += [_row("  95% interval from", lows, "+"), _row("  to", highs, "+")]
    lines += [f"The {side}, at {_operating_point(score['at_threshold'])}" for side, score in sides.items()]
    point = comparison["at_threshold"]
    figures = _figures(point, "_difference", "+")
    if figures:
        lines.append(f"Second minus first, at the thresholds: {'; '.join(figures)}")
    lines.append(f"Found at the thresholds {_found_by(point['found_by'])}")
    lines.append(f"Found at any score {_found_by(comparison['found_by'])}")
    return "\n".join(lines)


def score_headline(score: Mapping[str, Any]) -> str:
    if score["cpm"] is not None:
        return f"CPM {_estimate(score, 'cpm')}; {_sample(score)}"
    if score["counts"]["nodules"]:
        return f"{_no_cpm(score)}; {score['counts']['found']} of {score['counts']['nodules']} nodules were found"
    return _no_cpm(score)


def comparison_headline(comparison: Mapping[str, Any]) -> str:
    if comparison["cpm_difference"] is None:
        return _no_cpm(comparison["first"])
    return f"CPM difference {_estimate(comparison, 'cpm_difference', '+')}; {_sample(comparison['first'])}"


def size_label(group: Mapping[str, Any]) -> str:
    upper = f"to {group['below_mm']:g} mm" if group["below_mm"] else "mm and up"
    return f"{group['from_mm']:g} {upper} (n = {group['nodules']})"


def _no_cpm(score: Mapping[str, Any]) -> str:
    if score["counts"]["nodules"]:
        return "No CPM, as no scan is completely labelled"
    return f"No CPM: the {counted(score['counts']['scans'], 'scan holds', 'scans hold')} no labelled nodule"


def _sample(score: Mapping[str, Any]) -> str:
    return f"{counted(score['counts']['nodules'], 'nodule')} in {counted(score['counts']['scans'], 'scan')}"


def _notes(score: Mapping[str, Any]) -> list[str]:
    patients = score["patients"]
    notes = []
    if score["incomplete_scans"]:
        scans = counted(score["incomplete_scans"], "scan is", "scans are")
        notes.append(f"{scans} incompletely labelled, and can give no false positives.")
    if patients["all"] < score["counts"]["scans"]:
        people = counted(patients["all"], "patient")
        notes.append(f"The scans are from {people}, and a patient's scans are resampled together.")
    if score["cpm"] is not None and score["cpm_interval"] is None:
        notes.append(
            f"Too few patients for an interval: {patients['with_nodules']} with a nodule and {patients['complete']} "
            f"completely labelled, but {MIN_PATIENTS} of each are needed."
        )
    return notes


def _operating_point(point: Mapping[str, Any]) -> str:
    false_positives = counted(point["false_positives"], "false positive")
    counts = f"{counted(point['found'], 'nodule')} found, {point['missed']} missed, {false_positives}"
    return "\n    ".join([f"the threshold {point['threshold']:.6g}: {counts}", *_figures(point)])


def _figures(point: Mapping[str, Any], suffix: str = "", sign: str = "") -> list[str]:
    keys = {"sensitivity": f"sensitivity{suffix}", "false positives per scan": f"false_positives_per_scan{suffix}"}
    return [f"{name} {_estimate(point, key, sign)}" for name, key in keys.items() if point[key] is not None]


def _estimate(figures: Mapping[str, Any], key: str, sign: str = "") -> str:
    value = f"{figures[key]:{sign}.3f}"
    if figures[f"{key}_interval"] is None:
        return value
    low, high = figures[f"{key}_interval"]
    return f"{value} (95% interval {low:{sign}.3f} to {high:{sign}.3f})"


def _row(name: str, values: Sequence[float], sign: str = "") -> str:
    return f"{name:<26}" + "".join(f"{value:{sign}7.3f}" for value in values)


def _found_by(counts: Mapping[str, int]) -> str:
    return (
        f"by both: {counts['both']}, only the first: {counts['only_first']}, "
        f"only the second: {counts['only_second']}, neither: {counts['neither']}"
    )
