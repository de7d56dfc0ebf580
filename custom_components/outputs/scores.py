"""``froc.json``, ``froc.png`` and the same figures as text."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..io.files import atomic_write, set_aside
from ..metrics import FALSE_POSITIVE_RATES, Froc, score_froc

RATE_LABELS = ("1/8", "1/4", "1/2", "1", "2", "4", "8")


def write_score(folder: Path, froc: Froc) -> dict[str, Any]:
    score = score_froc(froc, np.random.default_rng(0))
    set_aside(folder, ["froc.json", "froc.png"])
    with atomic_write(folder / "froc.json") as draft:
        draft.write_text(json.dumps(score, indent=2, allow_nan=False) + "\n")
    with atomic_write(folder / "froc.png") as draft:
        _plot(froc, score, draft)
    return score


def describe_score(score: Mapping[str, Any]) -> str:
    counts = score["counts"]
    lines = [
        _headline(score),
        ", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in counts.items()),
    ]
    if score["incomplete_scans"]:
        lines.append(f"{score['incomplete_scans']} scans are labelled only in part, and give no false positives.")
    if score["cpm"] is not None:
        rows = {"all": score} | {_size_label(group): group for group in score["by_size"] if group["nodules"]}
        lines.append(f"{'false positives a scan':<26}" + "".join(f"{label:>7}" for label in RATE_LABELS))
        for name, row in rows.items():
            cells = "".join(f"{value:7.3f}" for value in row["sensitivity"])
            lines.append(f"{name:<26}{cells}")
    return "\n".join(lines)


def _headline(score: Mapping[str, Any]) -> str:
    scans = score["counts"]["scans"]
    nodules = score["counts"]["nodules"]
    if not nodules:
        return f"No CPM: the {scans} scans hold no labelled nodule"
    if score["cpm"] is None:
        return f"No CPM, as no scan is labelled in full; {score['counts']['found']} of {nodules} nodules were found"
    low, high = score["cpm_interval"]
    return f"CPM {score['cpm']:.3f} (95% interval {low:.3f} to {high:.3f}); {nodules} nodules in {scans} scans"


def _size_label(group: Mapping[str, Any]) -> str:
    upper = f"to {group['below_mm']:g} mm" if group["below_mm"] else "mm and up"
    return f"{group['from_mm']:g} {upper} (n = {group['nodules']})"


def _plot(froc: Froc, score: Mapping[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.6))
    axes = figure.add_axes((0.1, 0.12, 0.87, 0.8))
    if score["cpm"] is not None:
        rates = np.geomspace(FALSE_POSITIVE_RATES[0], FALSE_POSITIVE_RATES[-1], 241)
        low, high = np.array(score["sensitivity_interval"]).T
        axes.fill_between(FALSE_POSITIVE_RATES, low, high, color="0.88", label="95% interval")
        axes.plot(rates, froc.sensitivity(rates), color="black", label="all nodules")
        for group in score["by_size"]:
            if group["nodules"]:
                axes.plot(FALSE_POSITIVE_RATES, group["sensitivity"], ".--", linewidth=1, label=_size_label(group))
        axes.legend(loc="lower right")
    axes.set(xscale="log", xlim=(1 / 8, 8), ylim=(0, 1.02), xlabel="False positives a scan", ylabel="Sensitivity")
    axes.set_xticks(FALSE_POSITIVE_RATES, RATE_LABELS)
    axes.set_title(_headline(score), fontsize=11)
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
