"""Propose a box for each weak label, as a table and as Slicer markups for you to check."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..bundle_files import WEAK_EM_BUNDLE
from .arguments import add_device, add_model, add_precision

EXAMPLE = "nodules propose weak.json --out proposed"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("labels", type=Path, metavar="LIST.json", help="a list from `nodules weak-labels`")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="the output folder; earlier results move to earlier-N"
    )
    parser.add_argument("--bundle", default=WEAK_EM_BUNDLE, metavar="NAME", help="%(default)s, or the folder of a copy")
    add_model(parser)
    add_device(parser)
    add_precision(parser)


def run(options: Namespace) -> None:
    from ..bundle.launching import find_bundle, run_config

    settings = {
        "weak_list_file_path": options.labels,
        "output_dir": options.out,
        "weights": options.weights,
        "device": options.device,
        "precision": options.precision,
    }
    run_config(find_bundle(options.bundle), ["inference.json", "propose.json"], [options.overlay], settings)
