"""The recipe for the shipped weights: train a bundle's network, or the one for masses, from random weights.

Each overlay in scripts/recipes/NAME is one round, which starts from the settings and the last weights of the round
before. No validation scan is read, so none chooses a checkpoint. Run it again to resume.
"""

import argparse
import logging
from pathlib import Path

from bundle_runs import train
from real_data import cancer_items, cube_items, mass_items, scan_items

from custom_components.bundle_files import WEAK_EM_BUNDLE, bundle_names
from custom_components.errors import InputError
from custom_components.tables.datalists import DataList, read_datalist, write_datalist

RECIPES = Path(__file__).resolve().with_name("recipes")
MASSES = "masses"
EXAMPLE = """example:
  python scripts/train_shipped.py weak_em_nodule_detection DATA --out runs/shipped

Other options, such as --epochs 2, go to each round's training."""


def training_list(name: str, data: Path, out: Path) -> DataList:
    if data.is_file():
        return DataList(read_datalist(data).training)
    if name == MASSES:
        return DataList(mass_items(data, out / "chests"))
    return DataList([*scan_items(data, "train"), *cancer_items(data), *cube_items(data)])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("name", choices=[*bundle_names(), MASSES])
    parser.add_argument("data", type=Path, help="the folder of real data (docs/development.md), or a data list")
    parser.add_argument("--out", required=True, type=Path)
    options, overrides = parser.parse_known_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    out = options.out.resolve()
    write_datalist(out / "datalist.json", training_list(options.name, options.data, out))
    bundle = WEAK_EM_BUNDLE if options.name == MASSES else options.name
    settings: dict[str, Path] = {}
    if options.data.is_dir() and options.name != MASSES:
        settings["graft_table"] = options.data / "nodules/nodules.csv"
    overlays = sorted((RECIPES / options.name).glob("round-*.json"))
    for count in range(1, len(overlays) + 1):
        run = train(bundle, out / "datalist.json", out, overlays[:count], overrides, **settings)
        settings["initial_weights"] = run / "model_final.pt"
    target = "each bundle's models/masses.pt" if options.name == MASSES else f"bundles/{bundle}/models/model.pt"
    print(f"To ship these weights, copy {settings['initial_weights']} to {target}")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(f"error: {error}") from error
