"""Scoring a table of detections against LUNA16's tables."""

import logging
from pathlib import Path

from ..errors import InputError
from ..geometry import Nodules
from ..tables.annotations import read_annotations, read_detections, read_excluded, read_scan_list
from ..tables.ids import by_used_scan, match_ids
from .froc import Froc
from .hits import match_marks

logger = logging.getLogger(__name__)


def froc_of_tables(detections: Path, annotations: Path, excluded: Path | None, scans: Path, ras: bool = False) -> Froc:
    """Every listed scan counts, with or without marks; the rows of all others are left out.

    With ``ras`` the labels, but not the detections, are in RAS.
    """
    listed, none = read_scan_list(scans), Nodules.of()
    used = [scan for scan in listed if not scan.skipped]
    submitted, labelled = read_detections(detections), read_annotations(annotations)
    marks = by_used_scan(submitted, used)
    if submitted and not marks:
        raise InputError(f"No id in {detections} (such as {min(submitted)!r}) is listed in {scans}")
    for table, what in ((submitted, "marks"), (labelled, "labelled nodules")):
        if others := sorted(table.keys() - match_ids(table, listed).keys()):
            count = sum(len(table[name]) for name in others)
            logger.warning(
                "NOT COUNTED: %d %s, whose %d ids are not listed: %s", count, what, len(others), _some(others)
            )
    if unmarked := len(used) - len(marks):
        logger.info(
            "%d of the %d listed scans have no marks; any nodules in them count as missed.", unmarked, len(used)
        )
    if excluded is None:
        logger.info("No excluded findings were given. On LUNA16 that lowers the score by about 0.1.")
    tables = marks, by_used_scan(labelled, listed, ras), by_used_scan(read_excluded(excluded), listed, ras)
    return Froc([match_marks(*(table.get(scan.seriesuid, none) for table in tables)) for scan in used])


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + ", ..." * (len(names) > 3)
