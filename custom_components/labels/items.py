"""Scans and their labels, joined into a data list's items: the one reader behind every command."""

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..errors import counted
from ..geometry import Nodules
from ..io import ScanSource
from ..io.naming import UNNAMED
from ..tables import TABLE_SUFFIXES
from ..tables.datalists import Item, item_is_complete, item_nodules, labelled_item
from ..tables.exams import ScanIndex
from ..tables.ids import report_unmatched
from ..tables.typos import refuse_typos
from ..tables.values import MISSING
from .additions import with_additions
from .consensus import Consensus, as_balls, consensus, require_readers
from .formats.label_tables import read_excluded_table
from .linking import by_searched_scan, keys_of, marks_in, read_labels, unmatched_keys
from .marks import Mark, Reading
from .options import LabelOptions
from .outline_files import write_outlines
from .points import with_sizes

logger = logging.getLogger(__name__)


def labelled_items(
    sources: Sequence[ScanSource],
    annotations: Path,
    excluded: Path | None = None,
    partial: bool = False,
    options: LabelOptions | None = None,
    subset: bool = False,
    outline_folder: Path | None = None,
) -> list[Item]:
    """An item for each labelled scan, from a table, a label file or a folder of label files.

    A scan with no row in a complete table is free of nodules. Any other scan with no label is left out.
    With ``partial`` the labels may be of scans that are not among the ``sources``. Where those are a ``subset``
    they may be too, but an id that looks mistyped is still refused. Drawn nodules are saved in ``outline_folder``.
    """
    options = options or LabelOptions()
    readings, scans, lists_every_scan = read_labels(sources, annotations, options)
    index = ScanIndex(scans)
    missing = unmatched_keys(readings, index, scans, annotations, partial or subset)
    report_unmatched(list(map(str, missing)), len(keys_of(readings)), "annotations", partial or subset)
    of_scan = by_searched_scan(readings, index)
    of_scan = {name: with_additions(own, options.min_readers) for name, own in of_scan.items()}
    findings = read_excluded_table(excluded, options, index) if excluded else []
    unmatched = [str(key) for key in keys_of(findings) if not index.candidates(key)]
    if not partial:
        refuse_typos(keys_of(readings), scans, "annotations")
        refuse_typos(keys_of(findings), scans, "excluded findings")
    # Where every annotation finds its scan, nothing says that any scan was left out.
    left_out = subset and not all(map(index.candidates, keys_of(readings)))
    report_unmatched(unmatched, len(findings), "excluded findings", partial or left_out)
    ignored = by_searched_scan(findings, index)

    items = []
    results = []
    scans = [scan for scan in scans if not scan.seriesuid.startswith(UNNAMED)]
    for scan in scans:
        if not scan.skipped and (scan.seriesuid in of_scan or (lists_every_scan and not options.incomplete)):
            own = of_scan.get(scan.seriesuid, [])
            marks = with_sizes(marks_in(own), scan if scan.path.suffix.lower() not in TABLE_SUFFIXES else None)
            results.append(consensus(marks, options.min_readers))
            ignore = Nodules.join([results[-1].ignore, as_balls(marks_in(ignored.get(scan.seriesuid, [])))])
            complete = not options.incomplete and all(reading.complete for reading in own)
            item = labelled_item(scan, results[-1].nodules, ignore, complete)
            if outline_folder:
                item |= write_outlines(outline_folder, results[-1])
            items.append(item | _negatives(own, item) | _grouping(scan, own))
    _report_marks([mark for own in of_scan.values() for mark in marks_in(own)], results, options)
    _report_items(items, sum(not scan.skipped for scan in scans))
    return items


def _negatives(readings: Sequence[Reading], item: Item) -> Item:
    """The rejected findings, each once, but for those that lie in a nodule or an ignored finding."""
    rejected = as_balls([mark for reading in readings for mark in reading.rejected])
    if not rejected:
        return {}
    disputed = Nodules.join([item_nodules(item, "box"), item_nodules(item, "ignore")]).cover(rejected.center_lps_mm)
    if disputed.any():
        message = "%s of %s cannot be used as background, because a nodule or an ignored finding lies there."
        logger.warning(message, counted(disputed.sum(), "rejected finding"), item["seriesuid"])
    boxes = rejected[~disputed].boxes().tolist()
    return {"negative": list(map(list, dict.fromkeys(map(tuple, boxes))))} if boxes else {}


def _grouping(scan: ScanSource, readings: list[Reading]) -> Item:
    """The patient that a table gives a scan that names none, and LUNA16's fold."""
    grouping: Item = {}
    patients = [key.patient for key in keys_of(readings) if key.patient.lower() not in MISSING]
    if patients and not scan.facts.patient:
        grouping["patient"] = patients[0]
    subset = re.findall(r"(?i)[/\\]subset(\d)(?=[/\\])", str(scan.path))
    if subset:
        grouping["fold"] = int(subset[-1])
    return grouping


def _report_marks(marks: list[Mark], results: list[Consensus], options: LabelOptions) -> None:
    votes = Counter(count for result in results for count in result.votes)
    require_readers(marks, options.min_readers)
    if max(votes, default=1) > 1 or options.min_readers > 1:
        counts = ", ".join(f"{findings} by {readers}" for readers, findings in sorted(votes.items()))
        logger.info("Findings by the number of readers who marked them: %s.", counts)
        logger.info("A nodule needs %d readers (--min-readers); a finding with fewer is ignored.", options.min_readers)
    repeats = sum(result.repeats for result in results)
    if repeats:
        logger.info(
            "%s another of the same nodule, which counts once.", counted(repeats, "mark repeats", "marks repeat")
        )
    ignored = sum(mark.ignored for mark in marks)
    if ignored:
        logger.info("%d tiny regions, small nodules, non-nodules and undecided candidates are ignored.", ignored)
    points = sum(math.isnan(mark.diameter_mm) and not mark.ignored for mark in marks)
    if points:
        subject = counted(points, "label is a point", "labels are points")
        logger.warning("%s. A point's size is estimated from the scan, or else set to 10 mm.", subject)


def _report_items(items: list[Item], scans: int) -> None:
    nodules = sum(len(item["box"]) for item in items)
    logger.info("%s %s.", counted(len(items), "scan holds", "scans hold"), counted(nodules, "labelled nodule"))
    complete = [item for item in items if item_is_complete(item)]
    empty = counted(sum(not one["box"] for one in complete), "scan has", "scans have")
    logger.info("%s no labelled nodule, and will be treated as nodule-free.", empty)
    if len(complete) < len(items):
        incomplete = counted(len(items) - len(complete), "scan is", "scans are")
        logger.info("%s incompletely labelled, and will give no background.", incomplete)
    if len(items) < scans:
        unlabelled = counted(scans - len(items), "scan has", "scans have")
        logger.warning("%s no labels, and will be left out as unlabelled.", unlabelled)
    unknown = sum("patient" not in item for item in items)
    if 0 < unknown < len(items):
        logger.warning(
            "%s no patient id, so each counts as a separate patient. A patient_id column can supply it.",
            counted(unknown, "scan has", "scans have"),
        )
