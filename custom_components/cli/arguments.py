"""Arguments that several commands share."""

from argparse import ArgumentParser
from pathlib import Path


def add_scans(parser: ArgumentParser, metavar: str) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar=metavar, help="a volume file, a DICOM folder, or a tree"
    )
    parser.add_argument(
        "--series",
        action="append",
        default=[],
        metavar="ID",
        help="a series' id or number (repeatable), or 'all'; by default each acquisition's thinnest axial one",
    )


def add_frame(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--frame", choices=["lps", "ras"], help="the frame of the label tables' coordinates (default: lps)"
    )


def add_labels(parser: ArgumentParser, required: bool) -> None:
    add = parser.add_argument
    add(
        "--annotations",
        required=required,
        type=Path,
        metavar="PATH",
        help="a CSV or xlsx table, or masks or markups",
    )
    add("--excluded", type=Path, metavar="CSV", help="findings that are neither nodules nor false positives")
    add_frame(parser)
    add("--partial", action="store_true", help="allow labels of scans that are not among the inputs")


def add_model(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--weights", type=Path, metavar="FILE", help="a training run's model.pt, in place of the shipped weights")
    add("--overlay", metavar="FILE", help="a config to lay over inference.json: the bundle's paper.json, or your own")
