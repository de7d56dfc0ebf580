"""Find nodules in scans, and write tables, a report, Slicer markups and DICOM SR."""

import multiprocessing
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

from ..bundle_files import DEFAULT_BUNDLE, bundle_names
from .arguments import add_labels, add_model, add_partial, add_scans, label_settings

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
    add_partial(parser)


def run(options: Namespace) -> None:
    from ..api import resolve
    from ..io import find_scans

    same = {name: vars(options)[name] for name in ("weights", "series", "annotations", "excluded", "partial")}
    same |= label_settings(options)
    renamed = {"dataset_dir": options.inputs, "output_dir": options.out, "display_threshold": options.threshold}
    with ExitStack() as stack:
        # Importing MONAI takes seconds of one core, in which another can read the headers.
        if "monai" not in sys.modules and "WORLD_SIZE" not in os.environ:
            pool = stack.enter_context(multiprocessing.Pool(1, signal.signal, (signal.SIGINT, signal.SIG_IGN)))
            renamed["dataset#data#found"] = pool.apply_async(find_scans, [options.inputs]).get
        resolve(options.bundle, "run", [options.overlay], **same, **renamed)
