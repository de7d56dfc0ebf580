"""Detect and measure nodules, and write a report, tables, masks, Slicer markups and DICOM."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .arguments import (
    add_bundle,
    add_device,
    add_labels,
    add_measuring,
    add_model,
    add_partial,
    add_precision,
    add_scans,
    add_threshold,
    label_settings,
    measuring_settings,
)

EXAMPLE = "nodules detect ct-scans/ scan.nii.gz --out results"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_scans(parser, "INPUT")
    add("--out", required=True, type=Path, metavar="DIR", help="the output folder; earlier results move to earlier-N")
    add_threshold(parser)
    add_bundle(parser)
    add_model(parser)
    add_measuring(parser)
    add_device(parser)
    add_precision(parser)
    add_labels(parser, required=False)
    add_partial(parser)


def run(options: Namespace) -> None:
    from .start_up import head_start

    names = "weights", "device", "precision", "series", "annotations", "excluded", "partial"
    settings = {name: vars(options)[name] for name in names}
    settings |= label_settings(options) | measuring_settings(options)
    settings |= {"dataset_dir": options.inputs, "output_dir": options.out, "display_threshold": options.threshold}
    with head_start(options.inputs) as handed_over:
        from ..bundle.launching import find_bundle, run_config

        root = find_bundle(options.bundle, options.weights)
        run_config(root, ["inference.json"], [options.overlay], settings | handed_over)
