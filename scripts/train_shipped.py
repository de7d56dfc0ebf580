"""The recipe for the shipped weights: train a bundle from random weights, then score it on held-out scans.

The last epoch's weights are taken, so the validation scans choose nothing. Run it again to resume.
"""

import argparse
import logging
import subprocess
import sys
from pathlib import Path

from custom_components.bundle_files import bundle_folder, bundle_names
from custom_components.errors import InputError
from custom_components.io import find_scans
from custom_components.io.annotations import read_annotations, read_excluded
from custom_components.io.datalists import DataList, write_datalist
from custom_components.io.labelling import labelled_items

EXAMPLE = """example, with LUNA16:
  python scripts/train_shipped.py weak_em_nodule_detection --train LUNA16/subset[1-9] \\
      --validation LUNA16/subset0 --annotations annotations.csv --excluded annotations_excluded.csv --out runs/luna16

Other options, such as --epochs 2, go to the bundle's training."""


def run_bundle(configs: list[Path], *overrides: str | Path) -> None:
    files = repr([str(path) for path in configs])
    if status := subprocess.call([sys.executable, "-m", "monai.bundle", "run", "--config_file", files, *overrides]):
        raise SystemExit(status)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("bundle", choices=bundle_names())
    parser.add_argument("--train", required=True, nargs="+", type=Path, help="the scans to train on")
    parser.add_argument("--validation", required=True, nargs="+", type=Path, help="other patients' scans, to score")
    parser.add_argument("--annotations", required=True, type=Path)
    parser.add_argument("--excluded", type=Path)
    parser.add_argument("--grafts", type=Path, help="a table of nodules with masks; needed where scans are few")
    parser.add_argument("--out", required=True, type=Path)
    options, overrides = parser.parse_known_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    labels = read_annotations(options.annotations), read_excluded(options.excluded)
    data = DataList(*(labelled_items(find_scans(scans), *labels) for scans in (options.train, options.validation)))
    out = options.out.resolve()
    write_datalist(out / "datalist.json", data)

    configs, recipes = (
        bundle_folder(options.bundle) / "configs",
        Path(__file__).resolve().with_name("recipes"),
    )
    training = [configs / "train.json", recipes / f"{options.bundle}.json"]
    if options.grafts:
        # Nearly all nodules are then grafts: the scans' own few would otherwise be learnt by heart.
        overrides = ["--graft_table", str(options.grafts.resolve()), "--own_nodule_share", "0.03", *overrides]
    listed = ("--data_list_file_path", str(out / "datalist.json"))
    run_bundle(training, *listed, "--output_dir", out, *overrides)

    weights = max(out.glob("run-*/model_final.pt"), key=lambda path: path.stat().st_mtime)
    evaluation = [configs / "train.json", configs / "evaluate.json"]
    run_bundle(evaluation, *listed, "--weights", weights, "--output_dir", weights.with_name("validation"))
    print(f"To ship these weights, copy {weights} to bundles/{options.bundle}/models/model.pt")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(f"error: {error}") from error
