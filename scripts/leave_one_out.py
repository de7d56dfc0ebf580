"""The yardstick's other source of false positives: each `train` scan, by a model that was trained without it.

That takes six trainings, so it measures the way of training, by default with a small network, not the shipped weights.
"""

import argparse
from dataclasses import asdict
from functools import partial
from pathlib import Path

from experiments import RECIPES, Record, Study, once
from grafted_scans import TABLE, real_items, validation_rows
from monai.bundle import ConfigParser
from scoring import Scores, markdown, resampled, with_interval
from yardstick import false_positives, found_in_boxes

from custom_components.bundle_files import WEAK_EM_BUNDLE, bundle_names
from custom_components.geometry import Nodules
from custom_components.io import Scan
from custom_components.tables.datalists import DataList, Item


def note(data: Path, scans: dict[str, list[Item]], config: ConfigParser, last: bool) -> Record:
    if not last:
        return {}
    detector, rows = config.get_parsed_content("detector"), validation_rows(data)

    def find(scan: Scan) -> Nodules:
        return detector.detect(scan, detector.find_lungs(scan))

    nodules = [score for score, *_ in found_in_boxes(find, data, rows)[0]]
    origins = [row["patient"] for row in rows], [row["part"] for row in rows]
    return {name: asdict(Scores(nodules, *origins, false_positives(find, items)[0])) for name, items in scans.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data; see docs/development.md")
    parser.add_argument("--bundle", choices=bundle_names(), default=WEAK_EM_BUNDLE)
    parser.add_argument("--recipe", type=Path, default=RECIPES / "experiment_deepem.json")
    parser.add_argument("--epochs", type=int, default=2, help="of each fold (default: %(default)s)")
    parser.add_argument("--out", required=True, type=Path)
    options = parser.parse_args()
    study = Study(options.bundle, options.recipe.resolve(), options.out.resolve(), [])
    hosts, validation, folds = real_items(options.data, "train"), real_items(options.data, "validation"), []
    for number, host in enumerate(hosts):
        others = [other for other in hosts if other is not host]
        once(training := study.out / f"without-{number}.json", partial(DataList, others))
        once(held_out := study.out / f"only-{number}.json", partial(DataList, [host]))
        grafting = {"graft_table": options.data / TABLE, "own_nodule_share": 0.03, "held_out_list_file_path": held_out}
        scans = {
            "left out": [host],
            "trained on": [hosts[number - 1]],
            "validation": [validation[number % len(validation)]],
        }
        stage = "train" if options.bundle == WEAK_EM_BUNDLE else "reduce"
        settings = {"data_list_file_path": training, "epochs": options.epochs, **grafting}
        study.run(f"fold {number}", 0, settings, partial(note, options.data, scans), stage)
        folds += [epochs[-1] for epochs in study.records(f"fold {number}", 1)]

    rows, parts = [], ["tuning", "reported"]
    for name in scans:
        pooled = Scores(**{key: [one for fold in folds for one in fold[name][key]] for key in folds[0][name]})
        rows.append([name, len(folds), with_interval(pooled.cpm(parts), resampled([pooled], parts))])
    print(markdown(["False positives from scans", "Folds", "CPM of the boxed nodules"], rows))


if __name__ == "__main__":
    main()
