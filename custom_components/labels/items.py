"""Scans and their labels, joined into a data list's items."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..geometry import Nodules
from ..io import ScanSource
from ..tables import TABLE_SUFFIXES
from ..tables.annotations import read_excluded
from ..tables.datalists import Item, labelled_item
from ..tables.ids import by_used_scan, match_ids, report_unmatched
from .files import read_label_files
from .tables import read_label_table

logger = logging.getLogger(__name__)


def labelled_items(
    sources: Sequence[ScanSource],
    annotations: Path,
    excluded: Path | None = None,
    partial: bool = False,
    ras: bool = False,
) -> list[Item]:
    """An item for each labelled scan, from a table, or from masks or markups in a file or a folder.

    A scan with no row in a table is free of nodules. One with no mask or markups file is unlabelled,
    and is left out. With ``ras`` a table's coordinates are RAS.
    """
    if not annotations.exists():
        raise InputError(f"Cannot open {annotations}: there is no such file or folder")
    scans, patients = list(sources), dict[str, str]()
    if is_table := annotations.suffix.lower() in TABLE_SUFFIXES:
        labels, patients = read_label_table(annotations, scans)
    else:
        labels = read_label_files(annotations, scans)
    matched = match_ids(labels, scans)
    if labels and not matched and not partial:
        example = next((scan.seriesuid for scan in scans if not scan.skipped), None)
        raise InputError(f"No id in {annotations} (such as {min(labels)!r}) matches a scan (such as {example!r})")
    report_unmatched(labels, matched, "annotations", partial)
    nodules, ignore = by_used_scan(labels, scans, ras and is_table), by_used_scan(read_excluded(excluded), scans, ras)
    patient_of = {scan.seriesuid: patients.get(name) for name, scan in matched.items()}

    items = []
    for scan in scans:
        if not scan.skipped and (is_table or scan.seriesuid in nodules):
            item = labelled_item(scan, *(found.get(scan.seriesuid, Nodules.of()) for found in (nodules, ignore)))
            if patient := patient_of.get(scan.seriesuid):
                item.setdefault("patient", patient)
            if subset := re.findall(r"(?i)[/\\]subset(\d)(?=[/\\])", str(scan.path)):
                item["fold"] = int(subset[-1])
            items.append(item)
    empty = sum(not item["box"] for item in items)
    logger.info("%d scans hold %d labelled nodules.", len(items), sum(len(item["box"]) for item in items))
    logger.info("%d scans have no labelled nodule, and are treated as nodule-free.", empty)
    if unlabelled := sum(not scan.skipped for scan in scans) - len(items):
        logger.info("%d scans have no mask or markups file, and are left out as unlabelled.", unlabelled)
    if 0 < (unknown := sum("patient" not in item for item in items)) < len(items):
        logger.warning(
            "%d scans have no patient, so each counts as its own. A row of id and patient names one.", unknown
        )
    return items
