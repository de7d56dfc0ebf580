"""Evaluate a model on a data list's validation scans, and write its detections and FROC curve."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .arguments import (
    add_bundle,
    add_device,
    add_measuring,
    add_precision,
    add_settings,
    add_threshold,
    add_weights,
    measuring_settings,
)

EXAMPLE = "nodules evaluate datalist.json --weights runs/run-001/model.pt --out scored"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data_list", type=Path, metavar="LIST.json", help="a data list from `nodules prepare`")
    add("--out", required=True, type=Path, metavar="DIR", help="the output folder; earlier results move to earlier-N")
    add_weights(parser)
    add_measuring(parser)
    add_threshold(parser)
    add_bundle(parser)
    add_device(parser)
    add_precision(parser)
    add_settings(parser)


def run(options: Namespace) -> None:
    from ..bundle.launching import find_bundle, run_config
    from ..bundle.typed_text import typed_settings

    settings = {
        "data_list_file_path": options.data_list,
        "output_dir": options.out,
        "weights": options.weights,
        "display_threshold": options.threshold,
        "device": options.device,
        "precision": options.precision,
        **measuring_settings(options),
    }
    root = find_bundle(options.bundle, options.weights)
    run_config(root, ["train.json", "evaluate.json"], options.overlays, settings | typed_settings(options.settings))
