"""Score detections by LUNA16's rules, and write froc.json and froc.png."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .arguments import add_labels, add_partial, label_settings

EXAMPLE = "nodules score results/detections.csv --annotations annotations.csv --scans results/scans.csv --out results"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "detections",
        type=Path,
        metavar="DETECTIONS",
        help="CSV: seriesuid, coordX, coordY, coordZ, probability",
    )
    add_labels(parser, required=True)
    add_partial(parser)
    add(
        "--scans",
        required=True,
        type=Path,
        metavar="CSV",
        help="the scans that count: scans.csv, or one id a line",
    )
    add(
        "--images",
        nargs="+",
        default=[],
        type=Path,
        metavar="PATH",
        help="the scans themselves, where the labels are in pixels or are points with no size",
    )
    add("--out", required=True, type=Path, metavar="DIR", help="where to write; earlier scores are set aside")


def run(options: Namespace) -> None:
    from ..io import find_scans
    from ..labels import LabelOptions
    from ..labels.score_tables import froc_of_tables
    from ..outputs.scores import describe_score, write_score

    froc = froc_of_tables(
        options.detections,
        options.annotations,
        options.excluded,
        options.scans,
        LabelOptions(**label_settings(options)),
        find_scans(options.images),
        options.partial,
    )
    print(describe_score(write_score(options.out, froc)))
    print(f"Wrote froc.json and froc.png in {options.out}")
