"""Cross-validation: train from random weights for each test fold, and pool the folds' detections.

For each test fold, the next fold selects the best epoch and the others are the training set. Run it again to resume.
"""

import argparse
import json
import logging
import statistics
from pathlib import Path

from bundle_runs import evaluate, overrides_in, train

from custom_components.bundle_files import bundle_folder, bundle_names
from custom_components.errors import InputError
from custom_components.geometry import Nodules
from custom_components.labels import fold_split, folds_of
from custom_components.metrics import Froc, match_item
from custom_components.outputs.results import DETECTION_COLUMNS
from custom_components.outputs.score_texts import describe_score
from custom_components.outputs.scores import write_score
from custom_components.tables import write_table
from custom_components.tables.annotations import read_detections
from custom_components.tables.datalists import (
    DataList,
    identities,
    item_id,
    read_datalist,
    write_datalist,
)

EXAMPLE = """example:
  python scripts/cross_validate.py luna16.json --bundle weak_em_nodule_detection --paper \\
      --weak nlst.json --outside tianchi.json --out runs/ten-fold

Other options, such as --epochs 50, are passed to each training."""


def parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=EXAMPLE, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    add("data_list", type=Path, help="from `nodules prepare`; its training and validation scans are all used")
    add("--bundle", required=True, choices=bundle_names())
    add("--paper", action="store_true", help="use the paper's sizes and schedule")
    add(
        "--folds",
        type=int,
        default=10,
        help="the number of folds, unless the scans are in LUNA16's subsets (default: 10)",
    )
    add("--weak", type=Path, help="a list of weak labels, for the weak-EM bundle")
    add(
        "--outside",
        type=Path,
        help="the data list of an external test set, on which each fold's model is also evaluated",
    )
    add("--out", required=True, type=Path, help="the output folder")
    options, overrides = parser.parse_known_args()
    if any(word.startswith(("--finetune", "--initial_weights")) for word in overrides):
        parser.error("each fold starts from random weights: trained ones may have seen its test scans")
    return options, overrides


def write_pooled(out: Path, detections: dict[str, Nodules]) -> None:
    """The tables that `nodules score` and `nodules compare` read."""
    rows = ([name, *center, *others] for name, found in detections.items() for center, *others in found.rows())
    write_table(out / "detections.csv", DETECTION_COLUMNS, rows)
    write_table(out / "scans.csv", ["seriesuid"], ([name] for name in detections))


def main() -> None:
    options, overrides = parse()
    out = options.out.resolve()
    data = read_datalist(options.data_list)
    items = data.training + data.validation
    folds = folds_of(items, options.folds)
    weak = read_datalist(options.weak).weak if options.weak else data.weak
    overlays = [bundle_folder(options.bundle) / "configs/paper.json"] if options.paper else []
    if options.outside:
        outside = read_datalist(options.outside)
        DataList(items, outside.training + outside.validation, weak)  # Refuses a patient who is in both.
        write_datalist(out / "outside.json", DataList(validation=outside.training + outside.validation))

    pooled = []
    detections: dict[str, Nodules] = {}
    outside_cpm = {}
    for fold, test in folds.items():
        print(f"Fold {fold}: {len(test)} test scans", flush=True)
        folder = out / f"fold-{fold}"
        split = fold_split(folds, fold)
        DataList(split.training + split.validation, test)  # Refuses a patient who is in two folds.
        held_out = {key for item in test + split.validation for key in identities(item)}
        unrelated = [item for item in weak if held_out.isdisjoint(identities(item))]
        write_datalist(folder / "train.json", DataList(split.training, split.validation, unrelated))
        write_datalist(folder / "test.json", DataList(validation=test))
        settings: dict[str, object] = {"cache_dir": out / "cache", "held_out_list_file_path": folder / "test.json"}
        settings["data_list_file_path"] = folder / "train.json"
        settings["search_for_masses"] = False  # That detector has seen some of LUNA16's scans.
        run = train(options.bundle, folder, overlays, settings | overrides_in(overrides))

        tested = evaluate(options.bundle, folder / "test.json", run / "model.pt", run / "test")
        marks = read_detections(tested / "detections.csv")
        for item in test:
            detections[item_id(item)] = marks.get(item_id(item), Nodules.of())
            pooled.append(match_item(detections[item_id(item)], item))
        if options.outside:
            scored = evaluate(options.bundle, out / "outside.json", run / "model.pt", run / "outside")
            outside_cpm[fold] = json.loads((scored / "froc.json").read_text())["cpm"]

    write_pooled(out, detections)
    print(f"Pooled over {len(folds)} folds:\n{describe_score(write_score(out, Froc(pooled)))}")
    if outside_cpm and None not in outside_cpm.values():
        summary = {"cpm_by_fold": outside_cpm, "mean_cpm": statistics.mean(outside_cpm.values())}
        (out / "outside_cpm.json").write_text(json.dumps(summary, indent=2) + "\n")
        print(f"Outside set: mean CPM {summary['mean_cpm']:.3f} over the folds' models")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    logging.getLogger("ignite").setLevel(logging.CRITICAL)  # It would repeat each epoch's line and each error.
    try:
        main()
    except InputError as error:
        raise SystemExit(f"error: {error}") from error
