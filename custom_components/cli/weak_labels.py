"""Extract weak labels (each nodule's lobe and slice) from radiology reports or a table."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .arguments import add_columns, add_scans

EXAMPLE = "nodules weak-labels ct-scans/ --reports reports/ --out weak.json"


def add_arguments(parser: ArgumentParser) -> None:
    add_scans(parser, "IMAGES")
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("--nlst", type=Path, metavar="CSV", help="NLST's table of CT abnormalities")
    source(
        "--table", type=Path, metavar="CSV", help="a table with id, lobe and slice; diameter_mm and type are optional"
    )
    source(
        "--reports", type=Path, metavar="PATH", help="a folder of reports named ID.txt, or a table of ids and reports"
    )
    add_columns(parser)
    add = parser.add_argument
    add(
        "--slice-order",
        choices=["instance", "from-top", "from-bottom"],
        default="instance",
        help="whether slice numbers are DICOM InstanceNumbers (default) or count from 1 at one end",
    )
    add(
        "--max-slice-mm",
        type=float,
        default=3.0,
        metavar="MM",
        help="drop scans with thicker slices (default: %(default)s)",
    )
    add("--min-diameter-mm", type=float, default=3.0, metavar="MM", help="drop smaller nodules (default: %(default)s)")
    add("--out", required=True, type=Path, metavar="LIST.json", help="the list to write; an earlier one is renamed")


def run(options: Namespace) -> None:
    from ..io import choose_series, find_scans
    from ..weak_labels.listing import write_weak_list
    from ..weak_labels.nlst import nlst_cases
    from ..weak_labels.placing import Rules
    from ..weak_labels.report_files import report_cases
    from ..weak_labels.slice_table import table_cases

    scans = choose_series(find_scans(options.inputs), options.series)
    if options.nlst:
        cases = nlst_cases(options.nlst, scans, options.columns)
    elif options.table:
        cases = table_cases(options.table, scans, options.columns)
    else:
        cases = report_cases(options.reports, scans, options.columns)
    write_weak_list(cases, Rules(options.slice_order, options.max_slice_mm, options.min_diameter_mm), options.out)
