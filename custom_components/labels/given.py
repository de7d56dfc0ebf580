"""The nodules that a user gives to be measured, from any source of labels."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import counted
from ..geometry import Nodules
from ..io import ScanSource
from ..io.naming import UNNAMED
from ..measurement import NoduleType
from ..tables.exams import ExamKey, ScanIndex
from ..tables.ids import is_uid
from .additions import with_additions
from .consensus import agreed_type, as_balls, consensus, require_readers
from .linking import by_searched_scan, keys_of, marks_in, read_labels, unmatched_keys
from .marks import Mark, Reading
from .options import LabelOptions
from .points import with_sizes

logger = logging.getLogger(__name__)

NOT_LABELLED = "the labels give no nodule for it"


@dataclass(frozen=True)
class GivenNodules:
    """One scan's nodules, in the order of the labels."""

    nodules: Nodules  # a point's diameter is NaN
    types: list[NoduleType | None]  # where a reader has set one
    corrected: list[bool]  # where a reader has typed the diameter in
    rows: list[int]  # each one's place among all the given nodules
    complete: bool  # whether the scan has no others

    def identity(self) -> list[object]:
        """What must stay the same for an interrupted batch to keep this scan's result."""
        return [self.nodules.as_table().tolist(), self.types, self.corrected, self.rows, self.complete]


def given_nodules(
    sources: Sequence[ScanSource], annotations: Path, partial: bool = False, options: LabelOptions | None = None
) -> list[tuple[ScanSource, GivenNodules | None]]:
    """The labelled scans in the order of the labels, and then all that is not measured, with the reason.

    An id that fits no scan stands for a scan that failed. With ``partial``, or as a UID, it stands for a skipped one.
    """
    options = replace(options or LabelOptions(), sizes_optional=True)
    readings, scans, _ = read_labels(sources, annotations, options)
    require_readers(marks_in(readings), options.min_readers)
    index = ScanIndex(scans)
    missing = unmatched_keys(readings, index, scans, annotations, partial)
    of_scan = by_searched_scan(readings, index)
    searched = {scan.seriesuid: scan for scan in scans if not scan.skipped}

    labelled = list[tuple[ScanSource, GivenNodules | None]]()
    count = 0
    ignored = 0
    for name, own in of_scan.items():
        own = with_additions(own, options.min_readers)
        marks, left_out = _to_measure(marks_in(own), options.min_readers)
        rows = [count + place if mark.row is None else mark.row for place, mark in enumerate(marks)]
        complete = not options.incomplete and all(reading.complete for reading in own)
        types = [mark.type for mark in marks]
        corrected = [mark.is_corrected for mark in marks]
        labelled.append((searched[name], GivenNodules(as_balls(marks), types, corrected, rows, complete)))
        count += len(marks)
        ignored += left_out
    logger.info("%s %s.", counted(len(labelled), "scan holds", "scans hold"), counted(count, "given nodule"))
    if ignored:
        logger.info(
            "%d tiny regions, non-nodules, undecided candidates and findings of too few readers are ignored.", ignored
        )
    unlabelled = [_unlabelled(scan) for scan in scans if scan.skipped or scan.seriesuid not in of_scan]
    if unlabelled:
        others = counted(len(unlabelled), "other scan or series is", "other scans or series are")
        logger.info("%s not measured; scans.csv says why.", others)
    if missing:
        message = "NOT MEASURED: %d of the %d ids in the annotations match no scan, such as %s; see scans.csv."
        logger.warning(message, len(missing), len(keys_of(readings)), missing[0])
    absent = [_absent(key, readings, annotations, partial) for key in missing]
    return labelled + [(source, None) for source in (*unlabelled, *absent)]


def _to_measure(marks: Sequence[Mark], min_readers: int) -> tuple[list[Mark], int]:
    """The nodules, and how many other findings there are. A table's rows stay as they are, unless readers vote."""
    if min_readers == 1 and all(mark.row is not None for mark in marks):
        nodules = [mark for mark in marks if not mark.ignored]
        others = len(marks) - len(nodules)
    else:
        agreed = consensus(with_sizes(marks, None), min_readers)
        nodules = list(map(_merged, agreed.marks))
        others = len(agreed.ignore)
    return sorted(nodules, key=lambda mark: mark.row or 0), others


def _merged(marks: Sequence[Mark]) -> Mark:
    """Several readers' marks of one nodule. It stays a point unless one of them gives a size."""
    corrected = [mark for mark in marks if mark.is_corrected]
    sizes_mm = [mark.diameter_mm for mark in corrected or marks if not mark.is_point]
    return Mark(
        as_balls(marks).center_lps_mm.mean(axis=0),
        float(np.mean(sizes_mm)) if sizes_mm else math.nan,
        is_corrected=bool(corrected),
        row=min((mark.row for mark in marks if mark.row is not None), default=None),
        type=agreed_type(marks),
    )


def _unlabelled(scan: ScanSource) -> ScanSource:
    """What could not even be named may be a scan that the labels mean, so it still counts as failed."""
    if scan.skipped or scan.seriesuid.startswith(UNNAMED):
        return scan
    return replace(scan, skipped=NOT_LABELLED, fault="")


def _absent(key: ExamKey, readings: Sequence[Reading], annotations: Path, partial: bool) -> ScanSource:
    count = sum(not mark.ignored for reading in readings if reading.key == key for mark in reading.marks)
    nodules = counted(count, "nodule is", "nodules are") if count else "given nodules are"
    cause = f"no scan among the inputs has this id, so its {nodules} not measured"
    if partial or is_uid(str(key)):
        return ScanSource(str(key), annotations, skipped=cause)
    return ScanSource(str(key), annotations, fault=f"{cause}; correct the id, or pass --partial")
