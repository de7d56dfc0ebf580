"""Find nodules in scans, and write detections.csv and scans.csv."""

import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..bundle_files import DEFAULT_BUNDLE, bundle_folder

EXAMPLE = "nodules detect scans/patient-1 scans/patient-2.nii.gz --out results"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="a volume file, a DICOM folder, or a tree of either",
    )
    add("--out", required=True, type=Path, metavar="DIR", help="where to write; earlier results are set aside")
    add("--bundle", default=DEFAULT_BUNDLE, metavar="NAME", help="the detector (default: %(default)s)")
    add(
        "--weights",
        type=Path,
        metavar="FILE",
        help="a training run's model.pt, in place of the shipped weights",
    )
    add(
        "--overlay",
        metavar="FILE",
        help="a config to lay over inference.json: the bundle's paper.json, or your own",
    )


def run(options: Namespace) -> None:
    configs = bundle_folder(options.bundle) / "configs"
    files = [configs / "inference.json"]
    if options.overlay:
        files.append(Path(options.overlay) if Path(options.overlay).exists() else configs / options.overlay)

    from monai.bundle import ConfigParser

    config = ConfigParser()
    with warnings.catch_warnings(action="ignore"):  # MONAI warns on every config that it can run code.
        config.read_config(files)
    # Paths go in as Path objects: MONAI would run a string that starts with "$" as code.
    config["dataset_dir"], config["output_dir"] = options.inputs, options.out
    if options.weights:
        config["weights"] = options.weights
    config.get_parsed_content("run")
