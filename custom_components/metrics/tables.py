"""Scoring a table of detections against LUNA16's tables."""

import logging
from pathlib import Path

from ..geometry import Nodules
from ..io.annotations import read_annotations, read_detections, read_excluded, read_scan_list
from ..io.labelling import require_some_match
from .froc import Froc
from .hits import match_marks

logger = logging.getLogger(__name__)


def froc_of_tables(detections: Path, annotations: Path, excluded: Path | None, scans: Path) -> Froc:
    """Every listed scan counts, with or without marks; the rows of all others are left out."""
    ids, marks, nodules = read_scan_list(scans), read_detections(detections), read_annotations(annotations)
    ignored, none = read_excluded(excluded), Nodules.of()
    require_some_match(ids, marks, "detections")
    if unmarked := sum(name not in marks for name in ids):
        logger.info(
            "%d of the %d listed scans have no marks; any nodules in them count as missed.",
            unmarked,
            len(ids),
        )
    if others := len(nodules.keys() - set(ids)):
        logger.info("Left out the annotations of %d scans that are not listed.", others)
    if excluded is None:
        logger.info("No excluded findings were given. On LUNA16 that lowers the score by about 0.1.")
    return Froc([match_marks(marks.get(name, none), nodules.get(name, none), ignored.get(name, none)) for name in ids])
