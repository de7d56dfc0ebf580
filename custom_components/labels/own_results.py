"""This package's results as labels. Markups, an SR, a SEG and a label map all describe one scan's findings."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

from ..errors import counted
from ..io.result_folders import holds_results, is_set_aside
from ..outputs.batch import PUBLISHED
from ..outputs.report import PICTURES_FOLDER
from ..tables.exams import ExamKey
from .formats.label_maps import CorrectedMask
from .formats.slicer_readings import OriginalMarkups
from .marks import Reading

logger = logging.getLogger(__name__)


def is_beside_results(path: Path, root: Path) -> bool:
    """Whether it is a table, a page or a picture of results within ``root``, or part of a run that they replaced."""
    folder = path.parent.parent if path.parent.name == PICTURES_FOLDER else path.parent
    is_published = path != root and path.relative_to(folder).parts[0] in PUBLISHED and holds_results(folder)
    return is_published or is_set_aside(path, root)


def described_once(linked: Mapping[Path, Reading], scan_of: Callable[[ExamKey | None], str]) -> dict[Path, Reading]:
    """Leaves out an unedited result where another file labels its scan, or it would undo what a person deleted."""
    of_scan = defaultdict[str, dict[Path, Reading]](dict)
    for path, reading in linked.items():
        if reading.is_of_nodules:
            of_scan[scan_of(reading.key)][path] = reading
    repeats = {path for readings in of_scan.values() for path in _repeats(readings)}
    if repeats:
        logger.info("Left out %s of results, whose scans have other labels.", counted(len(repeats), "unedited file"))
    return {path: reading for path, reading in linked.items() if path not in repeats}


def _repeats(readings: Mapping[Path, Reading]) -> list[Path]:
    """Of one scan's files. Unedited markups give way only to a corrected label map, since decisions may judge them."""
    first = min(reading.result_form or 0 for reading in readings.values())
    repeats = [path for path, reading in readings.items() if (reading.result_form or 0) > first]
    if any(isinstance(reading, CorrectedMask) for reading in readings.values()):
        repeats += [path for path, one in readings.items() if isinstance(one, OriginalMarkups) and one.by_model]
    return repeats
