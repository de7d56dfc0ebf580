"""The CPM as training goes on, from a run's records."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from experiments import Record
from matplotlib.figure import Figure
from scoring import Scores

from custom_components.geometry import Array


def measured(epochs: Sequence[Record]) -> list[Record]:
    return [epoch for epoch in epochs if "scores" in epoch]


def curve(epochs: Sequence[Record], part: str) -> Array:
    return np.array([Scores(**epoch["scores"]).cpm([part]) for epoch in measured(epochs)])


def to_reach(epochs: Sequence[Record], part: str, target: float) -> Array:
    """Steps, seconds and processor seconds until the curve first crosses ``target``; infinite if it never does."""
    cpm = np.array([0, *curve(epochs, part)])
    if cpm.max() < target:
        return np.full(3, np.inf)
    seconds = np.cumsum([(one["seconds"], one["processor_seconds"]) for one in epochs], axis=0)
    spent = np.column_stack([[one["step"] for one in epochs], seconds])[["scores" in one for one in epochs]]
    spent = np.vstack([np.zeros(3), spent])
    after = int((cpm >= target).argmax())
    fraction = (target - cpm[after - 1]) / (cpm[after] - cpm[after - 1])
    return spent[after - 1] + fraction * (spent[after] - spent[after - 1])


def plot_curves(arms: Mapping[str, Sequence[Sequence[Record]]], part: str, target: float, path: Path) -> None:
    """Each arm has a colour, and each of its seeds a line."""
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel="steps", ylabel=f"CPM on the {part} half")
    for number, (name, runs) in enumerate(arms.items()):
        for epochs in runs:
            steps = [epoch["step"] for epoch in measured(epochs)]
            (line,) = axes.plot(steps, curve(epochs, part), color=f"C{number}", marker=".")
        line.set_label(name)
    axes.axhline(target, color="0.5", linestyle=":")
    axes.legend(fontsize="small")
    figure.savefig(path, dpi=110)
