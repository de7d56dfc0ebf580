"""Turn scans and a table of nodules into a data list for training."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .score import add_label_arguments

EXAMPLE = "nodules prepare scans --annotations annotations.csv --out datalist.json"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "images",
        nargs="+",
        type=Path,
        metavar="IMAGES",
        help="a volume file, a DICOM folder, or a tree of either",
    )
    add_label_arguments(parser)
    add(
        "--validation-share",
        type=float,
        default=0.2,
        metavar="S",
        help="patients to hold out (default: %(default)s)",
    )
    add(
        "--out",
        required=True,
        type=Path,
        metavar="LIST.json",
        help="where to write; an earlier list is set aside",
    )


def run(options: Namespace) -> None:
    from ..io import find_scans
    from ..io.annotations import read_annotations, read_excluded
    from ..io.datalists import write_datalist
    from ..io.files import set_aside
    from ..io.labelling import labelled_items, split_by_patient

    nodules, excluded = read_annotations(options.annotations), read_excluded(options.excluded)
    data = split_by_patient(labelled_items(find_scans(options.images), nodules, excluded), options.validation_share)
    if options.out.is_file():
        set_aside(options.out.parent, [options.out.name])
    write_datalist(options.out, data)
    print(f"Wrote {options.out}: {len(data.training)} training and {len(data.validation)} validation scans")
