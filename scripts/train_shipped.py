"""The recipe for the shipped weights: train a bundle from random weights, then score it on held-out scans.

It trains in two rounds, the second from the first's weights, with its own schedule and freshly mined proposals.
The last epoch's weights are taken, so the validation scans choose nothing. Run it again to resume.
"""

import argparse
import logging
from pathlib import Path

from bundle_runs import evaluate, train

from custom_components.bundle_files import bundle_names
from custom_components.errors import InputError
from custom_components.io import choose_series, find_scans
from custom_components.labels import labelled_items
from custom_components.tables.datalists import DataList, write_datalist

EXAMPLE = """example, with LUNA16:
  python scripts/train_shipped.py weak_em_nodule_detection --train LUNA16/subset[1-9] \\
      --validation LUNA16/subset0 --annotations annotations.csv --excluded annotations_excluded.csv --out runs/luna16

Other options, such as --epochs 2, go to the bundle's training."""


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
    parser.add_argument("--start", type=Path, help="weights to take for the first round's")
    parser.add_argument("--out", required=True, type=Path)
    options, overrides = parser.parse_known_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    splits = (choose_series(find_scans(scans)) for scans in (options.train, options.validation))
    data = DataList(*(labelled_items(scans, options.annotations, options.excluded, partial=True) for scans in splits))
    out = options.out.resolve()
    write_datalist(out / "datalist.json", data)

    first, second = (Path(__file__).resolve().with_name("recipes") / f"{options.bundle}{n}.json" for n in ("", ".2"))
    # With grafts, nearly all nodules are grafts: the scans' own few would otherwise be learnt by heart.
    grafting = {"graft_table": options.grafts, "own_nodule_share": 0.03} if options.grafts else {}
    given = options.bundle, out / "datalist.json", out
    start = options.start or train(*given, [first], overrides, **grafting) / "model_final.pt"
    run = train(*given, [first, second], overrides, initial_weights=start, **grafting)
    evaluate(options.bundle, out / "datalist.json", weights := run / "model_final.pt", run / "validation")
    print(f"To ship these weights, copy {weights} to bundles/{options.bundle}/models/model.pt")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(f"error: {error}") from error
