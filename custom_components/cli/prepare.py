"""Check labels against their scans, and write a data list for training."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .arguments import add_labels, add_partial, add_scans, label_settings

EXAMPLE = "nodules prepare ct-scans/ --annotations nodules.xlsx --out datalist.json"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_scans(parser, "IMAGES")
    add_labels(parser, required=True)
    add_partial(parser)
    add(
        "--validation-share",
        type=float,
        metavar="FRACTION",
        help="the fraction of patients to hold out for validation (default: 0.2, or LUNA16's first subset)",
    )
    add("--outlines", action="store_true", help="also save the nodules' masks, for `nodules train --measurement`")
    add(
        "--out", required=True, type=Path, metavar="LIST.json", help="the data list to write; an earlier one is renamed"
    )


def run(options: Namespace) -> None:
    from ..io import choose_series, find_scans
    from ..labels import LabelOptions
    from ..labels.preparing import prepare

    scans = choose_series(find_scans(options.inputs), options.series)
    prepare(
        scans,
        options.annotations,
        options.out,
        options.excluded,
        options.validation_share,
        options.partial,
        LabelOptions(**label_settings(options)),
        options.outlines,
    )
