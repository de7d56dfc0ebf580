"""DeepEM's claim: reports improve a detector that has few boxes. See docs/experiments.md."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from experiments import Record, Study, arguments, cpm_cells, last_scores, mean_cpm, once, study_of
from grafted_scans import grafted_training
from matplotlib.figure import Figure
from monai.bundle import ConfigParser
from scoring import markdown, resampled
from simulated_reports import MAP_LOBES, reported

from custom_components.anatomy import LobeModel, Locations, Lungs
from custom_components.bundle_files import WEAK_EM_BUNDLE
from custom_components.deepem import EStep
from custom_components.deepem.e_step import Expectation, Explanation
from custom_components.io import Scan
from custom_components.tables.datalists import DataList, Item, item_nodules, read_datalist
from custom_components.weak_labels import WeakLabel

BOXED_SCANS = 6
GRAFTS = [3] * BOXED_SCANS + [12] * 63
CONFIDENT_FROM = 0.9
NOWHERE = [{"lobes": [], "z_mm": 1e6}]

PAPER = {
    "inference": "sampling",
    "posterior_from_odds": False,
    "mix_weak_patches": False,
    "wrong_label_odds": 0.0,
    "no_negatives_within_mm": 13.0,
    "em#dataset#learn_boxes": True,
}
ODDS = {**PAPER, "posterior_from_odds": True}
MIXED = {**ODDS, "mix_weak_patches": True}
MOSTLY_WEAK = {**MIXED, "weak_part": 0.75}
WARY = {**MIXED, "wrong_label_odds": 5.0}
MENDED = {**WARY, "no_negatives_within_mm": 0.0}
# Each arm's list and settings. ``weak_part`` is the weak pass's share of an epoch.
ARMS: dict[str, tuple[str, dict[str, Any]]] = {
    "boxes alone": ("boxes", {}),
    "boxes for everything": ("everything", {}),
    "self-training": ("unreported", {**PAPER, "e_step#_target_": "experiment_deepem.SelfTraining"}),
    "slice only": ("slices", PAPER),
    "MAP": ("reports", {**PAPER, "inference": "map"}),
    "sampling": ("reports", PAPER),
    "mended": ("reports", MENDED),
}
# Tried with one seed, and judged on the tuning part.
TRIALS: dict[str, tuple[str, dict[str, Any]]] = {
    "odds, mixed, mostly weak": ("reports", MOSTLY_WEAK),
    "odds, mixed, wary": ("reports", WARY),
    "mended, no box loss": ("reports", {**MENDED, "em#dataset#learn_boxes": False}),
}


@dataclass(frozen=True)
class SelfTraining(EStep):
    """Takes every confident proposal for a nodule, whatever was reported."""

    def __call__(self, scan: Scan, lungs: Lungs, labels: Sequence[WeakLabel]) -> Expectation:
        found = self.detector.propose(scan, lungs).nodules
        confident = np.flatnonzero(found.score >= CONFIDENT_FROM)
        picks = [Explanation(labels[0], np.array([number]), np.ones(1)) for number in confident]
        return Expectation(found, Locations.unknown(len(found)), picks)


def make_lists(options: argparse.Namespace, out: Path) -> None:
    """The first scans keep their boxes. Of the others, those with a nodule get reports."""

    def boxed() -> DataList:
        if options.list:
            items = read_datalist(options.list).training
            return DataList([items[at] for at in np.random.default_rng(0).permutation(len(items))])
        return DataList(grafted_training(options.data, out / "scans", GRAFTS))

    items = once(out / "everything.json", boxed).training
    count = options.boxed_scans
    boxes = once(out / "boxes.json", lambda: DataList(items[:count])).training

    def reports() -> DataList:
        if options.weak:
            return DataList(boxes, weak=read_datalist(options.weak).weak)
        maps, rng = np.load(options.data / "lobes.npz")["lobes"], np.random.default_rng(0)
        weak = [reported(item, maps[number % len(maps)], rng) for number, item in enumerate(items[count:])]
        return DataList(boxes, weak=[item for item in weak if item["weak_labels"]])

    weak = once(out / "reports.json", reports).weak
    slices = [{**item, "weak_labels": [{**one, "lobes": []} for one in item["weak_labels"]]} for item in weak]
    once(out / "slices.json", lambda: DataList(boxes, weak=slices))
    blind = {"weak_labels": NOWHERE, "other_z_mm": [], "unlocated_nodules": False}
    once(out / "unreported.json", lambda: DataList(boxes, weak=[{**item, **blind} for item in weak]))


def lobe_accuracy(model: LobeModel, weak: Sequence[Item]) -> float:
    truths = [item["truth"] for item in weak if "truth" in item]
    named = [name for truth in truths for name in model.likeliest(np.array(truth["places"]))]
    lobes = [MAP_LOBES[lobe] for truth in truths for lobe in truth["lobes"]]
    return sum(name in true for name, true in zip(named, lobes, strict=True)) / len(named) if named else np.nan


def note(study: Study, config: ConfigParser, last: bool) -> Record:
    """How much of the E-step's weight lay on true nodules; and at the end, the scores."""
    weak, picked, right = config.get_parsed_content("data").weak, 0.0, 0.0
    for scan in config.get_parsed_content("em#dataset").inferred:
        if truth := weak[scan.number].get("truth"):
            picked += scan.nodules.score.sum()
            right += scan.nodules.score[item_nodules(truth, "box").cover(scan.nodules.center_lps_mm)].sum()
    if not last:
        return {"picked": picked, "right": right}
    lobes = lobe_accuracy(config.get_parsed_content("lobe_model"), weak)
    return {
        "picked": picked,
        "right": right,
        "lobes": lobes,
        "scores": study.scores(config.get_parsed_content("detector").detect),
    }


def run(study: Study, arm: str, seed: int) -> None:
    name, own = {**ARMS, **TRIALS}[arm]
    settings, patches = dict(own), ConfigParser.load_config_file(study.recipe)["patches_per_epoch"]
    weak = round(patches * settings.pop("weak_part", 0.5)) if own else 0
    counts = {"patches_per_epoch": patches - weak, "weak_patches_per_epoch": weak}
    study.run(
        arm, seed, {"data_list_file_path": study.out / f"{name}.json", **counts, **settings}, partial(note, study)
    )


def summarise(study: Study, seeds: int) -> str:
    runs = {arm: found for arm in ARMS if (found := study.records(arm, seeds))}
    scores, rows = {arm: last_scores(found) for arm, found in runs.items()}, []
    for arm, found in runs.items():
        picked, right = (sum(epoch[key] for epochs in found for epoch in epochs) for key in ("picked", "right"))
        lobes = f"{np.mean([epochs[-1]['lobes'] for epochs in found]):.3f}" if picked else ""
        picks = f"{right / picked:.2f} of {picked:.0f}" if picked else ""
        rows.append([arm, len(found), *cpm_cells(scores[arm], scores.get("boxes alone", [])), picks, lobes])
    header = ["Arm", "Seeds", "Tuning", "Reported", "Gain", "Real", "Picks on a nodule", "Lobes right"]
    tried = {arm: last_scores(found) for arm in [*ARMS, *TRIALS] if (found := study.records(arm, 1))}
    trials = [[arm, f"{mean_cpm(found, 'tuning'):.3f}"] for arm, found in tried.items()]

    axes = (figure := Figure(figsize=(6.5, 3), layout="constrained")).add_subplot(xlabel="CPM on the reported part")
    for place, seen in enumerate(scores.values()):
        axes.hlines(place, *np.percentile(resampled(seen, ["reported"]), [2.5, 97.5]), color="0.7", linewidth=4)
        axes.plot([one.cpm(["reported"]) for one in seen], [place] * len(seen), "o", color="C0", markersize=4)
    axes.set_yticks(range(len(scores)), list(scores))
    axes.invert_yaxis()
    figure.savefig(study.out / "deepem.png", dpi=110)
    start = lobe_accuracy(LobeModel(), read_datalist(study.out / "reports.json").weak)
    return "\n".join(
        [markdown(header, rows), f"Lobes right at the start: {start:.3f}\n", markdown(["Seed 0", "Tuning"], trials)]
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--weak", type=Path, help="a list of real reports, such as NLST's, in place of simulated ones")
    parser.add_argument(
        "--boxed-scans", type=int, default=BOXED_SCANS, help="how many keep boxes (default: %(default)s)"
    )
    options = parser.parse_args()
    study = study_of(options, WEAK_EM_BUNDLE, "experiment_deepem.json")
    make_lists(options, study.out)
    for seed in range(options.seeds):
        for arm in options.arms or [*ARMS, *TRIALS]:
            if arm in ARMS or (arm in TRIALS and not seed):
                run(study, arm, seed)
    (study.out / "results.md").write_text(summary := summarise(study, options.seeds))
    print(summary)


if __name__ == "__main__":
    main()
