"""Arguments that several commands share."""

from argparse import ArgumentParser, Namespace, _ActionsContainer
from pathlib import Path
from typing import Any

from ..bundle_files import DEFAULT_BUNDLE, bundle_names


def add_scans(parser: ArgumentParser, metavar: str) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar=metavar,
        help="a NIfTI, MetaImage or NRRD file, a DICOM folder or DICOMDIR, a zip file, or a folder tree of these",
    )
    parser.add_argument(
        "--series",
        action="append",
        default=[],
        metavar="ID",
        help="use this series UID or number (repeatable), or 'all' (default: each acquisition's best axial series)",
    )


def add_columns(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        dest="columns",
        metavar="COLUMN=NAME",
        help="read your column NAME as COLUMN, as in diameter_mm=Size; with no NAME, do not read it (repeatable)",
    )


def add_labels(parser: ArgumentParser, required: bool, excluded: bool = True) -> None:
    add = parser.add_argument
    add(
        "--annotations",
        required=required,
        type=Path,
        metavar="PATH",
        help="a CSV or xlsx table, or a file or folder of masks, Slicer files, SEG, RTSTRUCT, LIDC XML or decisions",
    )
    if excluded:
        add(
            "--excluded", type=Path, metavar="CSV", help="a table of findings that are neither true nor false positives"
        )
    add("--frame", choices=["lps", "ras"], help="the coordinate system of the label tables (default: lps)")
    add_columns(parser)
    add(
        "--select",
        action="append",
        default=[],
        metavar="NAME",
        help="treat this segment, structure, mask value or class as a nodule; * is a wildcard (repeatable)",
    )
    add(
        "--min-readers",
        type=int,
        default=1,
        metavar="N",
        help="ignore findings that fewer than N readers marked (default: 1; LUNA16 uses 3)",
    )
    add("--incomplete", action="store_true", help="the scans may have unlabelled nodules, so count no false positives")
    add("--reviewed", action="store_true", help="accept labels that a model made, because a person has checked them")


def add_partial(parser: ArgumentParser) -> None:
    parser.add_argument("--partial", action="store_true", help="allow labels of scans that are not among the inputs")


def label_settings(options: Namespace) -> dict[str, Any]:
    """What ``add_labels`` asks about how to read the labels, under the names that ``LabelOptions`` and configs use."""
    return {
        name: vars(options)[name] for name in ("frame", "columns", "select", "min_readers", "incomplete", "reviewed")
    }


def add_bundle(parser: ArgumentParser) -> None:
    names = " or ".join(bundle_names())
    default = f"the bundle of --weights, otherwise {DEFAULT_BUNDLE}"
    parser.add_argument("--bundle", metavar="NAME", help=f"{names}, or the folder of a copy (default: {default})")


def add_weights(parser: ArgumentParser) -> None:
    meaning = "use a training run's model.pt, with its own settings, instead of the shipped weights"
    parser.add_argument("--weights", type=Path, metavar="FILE", help=meaning)


def add_model(parser: ArgumentParser) -> None:
    add_weights(parser)
    parser.add_argument("--overlay", metavar="FILE", help="a JSON file whose settings override inference.json")


def add_measurement_weights(parser: _ActionsContainer) -> None:
    meaning = "measure with weights from `nodules train --measurement` instead of the shipped ones"
    parser.add_argument("--measurement-weights", type=Path, metavar="FILE", help=meaning)


def add_measuring(parser: ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    meaning = "only detect, without outlines and measurements; the scores do not change"
    choice.add_argument("--no-measure", action="store_false", default=None, dest="measure", help=meaning)
    add_measurement_weights(choice)


def measuring_settings(options: Namespace) -> dict[str, Any]:
    return {name: vars(options)[name] for name in ("measure", "measurement_weights")}


def add_threshold(parser: ArgumentParser) -> None:
    meaning = "show and measure candidates from this score up; the tables list all (default: set by the weights)"
    parser.add_argument("--threshold", type=float, metavar="SCORE", help=meaning)


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", metavar="NAME", help="cpu, cuda or cuda:N (default: a GPU if there is one)")


def add_precision(parser: ArgumentParser) -> None:
    meaning = "auto runs the network in int8 on a CPU and float16 on a GPU; float32 is slower and exact (default: auto)"
    parser.add_argument("--precision", choices=("auto", "float32"), help=meaning)


def add_settings(parser: ArgumentParser) -> None:
    add = parser.add_argument
    overlay = "a JSON file whose settings override train.json, such as the bundle's paper.json (repeatable)"
    add("--overlay", action="append", default=[], dest="overlays", metavar="FILE", help=overlay)
    setting = "change an entry of train.json, as in batch_size=4 or loss#box_weight=0.5; values are JSON (repeatable)"
    add("--set", action="append", default=[], dest="settings", metavar="NAME=VALUE", help=setting)
