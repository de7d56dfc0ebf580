"""Scoring a table of detections against LUNA16's tables."""

import logging
from pathlib import Path

from ..errors import InputError
from ..geometry import Nodules
from ..io.annotations import read_annotations, read_detections, read_excluded, read_scan_list
from ..io.ids import match_ids
from .froc import Froc
from .hits import match_marks

logger = logging.getLogger(__name__)


def froc_of_tables(detections: Path, annotations: Path, excluded: Path | None, scans: Path) -> Froc:
    """Every listed scan counts, with or without marks; the rows of all others are left out."""
    listed = read_scan_list(scans)
    ids = [scan.seriesuid for scan in listed]

    def of_listed_scans(table: dict[str, Nodules], what: str) -> dict[str, Nodules]:
        matched = match_ids(table, listed)
        if others := table.keys() - matched.keys():
            logger.info("Left out the %s of %d scans that are not listed, such as %s.", what, len(others), min(others))
        return {scan.seriesuid: table[name] for name, scan in matched.items()}

    marks = of_listed_scans(submitted := read_detections(detections), "detections")
    if submitted and not marks:
        raise InputError(
            f"No id in {detections} (such as {min(submitted)!r}) is listed in {scans} (such as {ids[0]!r})"
        )
    nodules = of_listed_scans(read_annotations(annotations), "annotations")
    ignored, none = of_listed_scans(read_excluded(excluded), "excluded findings"), Nodules.of()
    if unmarked := len(ids) - len(marks):
        logger.info("%d of the %d listed scans have no marks; any nodules in them count as missed.", unmarked, len(ids))
    if excluded is None:
        logger.info("No excluded findings were given. On LUNA16 that lowers the score by about 0.1.")
    return Froc([match_marks(marks.get(name, none), nodules.get(name, none), ignored.get(name, none)) for name in ids])
