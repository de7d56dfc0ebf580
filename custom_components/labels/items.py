"""Scans and their labels, joined into a data list's items: the one reader behind every command."""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

from ..errors import InputError
from ..geometry import Nodules
from ..io import ScanSource
from ..io.naming import UNNAMED
from ..io.walking import files_in
from ..tables import TABLE_SUFFIXES
from ..tables.datalists import Item, item_is_complete, item_nodules, labelled_item
from ..tables.exams import ExamKey, ScanIndex
from ..tables.ids import report_unmatched
from ..tables.typos import refuse_typos
from ..tables.values import MISSING
from .additions import with_additions
from .consensus import Consensus, as_balls, consensus
from .folders import read_label_files
from .formats.decisions import decision_files, read_decisions
from .formats.label_tables import read_excluded_table, read_label_table
from .marks import Mark, Reading
from .names import is_selected, listed
from .options import LabelOptions
from .points import with_sizes

logger = logging.getLogger(__name__)


def labelled_items(
    sources: Sequence[ScanSource],
    annotations: Path,
    excluded: Path | None = None,
    partial: bool = False,
    options: LabelOptions | None = None,
    subset: bool = False,
) -> list[Item]:
    """An item for each labelled scan, from a table, a label file or a folder of label files.

    A scan with no row in a complete table is free of nodules. Any other scan with no label is left out.
    With ``partial`` the labels may be of scans that are not among the ``sources``. Where those are a ``subset``
    they may be too, but an id that looks mistyped is still refused.
    """
    options = options or LabelOptions()
    if not annotations.exists():
        raise InputError(f"Cannot open {annotations}: there is no such file or folder")
    if annotations.suffix.lower() in TABLE_SUFFIXES and annotations.is_file():
        scans = list(sources)
        readings, lists_every_scan = read_label_table(annotations, options, ScanIndex(scans))
        by_model = [annotations] if any(reading.by_model for reading in readings) else []
    else:
        decisions = decision_files(files_in(annotations))
        by_path, scans = read_label_files(annotations, sources, options, decisions)
        readings = [*by_path.values(), *read_decisions(decisions)]
        lists_every_scan = False
        by_model = [path for path, reading in by_path.items() if reading.by_model]
    if by_model and not options.reviewed:
        raise InputError(
            f"{len(by_model)} of the label files, such as {by_model[0]}, are a model's output, with no sign that "
            "anyone has corrected them. If a person has checked them, pass --reviewed"
        )
    _require_selected_names(readings, options)
    readings = [reading for reading in readings if reading.is_of_nodules]
    index = ScanIndex(scans)
    _require_matches(readings, index, scans, annotations, partial or subset)
    of_scan = _by_searched_scan(readings, index)
    of_scan = {name: with_additions(own, options.min_readers) for name, own in of_scan.items()}
    findings = read_excluded_table(excluded, options, index) if excluded else []
    unmatched = [str(key) for key in _keys(findings) if not index.candidates(key)]
    if not partial:
        refuse_typos(_keys(readings), scans, "annotations")
        refuse_typos(_keys(findings), scans, "excluded findings")
    # Where every annotation finds its scan, nothing says that any scan was left out.
    left_out = subset and not all(map(index.candidates, _keys(readings)))
    report_unmatched(unmatched, len(findings), "excluded findings", partial or left_out)
    ignored = _by_searched_scan(findings, index)

    items = []
    results = []
    scans = [scan for scan in scans if not scan.seriesuid.startswith(UNNAMED)]
    for scan in scans:
        if not scan.skipped and (scan.seriesuid in of_scan or (lists_every_scan and not options.incomplete)):
            own = of_scan.get(scan.seriesuid, [])
            marks = with_sizes(_marks(own), scan if scan.path.suffix.lower() not in TABLE_SUFFIXES else None)
            results.append(consensus(marks, options.min_readers))
            ignore = Nodules.join([results[-1].ignore, as_balls(_marks(ignored.get(scan.seriesuid, [])))])
            complete = not options.incomplete and all(reading.complete for reading in own)
            item = labelled_item(scan, results[-1].nodules, ignore, complete)
            items.append(item | _negatives(own, item) | _grouping(scan, own))
    _report_marks([mark for own in of_scan.values() for mark in _marks(own)], results, options)
    _report_items(items, sum(not scan.skipped for scan in scans))
    return items


def _marks(readings: Sequence[Reading]) -> list[Mark]:
    return [mark for reading in readings for mark in reading.marks]


def _negatives(readings: Sequence[Reading], item: Item) -> Item:
    """The rejected findings, each once, but for those that lie in a nodule or an ignored finding."""
    rejected = as_balls([mark for reading in readings for mark in reading.rejected])
    if not rejected:
        return {}
    disputed = Nodules.join([item_nodules(item, "box"), item_nodules(item, "ignore")]).cover(rejected.center_lps_mm)
    if disputed.any():
        message = "%d rejected findings of %s lie in another that is a nodule or is ignored, so they are no negatives."
        logger.warning(message, disputed.sum(), item["seriesuid"])
    boxes = rejected[~disputed].boxes().tolist()
    return {"negative": list(map(list, dict.fromkeys(map(tuple, boxes))))} if boxes else {}


def _keys(readings: Sequence[Reading]) -> list[ExamKey]:
    return list(dict.fromkeys(reading.key for reading in readings if reading.key))


def _require_selected_names(readings: list[Reading], options: LabelOptions) -> None:
    """A mistyped name would leave every scan free of nodules."""
    names = sorted({name for reading in readings for name in reading.names})
    for wanted in options.select:
        if not any(is_selected(name, [wanted]) for name in names):
            raise InputError(
                f"--select {wanted!r} names no segment or class; the labels have {listed(names) or 'none'}"
            )
    if readings and not any(reading.is_of_nodules for reading in readings):
        raise InputError(f"None of {listed(names)} is named as a nodule; choose with --select NAME")


def _require_matches(
    readings: list[Reading], index: ScanIndex, scans: list[ScanSource], annotations: Path, partial: bool
) -> None:
    keys = _keys(readings)
    matched = index.match(keys)
    if keys and not matched and not partial:
        scan = next((scan for scan in scans if not scan.skipped), None)
        raise InputError(
            f"No id in {annotations} (such as {str(keys[0])!r}) matches a scan (such as {_described(scan)})"
        )
    report_unmatched([str(key) for key in keys if key not in matched], len(keys), "annotations", partial)


def _described(scan: ScanSource | None) -> str:
    if scan is None:
        return "none"
    stated = {"patient": scan.facts.patient, "date": scan.facts.study_date, "accession": scan.facts.accession_number}
    return ", ".join([repr(scan.seriesuid), *(f"{name} {value!r}" for name, value in stated.items() if value)])


def _by_searched_scan(readings: list[Reading], index: ScanIndex) -> dict[str, list[Reading]]:
    """Labels on a skipped reconstruction move to the one that is searched, which shares its coordinates."""
    matched = index.match(_keys(readings))
    found = defaultdict(list)
    for reading in readings:
        if reading.key not in matched:
            continue
        scan = matched[reading.key]
        searched = index.searched(scan)
        if searched.skipped:
            logger.warning("The labels of %s are left out, as the scan is: %s", reading.key, scan.skipped)
            continue
        if searched is not scan and reading.marks:
            held = searched.holds(as_balls(reading.marks).center_lps_mm) | (not scan.unwanted)
            if not held.all():
                logger.warning("%d labels of %s lie outside the series that --series names.", sum(~held), reading.key)
            reading = replace(reading, marks=list(compress(reading.marks, held)))
        found[searched.seriesuid].append(reading)
    return dict(found)


def _grouping(scan: ScanSource, readings: list[Reading]) -> Item:
    """The patient that a table gives a scan that names none, and LUNA16's fold."""
    grouping: Item = {}
    patients = [key.patient for key in _keys(readings) if key.patient.lower() not in MISSING]
    if patients and not scan.facts.patient:
        grouping["patient"] = patients[0]
    subset = re.findall(r"(?i)[/\\]subset(\d)(?=[/\\])", str(scan.path))
    if subset:
        grouping["fold"] = int(subset[-1])
    return grouping


def _report_marks(marks: list[Mark], results: list[Consensus], options: LabelOptions) -> None:
    votes = Counter(count for result in results for count in result.votes)
    if options.min_readers > 1 and max(votes, default=2) == 1 and len({mark.reader for mark in marks}) == 1:
        raise InputError(f"{options.min_readers} readers must agree, but the labels name no readers")
    if max(votes, default=1) > 1 or options.min_readers > 1:
        counts = ", ".join(f"{findings} by {readers}" for readers, findings in sorted(votes.items()))
        logger.info("Findings by the number of readers who marked them: %s.", counts)
        logger.info("A nodule needs %d (--min-readers); a finding with fewer is ignored.", options.min_readers)
    repeats = sum(result.repeats for result in results)
    if repeats:
        logger.info("%d marks repeat another of the same nodule, which counts once.", repeats)
    ignored = sum(mark.ignored for mark in marks)
    if ignored:
        logger.info("%d specks, small nodules, non-nodules and undecided candidates are ignored.", ignored)
    points = sum(math.isnan(mark.diameter_mm) and not mark.ignored for mark in marks)
    if points:
        logger.warning(
            "%d labels are points. Their sizes are estimated from the scans, or without those 10 mm.", points
        )


def _report_items(items: list[Item], scans: int) -> None:
    logger.info("%d scans hold %d labelled nodules.", len(items), sum(len(item["box"]) for item in items))
    complete = [item for item in items if item_is_complete(item)]
    logger.info(
        "%d scans have no labelled nodule, and are treated as nodule-free.", sum(not one["box"] for one in complete)
    )
    if len(complete) < len(items):
        logger.info("%d scans are labelled only in part, and give no background.", len(items) - len(complete))
    if len(items) < scans:
        logger.warning("%d scans have no labels, and are left out as unlabelled.", scans - len(items))
    unknown = sum("patient" not in item for item in items)
    if 0 < unknown < len(items):
        logger.warning(
            "%d scans have no patient, so each counts as its own. A row of id and patient names one.", unknown
        )
