"""Measure nodules that you have labelled. One point in each nodule is enough."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..bundle_files import DEFAULT_BUNDLE
from .arguments import add_device, add_labels, add_measurement_weights, add_partial, add_scans, label_settings

EXAMPLE = "nodules measure ct-scans/ --annotations points.csv --out measured"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_scans(parser, "INPUT")
    add("--out", required=True, type=Path, metavar="DIR", help="the output folder; earlier results move to earlier-N")
    add_labels(parser, required=True, excluded=False)
    add_partial(parser)
    add_measurement_weights(parser)
    add(
        "--bundle",
        default=DEFAULT_BUNDLE,
        metavar="NAME",
        help="the folder of a copy; both shipped bundles measure alike",
    )
    add("--overlay", metavar="FILE", help="a JSON file whose settings override measure.json")
    add_device(parser)


def run(options: Namespace) -> None:
    from .start_up import head_start

    settings = {
        name: vars(options)[name] for name in ("measurement_weights", "device", "series", "annotations", "partial")
    }
    settings |= label_settings(options)
    settings |= {"dataset_dir": options.inputs, "output_dir": options.out}
    with head_start(options.inputs) as handed_over:
        from ..bundle.launching import find_bundle, run_config

        run_config(find_bundle(options.bundle), ["measure.json"], [options.overlay], settings | handed_over)
