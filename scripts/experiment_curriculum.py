"""The FPN paper's claims: its curriculum trains faster, and both pyramids help. See docs/experiments.md."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from experiments import Record, Study, arguments, cpm_cells, last_scores, mean_cpm, once, study_of
from grafted_scans import grafted_training, opened
from matplotlib.figure import Figure
from monai.bundle import ConfigParser
from scoring import Scores, markdown

from custom_components.bundle_files import DEFAULT_BUNDLE
from custom_components.geometry import Array
from custom_components.metrics.froc import SIZE_EDGES_MM
from custom_components.tables.datalists import DataList, item_nodules, read_datalist

GRAFTS = [129] * 6
TARGET_CPM = 0.4
NEGATIVES = 32  # a patch, in every arm

EVEN = {
    "_target_": "custom_components.training.PatchSampler",
    "dataset": "@train#dataset",
    "patches_per_epoch": "@patches_per_epoch",
    "seed": "@seed",
}
UCB = {**EVEN, "_target_": "custom_components.curriculum.UCBSampler"}
KEEN = {**UCB, "alpha": 0.2, "temperature": 0.3, "ranked": True}
HARDEST = {"_target_": "custom_components.detection.HardestNegatives", "per_patch": NEGATIVES, "pool_per_patch": None}
WINDOW = {"_target_": "custom_components.curriculum.NegativeWindow", "per_patch": NEGATIVES}


def arm(sampler: dict[str, Any], negatives: dict[str, Any], regions: bool = False) -> dict[str, Any]:
    dataset = "curriculum.RegionDataset" if regions else "training.PatchDataset"
    return {
        "train#sampler": sampler,
        "loss#negatives": negatives,
        "train#dataset#_target_": f"custom_components.{dataset}",
    }


ARMS = {
    "uniform": arm(EVEN, {**HARDEST, "pool_per_patch": NEGATIVES}),
    "hard mining": arm(EVEN, HARDEST),
    "paper's curriculum": arm(UCB, WINDOW),
    "our curriculum": arm(KEEN, WINDOW, regions=True),
}
# Tried with one seed, and judged on the tuning part.
TRIALS = {
    "wide window": arm(UCB, {**WINDOW, "start": [0.0, 0.9], "end": [0.0, 0.6]}),
    "half window, regions": arm(UCB, {**WINDOW, "start": [0.4, 0.95], "slide_share": 0.6}, regions=True),
    "quick window, regions, keen": arm(KEEN, {**WINDOW, "slide_share": 0.05}, regions=True),
}
PROPOSER = "paper's curriculum"  # the arm whose networks the reducers start from
REDUCERS = {"one spacing": [1.0, 1.0, 1.0], "image pyramid": [0.5, 1.0, 1.0]}


def note_proposals(study: Study, config: ConfigParser, last: bool) -> Record:
    detector = config.get_parsed_content("detector")
    return {"scores": study.scores(detector.detect), **({"levels": found_by_level(study, detector)} if last else {})}


def note_reduced(study: Study, config: ConfigParser, last: bool) -> Record:
    return {"scores": study.scores(config.get_parsed_content("detector").detect)} if last else {}


def found_by_level(study: Study, detector: Any) -> list[list[bool]]:
    """``[nodule, level]``: whether one of that level's own best proposals hits it."""
    rows = []
    for item in study.validation:
        levels, nodules = (
            detector.propose_by_level(*opened(item["image"], item.get("seriesuid"))),
            item_nodules(item, "box"),
        )
        rows += np.column_stack([nodules.contain(level.center_lps_mm).any(axis=1) for level in levels]).tolist()
    return rows


def curve(epochs: Sequence[Record], part: str) -> Array:
    return np.array([Scores(**epoch["scores"]).cpm([part]) for epoch in epochs])


def to_reach(epochs: Sequence[Record], part: str, target: float) -> Array:
    """Steps, seconds and processor seconds until the curve first crosses ``target``; infinite if it never does."""
    cpm = np.array([0, *curve(epochs, part)])
    if cpm.max() < target:
        return np.full(3, np.inf)
    spent = np.cumsum([(0, 0), *((one["seconds"], one["processor_seconds"]) for one in epochs)], axis=0)
    spent, at = np.column_stack([[0, *(one["step"] for one in epochs)], spent]), int((cpm >= target).argmax())
    return spent[at - 1] + (spent[at] - spent[at - 1]) * (target - cpm[at - 1]) / (cpm[at] - cpm[at - 1])


def spread(values: Array) -> str:
    low, middle, high = (f"{value:.0f}".replace("inf", "never") for value in np.sort(values)[[0, len(values) // 2, -1]])
    return f"{middle} ({low} to {high})"


def summarise_curriculum(study: Study, seeds: int, target: float) -> str:
    runs = {name: found for name in ARMS if (found := study.records(name, seeds))}
    baseline, rows = last_scores(runs.get("hard mining", [])), []
    axes = (figure := Figure(figsize=(6.5, 3.4), layout="constrained")).add_subplot(xlabel="steps")
    for name, found in runs.items():
        needed = np.array([to_reach(epochs, "reported", target) for epochs in found])
        rows.append([name, len(found), *map(spread, needed.T), *cpm_cells(last_scores(found), baseline)])
        steps, curves = [one["step"] for one in found[0]], np.array([curve(epochs, "reported") for epochs in found])
        axes.plot(steps, curves.mean(axis=0), marker=".", label=name)
        axes.fill_between(steps, curves.min(axis=0), curves.max(axis=0), alpha=0.15)
    axes.axhline(target, color="0.5", linestyle=":")
    axes.set_ylabel("CPM on the reported part")
    axes.legend()
    figure.savefig(study.out / "curriculum.png", dpi=110)
    header = [
        "Arm",
        "Seeds",
        f"Steps to {target}",
        "Seconds",
        "Processor seconds",
        "Tuning",
        "Reported",
        "Gain",
        "Real",
    ]
    trials = [
        [
            name,
            f"{to_reach(found[0], 'tuning', target)[0]:.0f}",
            f"{mean_cpm(last_scores(found), 'tuning'):.3f}",
            curve(found[0], "tuning").round(2),
        ]
        for name in [*ARMS, *TRIALS]
        if (found := study.records(name, 1))
    ]
    return (
        markdown(header, rows)
        + "\n"
        + markdown(["Seed 0, tuning part", f"Steps to {target}", "CPM", "Each epoch"], trials)
    )


def summarise_pyramids(study: Study, seeds: int) -> str:
    if not (proposers := study.records(PROPOSER, seeds)):
        return ""
    found = np.array([epochs[-1]["levels"] for epochs in proposers])  # [seed, nodule, level]
    found = np.dstack([found, found.any(axis=2)])
    sizes = np.concatenate([item_nodules(item, "box").diameter_mm for item in study.validation])
    recalls = [
        [f"{low:g} to {high:g} mm", among.sum(), *(f"{share:.2f}" for share in found[:, among].mean(axis=(0, 1)))]
        for low, high in pairwise(SIZE_EDGES_MM)
        if (among := (sizes >= low) & (sizes < high)).any()
    ]
    levels = [f"Level {level + 1}" for level in range(found.shape[2] - 1)]
    runs = {"no reducer": proposers, **{name: done for name in REDUCERS if (done := study.records(name, seeds))}}
    rows = [[name, len(done), *cpm_cells(last_scores(done), last_scores(proposers))] for name, done in runs.items()]
    header = ["Reducer", "Seeds", "Tuning", "Reported", "Gain", "Real"]
    return markdown(["Size", "Nodules", *levels, "Any"], recalls) + "\n" + markdown(header, rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--target", type=float, default=TARGET_CPM, help="the CPM to reach (default: %(default)s)")
    options = parser.parse_args()
    study = study_of(options, DEFAULT_BUNDLE, "experiment_curriculum.json")

    def training() -> DataList:
        if options.list:
            return DataList(read_datalist(options.list).training)
        return DataList(grafted_training(options.data, study.out / "scans", GRAFTS))

    once(data_list := study.out / "training.json", training)
    for seed in range(options.seeds):
        for name in options.arms or [*ARMS, *TRIALS, *REDUCERS]:
            if name in ARMS or (name in TRIALS and not seed):
                settings = {"data_list_file_path": data_list, "stages": "proposals", **{**ARMS, **TRIALS}[name]}
                study.run(name, seed, settings, partial(note_proposals, study))
            elif name in REDUCERS and (weights := study.weights(PROPOSER, seed)):
                settings = {"data_list_file_path": data_list, "stages": "reducer", "initial_weights": weights}
                spacings = {"image_pyramid#spacings_mm": REDUCERS[name]}
                study.run(name, seed, {**settings, **spacings}, partial(note_reduced, study), stage="reduce")
    summary = (
        summarise_curriculum(study, options.seeds, options.target) + "\n" + summarise_pyramids(study, options.seeds)
    )
    (study.out / "results.md").write_text(summary)
    print(summary)


if __name__ == "__main__":
    main()
