"""Find nodules in scans, and write tables, a report, Slicer markups and DICOM SR."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..bundle_files import DEFAULT_BUNDLE, bundle_names
from .arguments import add_labels, add_model, add_scans

EXAMPLE = "nodules detect export/ scan.nii.gz --out results"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_scans(parser, "INPUT")
    add("--out", required=True, type=Path, metavar="DIR", help="where to write; earlier results are set aside")
    add(
        "--bundle", default=DEFAULT_BUNDLE, metavar="NAME", help=f"{' or '.join(bundle_names())} (default: %(default)s)"
    )
    add(
        "--threshold", type=float, metavar="SCORE", help="for the terminal, the report, markups and SR; tables hold all"
    )
    add_model(parser)
    add_labels(parser, required=False)


def run(options: Namespace) -> None:
    from ..api import resolve

    same = {name: vars(options)[name] for name in ("weights", "series", "annotations", "excluded", "frame", "partial")}
    renamed = {"dataset_dir": options.inputs, "output_dir": options.out, "display_threshold": options.threshold}
    resolve(options.bundle, "run", [options.overlay], **same, **renamed)
