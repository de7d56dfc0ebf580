"""DeepEM's claim: reports improve a detector. See docs/experiments.md.

few-boxes: twenty `train` cubes and the six `train` scans keep their boxes, and each other cube gets a report.
half-unreported: the same, but those cubes are stacked four to a scan, whose report leaves out half of its nodules.
hospital: the shipped weights are fine-tuned on such stacks, with heavy noise added and no boxes. Those weights have
learnt from the same cubes without the noise, so their picks are easier than a hospital's would be.
mixed-hospital: the same, but a quarter of the stacks have no added noise.

Run again, it resumes, and several copies of it share the work.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from bundle_runs import train
from experiments import CPM_COLUMNS, RECIPES, cpm_cells, once
from filelock import FileLock, Timeout
from ignite.engine import Events
from monai.bundle import ConfigParser
from placed_cubes import stack_cubes
from real_data import cube_items, cube_rows, row_nodule, scan_items
from scan_conditions import CONDITIONS
from scoring import Scores, markdown
from simulated_reports import Finding, readings_by_cube, reported_among, simulated_label
from validation_set import ValidationSet

from custom_components.anatomy import Lungs
from custom_components.api import NoduleFinder
from custom_components.bundle_files import WEAK_EM_BUNDLE
from custom_components.deepem import EStep
from custom_components.deepem.e_step import Expectation
from custom_components.geometry import Array, Nodules
from custom_components.io import Scan, read_scan
from custom_components.phantoms import write_nifti
from custom_components.tables.datalists import DataList, Item, item_nodules
from custom_components.weak_labels import WeakLabel, WeakScan

BOXED_CUBES = 20
CUBES_PER_STACK = 4
FIRST_STAGE_EPOCHS = 4
CONFIDENT_FROM = 0.5

PAPER = {
    "posterior_from_odds": False,
    "wrong_label_odds": 0.0,
    "assign_jointly": False,
    "e_step_min_logit": -3.0,
    "reported_size_weight": 0.0,
    "unknown_from_logit": None,
    "keep_pseudo_labels": False,
    "mix_weak_patches": False,
    "no_negatives_within_mm": 13.0,
    "size_likelihood": None,
    "type_likelihood": None,
}
EM_ARMS: dict[str, dict[str, Any]] = {
    "self-training": {"e_step#_target_": "experiment_deepem.SelfTraining", "reported_size_weight": 0.0},
    "the paper's MAP": {**PAPER, "inference": "map"},
    "the paper's sampling": {**PAPER, "inference": "sampling"},
    "the default": {},
    "perfect picks": {"e_step#_target_": "experiment_deepem.PerfectPicks", "e_step#weak": "$@data.weak"},
    "true boxes as picks": {"e_step#_target_": "experiment_deepem.TrueBoxes", "e_step#weak": "$@data.weak"},
    "four times the patches": {"weak_patches_per_epoch": 512},
    "half the learning rate": {"learning_rate": 0.0001},
}
BASELINE = "no reports"
BOXED_ARMS = {
    BASELINE: "boxes.json",
    "boxes for what is reported": "reported-boxes.json",
    "all boxes": "all-boxes.json",
}


@dataclass(frozen=True)
class Case:
    is_stacked: bool
    condition: str = "as-scanned"
    from_shipped: bool = False
    ordinary_fraction: float = 0.0  # of the stacks, which stay as they were scanned


CASES = {
    "few-boxes": Case(is_stacked=False),
    "half-unreported": Case(is_stacked=True),
    "hospital": Case(is_stacked=True, condition="heavy-noise", from_shipped=True),
    "mixed-hospital": Case(is_stacked=True, condition="heavy-noise", from_shipped=True, ordinary_fraction=0.25),
}


@dataclass(frozen=True)
class SelfTraining(EStep):
    """Takes every confident proposal for a nodule, whatever was reported."""

    def __call__(self, scan: Scan, lungs: Lungs, labels: Sequence[WeakLabel], whole_scan: bool = False) -> Expectation:
        found = super().__call__(scan, lungs, labels, whole_scan=True)
        is_confident = found.proposals.score >= CONFIDENT_FROM
        return replace(found, posterior=np.tile(is_confident.astype(float), (len(labels), 1)))

    def weights(self, expectation: Expectation, rng: np.random.Generator) -> Array:
        return expectation.posterior


@dataclass(frozen=True)
class PerfectPicks(EStep):
    """Each label takes the best proposal on its own nodule, even where it cites a wrong slice."""

    weak: Sequence[Item] = ()

    def reported(self, labels: Sequence[WeakLabel]) -> Nodules:
        fields = [label.as_fields() for label in labels]
        truth = next(item["truth"] for item in self.weak if item["weak_labels"] == fields)
        return Nodules.from_boxes(truth["reported"])

    def weights(self, expectation: Expectation, rng: np.random.Generator) -> Array:
        on_nodule = self.reported(expectation.labels).contain(expectation.proposals.center_lps_mm)
        scores = on_nodule * expectation.proposals.score
        return (on_nodule & (scores == scores.max(axis=1, initial=0, keepdims=True))).astype(float)


@dataclass(frozen=True)
class TrueBoxes(PerfectPicks):
    """Each label takes its nodule's true box, whether or not the detector proposes one there."""

    def explain(self, proposals: Nodules, scan: Scan, lungs: Lungs, labels: Sequence[WeakLabel]) -> Expectation:
        reported = self.reported(labels)
        elsewhere = proposals[~reported.cover(proposals.center_lps_mm)]
        return super().explain(Nodules.join([reported, elsewhere]), scan, lungs, labels)


def reported_item(item: Item, findings: Sequence[Finding], rng: np.random.Generator) -> Item:
    """``truth``, which training never reads, keeps the labels that the report replaces."""
    labels = WeakScan(tuple(simulated_label(finding, rng) for finding in findings))
    truth = {**item, "reported": Nodules.join(finding.nodule for finding in findings).boxes().tolist()}
    return {"image": item["image"], "seriesuid": item["seriesuid"], **labels.as_fields(), "truth": truth}


def data_with_reports(data: Path, case: Case, folder: Path) -> DataList:
    rng = np.random.default_rng(0)
    readings = readings_by_cube(data)
    cubes = [
        (item, Finding(row_nodule(row), readings.get(row["cube"], []), float(row["slice_mm"])))
        for item, row in zip(cube_items(data), cube_rows(data, "train"), strict=True)
    ]
    cubes = [cubes[number] for number in rng.permutation(len(cubes))]
    boxed = [] if case.from_shipped else [*scan_items(data, "train"), *(item for item, _ in cubes[:BOXED_CUBES])]
    cubes = cubes[BOXED_CUBES:]
    if not case.is_stacked:
        return DataList(boxed, weak=[reported_item(item, [finding], rng) for item, finding in cubes])
    weak = []
    for first in range(0, len(cubes), CUBES_PER_STACK):
        condition = "as-scanned" if first < case.ordinary_fraction * len(cubes) else case.condition
        item, findings = stacked(cubes[first : first + CUBES_PER_STACK], condition, folder / f"stack-{first}.nii")
        weak.append(reported_item(item, reported_among(findings, rng), rng))
    return DataList(boxed, weak=weak)


def stacked(cubes: Sequence[tuple[Item, Finding]], condition: str, path: Path) -> tuple[Item, list[Finding]]:
    """Writes the stack, and returns its item with boxes, and each cube's own nodule."""
    scan, moved = stack_cubes([read_scan(item["image"]) for item, _ in cubes])
    write_nifti(CONDITIONS[condition](scan), path)
    labels = {
        key: Nodules.join(move(item_nodules(item, key)) for move, (item, _) in zip(moved, cubes, strict=True))
        for key in ("box", "ignore")
    }
    boxes = {key: nodules.boxes().tolist() for key, nodules in labels.items()}
    item = {"image": str(path), "seriesuid": path.stem, "label": [0] * len(labels["box"]), **boxes}
    findings = [replace(finding, nodule=move(finding.nodule)) for move, (_, finding) in zip(moved, cubes, strict=True)]
    return item, findings


def write_lists(data: Path, case: Case, out: Path) -> None:
    reports = once(out / "reports.json", partial(data_with_reports, data, case, out / "scans"))
    once(out / "boxes.json", lambda: DataList(reports.training))
    once(out / "all-boxes.json", lambda: DataList([*reports.training, *(item["truth"] for item in reports.weak)]))
    once(out / "reported-boxes.json", lambda: DataList([*reports.training, *map(with_reported_boxes, reports.weak)]))


def with_reported_boxes(item: Item) -> Item:
    """All else in the scan counts as background, even the findings that LUNA16 ignores."""
    boxes = item["truth"]["reported"]
    return {"image": item["image"], "seriesuid": item["seriesuid"], "box": boxes, "label": [0] * len(boxes)}


def arm_settings(arm: str, case: Case, out: Path, recipe: Path) -> dict[str, Any]:
    """An arm without reports gets supervised patches in place of the weak ones, so all take the same steps."""
    if arm in EM_ARMS:
        return {"data_list_file_path": out / "reports.json", **EM_ARMS[arm]}
    counts = ConfigParser.load_config_file(recipe)
    patches = counts["weak_patches_per_epoch"] + (0 if case.from_shipped else counts["patches_per_epoch"])
    return {"data_list_file_path": out / BOXED_ARMS[arm], "patches_per_epoch": patches}


def note_picks(path: Path, config: ConfigParser) -> None:
    """At each epoch's last step, how much of the pseudo-labels' weight lies on true nodules."""

    def note() -> None:
        weak = config.get_parsed_content("data").weak
        picked = 0.0
        right = 0.0
        for number, scan in config.get_parsed_content("em#dataset").inferred.items():
            nodules = scan.labels.nodules
            picked += nodules.score.sum()
            right += nodules.score[item_nodules(weak[number]["truth"], "box").cover(nodules.center_lps_mm)].sum()
        path.write_text(json.dumps({"picked": picked, "right": right}))

    trainer = config.get_parsed_content("train#trainer")
    trainer.add_event_handler(Events.ITERATION_COMPLETED(every=trainer.state.epoch_length), note)


def weights_of(arm: str, seed: int, case: Case, out: Path, recipe: Path) -> Path | None:
    """Trains what is not trained yet. None stands for the shipped weights."""
    if arm == BASELINE and case.from_shipped:
        return None
    shared = {"seed": seed, "cache_dir": out / "cache"}
    if not case.from_shipped:
        first_stage = {**shared, **arm_settings(BASELINE, case, out, recipe), "epochs": FIRST_STAGE_EPOCHS}
        with FileLock(out / f"first-stage-{seed}.lock"):
            start = train(WEAK_EM_BUNDLE, out / "first-stage" / f"seed-{seed}", [recipe], first_stage)
        shared["initial_weights"] = start / "model_final.pt"
    folder = out / arm / f"seed-{seed}"
    settings = {**shared, **arm_settings(arm, case, out, recipe)}
    return train(WEAK_EM_BUNDLE, folder, [recipe], settings, partial(note_picks, folder / "picks.json")) / "model.pt"


def run(arm: str, seed: int, case: Case, data: Path, out: Path, recipe: Path) -> None:
    folder = out / arm / f"seed-{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / "lock", blocking=False):
            weights = weights_of(arm, seed, case, out, recipe)
            path = folder / "scores.json"
            if path.exists() and (weights is None or path.stat().st_mtime > weights.stat().st_mtime):
                return
            finder = NoduleFinder(WEAK_EM_BUNDLE, weights, measure=False)
            conditions = {case.condition, "as-scanned"}
            validation = ValidationSet.of_real_data(data)
            scores = {name: asdict(validation.search(finder, CONDITIONS[name]).scores) for name in conditions}
            path.write_text(json.dumps(scores))
    except Timeout:
        print(f"Another process is training {arm}, seed {seed}")


def summarise(out: Path, condition: str) -> str:
    runs = {
        arm: [Scores(**json.loads(path.read_text())[condition]) for path in sorted(out.glob(f"{arm}/*/scores.json"))]
        for arm in (*BOXED_ARMS, *EM_ARMS)
    }
    rows = []
    for arm in filter(runs.get, runs):
        picks = [json.loads(path.read_text()) for path in out.glob(f"{arm}/*/picks.json")]
        picked = sum(one["picked"] for one in picks)
        right = f"{sum(one['right'] for one in picks) / picked:.0%} of {picked:.0f}" if picked else ""
        rows.append([arm, len(runs[arm]), *cpm_cells(runs[arm], runs[BASELINE]), right])
    header = ["Arm", "Seeds", *CPM_COLUMNS, "Picks on a nodule"]
    return f"Measured {condition}:\n\n{markdown(header, rows)}"


def main() -> None:
    arms = [*BOXED_ARMS, *EM_ARMS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("data", type=Path, help="the folder of real data; see docs/development.md")
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--recipe", type=Path, help="the overlay with the schedule (default: one in recipes/)")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--arms", nargs="+", choices=arms, default=arms, metavar="ARM", help=", ".join(arms))
    options = parser.parse_args()
    case = CASES[options.case]
    out = options.out.resolve() / options.case
    default_recipe = RECIPES / ("experiment_hospital.json" if case.from_shipped else "experiment_deepem.json")
    recipe = (options.recipe or default_recipe).resolve()

    write_lists(options.data, case, out)
    for seed in range(options.seeds):
        for arm in options.arms:
            run(arm, seed, case, options.data, out, recipe)
    summary = "\n".join(summarise(out, name) for name in dict.fromkeys([case.condition, "as-scanned"]))
    (out / "results.md").write_text(summary)
    print(summary)


if __name__ == "__main__":
    main()
