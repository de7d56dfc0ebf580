"""The FPN paper's claims: its curriculum trains faster, and both pyramids help. See docs/experiments.md.

Each arm stops when it reaches the target. With --to-the-end it finishes its schedule, and the reducers are trained too.
Run again, it resumes, and several copies of it share the work.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from experiments import CPM_COLUMNS, RECIPES, Record, Study, cpm_cells, once
from learning_curves import plot_curves, to_reach
from monai.bundle import ConfigParser
from real_data import cube_items, scan_items
from scipy import stats
from scoring import Scores, markdown
from validation_set import ValidationSet

from custom_components.anatomy import Lungs
from custom_components.bundle_files import DEFAULT_BUNDLE
from custom_components.geometry import Array, Nodules
from custom_components.io import Scan
from custom_components.metrics.froc import SIZE_EDGES_MM
from custom_components.tables.datalists import DataList, read_datalist
from custom_components.transforms import FindLungs

TARGET_CPM = 0.5
NEGATIVES = 32  # a patch, in every arm
MEASURED_EPOCHS = (1, 2, 3, 4, 5, 6, 8, 10, 12)  # and every fourth

EVEN = {
    "_target_": "custom_components.training.PatchSampler",
    "dataset": "@train#dataset",
    "patches_per_epoch": "@patches_per_epoch",
    "seed": "@seed",
}
UCB = {**EVEN, "_target_": "custom_components.curriculum.UCBSampler"}
HARDEST = {"_target_": "custom_components.detection.HardestNegatives", "per_patch": NEGATIVES, "pool_per_patch": None}
RANDOM = {**HARDEST, "pool_per_patch": NEGATIVES}
WINDOW = {"_target_": "custom_components.curriculum.NegativeWindow", "per_patch": NEGATIVES}
QUICK_WINDOW = {**WINDOW, "slide_share": 0.1}


def arm(sampler: dict[str, Any], negatives: dict[str, Any]) -> dict[str, Any]:
    return {"train#sampler": sampler, "loss#negatives": negatives}


BASELINE = "uniform"
PAPER = "UCB and the window"  # also the arm whose networks the reducers start from
ARMS = {
    BASELINE: arm(EVEN, RANDOM),
    "hard mining": arm(EVEN, HARDEST),
    "UCB alone": arm(UCB, RANDOM),
    "the window alone": arm(EVEN, WINDOW),
    PAPER: arm(UCB, WINDOW),
    "UCB and a quick window": arm(UCB, QUICK_WINDOW),
}
REDUCERS = {"one spacing": [1.0, 1.0, 1.0], "image pyramid": [0.5, 1.0, 1.0]}

_lungs_of = lru_cache(128)(FindLungs())


@dataclass(frozen=True)
class Experiment:
    study: Study
    validation: ValidationSet
    data_list: Path
    stop_at_cpm: float | None

    def run(self, name: str, seed: int) -> None:
        settings: dict[str, Any] = {"data_list_file_path": self.data_list}
        if name in ARMS:
            self.study.run(name, seed, {**settings, "stages": "proposals", **ARMS[name]}, self._note_proposals)
        elif weights := self.study.weights(PAPER, seed):
            settings |= {"stages": "reducer", "initial_weights": weights, "image_pyramid#spacings_mm": REDUCERS[name]}
            self.study.run(name, seed, settings, self._note_reduced, stage="reduce")

    def _scores(self, detect: Callable[[Scan, Lungs], Nodules]) -> Scores:
        return self.validation.search(lambda scan: detect(scan, _lungs_of(scan))).scores

    def _note_proposals(self, config: ConfigParser, epoch: int, is_last: bool) -> Record:
        if not (is_last or epoch in MEASURED_EPOCHS or epoch % 4 == 0):
            return {}
        detector = config.get_parsed_content("detector")
        scores = self._scores(lambda scan, lungs: detector.propose(scan, lungs).nodules)
        record: Record = {"scores": asdict(scores)}
        if self.stop_at_cpm is not None and scores.cpm(["reported"]) >= self.stop_at_cpm:
            config.get_parsed_content("train#trainer").terminate()
        if is_last:
            record["levels"] = [self._level_hits(detector, level) for level in range(len(detector.anchors.strides))]
        return record

    def _level_hits(self, detector: Any, level: int) -> list[float]:
        """Each nodule's score among one level's own best proposals."""
        return self._scores(lambda scan, lungs: detector.propose_by_level(scan, lungs)[level]).nodules

    def _note_reduced(self, config: ConfigParser, epoch: int, is_last: bool) -> Record:
        return {"scores": asdict(self._scores(config.get_parsed_content("detector").detect))} if is_last else {}


def last_scores(runs: Sequence[Sequence[Record]]) -> list[Scores]:
    return [Scores(**epochs[-1]["scores"]) for epochs in runs]


def spread(values: Array) -> str:
    """The median and the range."""
    low, middle, high = (f"{value:.0f}".replace("inf", "never") for value in np.sort(values)[[0, len(values) // 2, -1]])
    return f"{middle} ({low} to {high})"


def speed_up(steps: Array, baseline_steps: Array) -> str:
    """The geometric mean of the seeds' ratios, with Student's 95% interval."""
    logs = np.log([baseline / own for own, baseline in zip(steps, baseline_steps, strict=False)])
    if len(logs) < 2 or not np.isfinite(logs).all() or not logs.std():
        return ""
    low, high = np.exp(stats.ttest_1samp(logs, 0).confidence_interval())
    return f"{np.exp(logs.mean()):.1f} ({low:.1f} to {high:.1f})"


def summarise_curriculum(study: Study, seeds: int, target: float) -> str:
    runs = {name: found for name in ARMS if (found := study.records(name, seeds))}
    needed = {name: np.array([to_reach(epochs, "reported", target) for epochs in runs[name]]).T for name in runs}
    baseline_steps = needed[BASELINE][0] if BASELINE in needed else np.empty(0)
    rows = [
        [name, len(runs[name]), *map(spread, own), speed_up(own[0], baseline_steps)] for name, own in needed.items()
    ]
    plot_curves(runs, "reported", target, study.out / "curriculum.png")
    return markdown(["Arm", "Seeds", f"Steps to {target}", "Seconds", "Processor seconds", "Times as fast"], rows)


def summarise_ends(study: Study, seeds: int) -> str:
    runs = {name: last_scores(found) for name in ARMS if (found := study.records(name, seeds))}
    rows = [[name, len(scores), *cpm_cells(scores, runs.get(BASELINE, []))] for name, scores in runs.items()]
    return markdown(["At the last step", "Seeds", *CPM_COLUMNS], rows)


def summarise_pyramids(study: Study, seeds: int, sizes_mm: Array) -> str:
    proposers = study.records(PAPER, seeds)
    if not proposers:
        return ""
    found = np.array([epochs[-1]["levels"] for epochs in proposers]) > 0  # [seed, level, nodule]
    found = np.concatenate([found, found.any(axis=1, keepdims=True)], axis=1)
    recalls = []
    for low, high in pairwise(SIZE_EDGES_MM):
        among = (sizes_mm >= low) & (sizes_mm < high)
        if among.any():
            fractions = found[:, :, among].mean(axis=(0, 2))
            recalls.append([f"{low:g} to {high:g} mm", among.sum(), *(f"{one:.2f}" for one in fractions)])
    levels = [f"Level {level}" for level in range(1, found.shape[1])]
    runs = {"no reducer": proposers, **{name: done for name in REDUCERS if (done := study.records(name, seeds))}}
    rows = [[name, len(done), *cpm_cells(last_scores(done), last_scores(proposers))] for name, done in runs.items()]
    by_level = markdown(["Size", "Nodules", *levels, "Any"], recalls)
    return by_level + "\n" + markdown(["Reducer", "Seeds", *CPM_COLUMNS], rows)


def prepared(
    data: Path, out: Path, recipe: Path, stop_at_cpm: float | None, own_list: Path | None = None
) -> Experiment:
    def training() -> DataList:
        if own_list:
            return DataList(read_datalist(own_list).training)
        return DataList([*scan_items(data, "train"), *cube_items(data)])

    once(out / "training.json", training)
    validation = ValidationSet.of_list(own_list) if own_list else ValidationSet.of_real_data(data)
    return Experiment(Study(DEFAULT_BUNDLE, recipe, out), validation, out / "training.json", stop_at_cpm)


def main() -> None:
    arms = [*ARMS, *REDUCERS]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder of real data; see docs/development.md")
    add("--out", required=True, type=Path)
    add("--list", type=Path, help="a fully boxed data list, such as LUNA16's, to use in place of the real data")
    add("--recipe", type=Path, default=RECIPES / "experiment_curriculum.json", help="the overlay with the schedule")
    add("--seeds", type=int, default=3)
    add("--arms", nargs="+", choices=arms, metavar="ARM", help="; ".join(arms))
    add("--target", type=float, default=TARGET_CPM, help="the CPM to reach (default: %(default)s)")
    add("--to-the-end", action="store_true", help="also compare the arms' last CPMs, the levels and the reducers")
    options = parser.parse_args()
    chosen = options.arms or (arms if options.to_the_end else ARMS)
    if not options.to_the_end and REDUCERS.keys() & chosen:
        parser.error("a reducer starts from a fully trained network, and so needs --to-the-end")
    out = options.out.resolve() / ("to-the-end" if options.to_the_end else f"to-{options.target:g}")
    stop_at_cpm = None if options.to_the_end else options.target
    experiment = prepared(options.data, out, options.recipe.resolve(), stop_at_cpm, options.list)
    for seed in range(options.seeds):
        for name in chosen:
            experiment.run(name, seed)

    tables = [summarise_curriculum(experiment.study, options.seeds, options.target)]
    if options.to_the_end:
        tables.append(summarise_ends(experiment.study, options.seeds))
        tables.append(summarise_pyramids(experiment.study, options.seeds, experiment.validation.nodules.diameter_mm))
    (out / "results.md").write_text("\n".join(tables))
    print(*tables, sep="\n")


if __name__ == "__main__":
    main()
