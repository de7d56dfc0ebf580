"""Scoring a table of detections against labels."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..geometry import Nodules
from ..geometry.frames import lps_from_frame
from ..io import ScanSource
from ..metrics import Froc, match_marks
from ..tables.annotations import read_detections, read_scan_list
from ..tables.datalists import Item, item_nodules, item_truth
from ..tables.exams import ExamKey, ScanIndex
from ..tables.ids import report_unmatched
from ..tables.typos import refuse_typos
from .items import labelled_items
from .options import LabelOptions

logger = logging.getLogger(__name__)

MIRRORED_FRACTION = 0.2  # ours: of the nodules; far more than marks hit by chance


def froc_of_tables(
    detections: Path,
    annotations: Path,
    excluded: Path | None,
    scans: Path,
    options: LabelOptions | None = None,
    images: Sequence[ScanSource] = (),
    partial: bool = False,
) -> Froc:
    """Every listed scan that is labelled counts, with or without marks; the rows of all others are left out.

    ``images`` are needed only for labels that are given in pixels, and to size those that are points.
    Without ``partial``, an id that looks mistyped is refused.
    """
    listed = _with_images(read_scan_list(scans), images)
    marks = _marks_by_scan(detections, listed, scans, partial)
    items = labelled_items(listed, annotations, excluded, partial, options, subset=True)
    if not items:
        raise InputError(f"None of the scans in {scans} has labels in {annotations}")
    unmarked = sum(item["seriesuid"] not in marks for item in items)
    if unmarked:
        logger.info("%d of the %d scans have no marks; any nodules in them count as missed.", unmarked, len(items))
    if excluded is None and not any(item["ignore"] for item in items):
        logger.info("No excluded findings were given. On LUNA16 that lowers the score by about 0.1.")
    if not (options and options.frame):
        _require_one_frame(items, marks)
    return Froc([match_marks(marks.get(item["seriesuid"], Nodules.of()), *item_truth(item)) for item in items])


def _require_one_frame(items: list[Item], marks: Mapping[str, Nodules]) -> None:
    """Marks that hit the nodules only once x and y change sign are in another frame than the labels."""
    total = 0
    as_given = 0
    mirrored = 0
    for item in items:
        nodules = item_nodules(item, "box")
        centers = marks.get(item["seriesuid"], Nodules.of()).center_lps_mm
        total += len(nodules)
        as_given += int(nodules.contain(centers).any(axis=1).sum())
        mirrored += int(nodules.contain(lps_from_frame("RAS", centers)).any(axis=1).sum())
    if mirrored > 2 * as_given and mirrored >= MIRRORED_FRACTION * total:
        raise InputError(
            f"The marks hit {as_given} of {total} nodules, but {mirrored} if x and y change sign, so one side may be "
            "RAS. Pass --frame ras if the table of labels is, convert the detections to LPS if they are, "
            "or pass --frame lps if both are right"
        )


def _with_images(listed: list[ScanSource], images: Sequence[ScanSource]) -> list[ScanSource]:
    """The list still says which series were searched."""
    found = {image.seriesuid: image for image in images}
    return [replace(found.get(scan.seriesuid, scan), skipped=scan.skipped, stand_in=scan.stand_in) for scan in listed]


def _marks_by_scan(detections: Path, listed: list[ScanSource], scans: Path, partial: bool) -> dict[str, Nodules]:
    submitted = {ExamKey(name): marks for name, marks in read_detections(detections).items()}
    matched = ScanIndex([scan for scan in listed if not scan.skipped]).match(submitted)
    if submitted and not matched:
        raise InputError(f"No id in {detections} (such as {next(iter(submitted)).name!r}) is listed in {scans}")
    if not partial:
        refuse_typos(submitted, listed, "detections")
    unmatched = [key.name for key in submitted if key not in matched]
    report_unmatched(unmatched, len(submitted), "detections", partial=True)
    return {scan.seriesuid: submitted[key] for key, scan in matched.items()}
