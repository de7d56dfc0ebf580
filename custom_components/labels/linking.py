"""Reading labels from any source, and finding the scan that each is of."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

from ..errors import InputError, counted
from ..io import ScanSource
from ..io.walking import files_in
from ..tables import TABLE_SUFFIXES
from ..tables.exams import ExamKey, ScanIndex
from .consensus import as_balls
from .digests import require_same_voxels
from .folders import read_label_files
from .formats.decisions import decision_files, read_decisions
from .formats.label_tables import read_label_table
from .marks import Mark, Reading
from .names import is_selected, listed
from .options import LabelOptions

logger = logging.getLogger(__name__)


def read_labels(
    sources: Sequence[ScanSource], annotations: Path, options: LabelOptions
) -> tuple[list[Reading], list[ScanSource], bool]:
    """The readings, the scans less any label file among them, and whether a scan with no label is free of nodules."""
    if not annotations.exists():
        raise InputError(f"Cannot open {annotations}: there is no such file or folder")
    if annotations.suffix.lower() in TABLE_SUFFIXES and annotations.is_file():
        scans = list(sources)
        readings, lists_every_scan = read_label_table(annotations, options, ScanIndex(scans))
        by_model = [annotations] if any(reading.by_model for reading in readings) else []
    else:
        decisions = decision_files(files_in(annotations))
        by_path, scans = read_label_files(annotations, sources, options, decisions)
        decided = read_decisions(decisions)
        require_same_voxels(decided, scans, annotations)
        readings = [*by_path.values(), *decided]
        lists_every_scan = False
        by_model = [path for path, reading in by_path.items() if reading.by_model]
    if by_model and not options.reviewed:
        raise InputError(
            f"{len(by_model)} of the label files, such as {by_model[0]}, are a model's output, with no sign that "
            "anyone has corrected them. If a person has checked them, pass --reviewed"
        )
    _require_selected_names(readings, options)
    return [reading for reading in readings if reading.is_of_nodules], scans, lists_every_scan


def marks_in(readings: Sequence[Reading]) -> list[Mark]:
    return [mark for reading in readings for mark in reading.marks]


def keys_of(readings: Sequence[Reading]) -> list[ExamKey]:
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


def unmatched_keys(
    readings: list[Reading], index: ScanIndex, scans: list[ScanSource], annotations: Path, partial: bool
) -> list[ExamKey]:
    """Those that fit no scan. Without ``partial``, at least one must fit."""
    keys = keys_of(readings)
    matched = index.match(keys)
    if keys and not matched and not partial:
        scan = next((scan for scan in scans if not scan.skipped), None)
        raise InputError(
            f"No id in {annotations} (such as {str(keys[0])!r}) matches a scan (such as {_described(scan)})"
        )
    return [key for key in keys if key not in matched]


def _described(scan: ScanSource | None) -> str:
    if scan is None:
        return "none"
    stated = {"patient": scan.facts.patient, "date": scan.facts.study_date, "accession": scan.facts.accession_number}
    return ", ".join([repr(scan.seriesuid), *(f"{name} {value!r}" for name, value in stated.items() if value)])


def by_searched_scan(readings: list[Reading], index: ScanIndex) -> dict[str, list[Reading]]:
    """Labels on a skipped reconstruction move to the one that is searched, which shares its coordinates."""
    matched = index.match(keys_of(readings))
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
                labels = counted(sum(~held), "label lies", "labels lie")
                logger.warning("%s: %s outside the series that --series names.", reading.key, labels)
            reading = replace(reading, marks=list(compress(reading.marks, held)))
        found[searched.seriesuid].append(reading)
    return dict(found)
