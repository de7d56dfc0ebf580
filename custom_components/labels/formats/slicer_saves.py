"""Joining what Slicer has saved of a scan, so that a box which nobody edited does not become background.

Slicer saves only the edited boxes by default. A scene tells the untouched ones from the deleted; with no scene,
they are all neither nodules nor background.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ...errors import counted
from ...tables.exams import ExamKey
from ..marks import Mark, Reading
from ..options import LabelOptions
from .slicer_links import SlicerLinker
from .slicer_readings import NEW_NODE_NAME, NUMBERED_NAME, OriginalMarkups, SavedMarkups, Scene, markups_stem
from .slicer_scenes import labels_of_scenes, marks_of_findings, refuse_rival_scenes

logger = logging.getLogger(__name__)

KeyOf = Callable[[Path, Reading], ExamKey]
Saved = Mapping[Path, SavedMarkups]


def joined_saves(
    readings: Mapping[Path, Reading], key_of: KeyOf, linker: SlicerLinker, options: LabelOptions
) -> dict[Path, Reading]:
    """Every reading with a key. A scene takes the place of the files that it lists.

    ``key_of`` links a file by its name. A scene of several scans has a path below its own for each further one.
    """
    scenes = labels_of_scenes(readings, linker)
    listed = {node.file.resolve() for labels in scenes for node in labels.nodes if node.file}
    alone = {
        path: reading
        for path, reading in readings.items()
        if isinstance(reading, OriginalMarkups) or not (isinstance(reading, Scene) or path.resolve() in listed)
    }
    linked = _linked(alone, key_of, linker)
    originals = _Originals(linked, linker)
    saves = defaultdict[tuple[Path, str], dict[Path, SavedMarkups]](dict)
    for path, reading in linked.items():
        if isinstance(reading, SavedMarkups):
            saves[path.parent, linker.scan_of(reading.key)][path] = reading

    of_scenes = []
    for labels in scenes:
        scan = linker.scan_of(labels.key)
        for path, saved in saves.pop((labels.path.parent, scan), {}).items():
            labels.take(path, saved)
            del linked[path]
        has_boxes = any(node.provenance for node in labels.nodes)
        drawn, _ = originals.claim(scan, labels.path.parent, anywhere=has_boxes)
        reading = labels.reading(drawn, options, linker)
        of_scenes.append((labels.path, reading))
        linked[labels.path / str(len(of_scenes)) if labels.path in linked else labels.path] = reading
    if options.min_readers == 1:
        refuse_rival_scenes(of_scenes, linker)

    unsure = []
    lone = []
    for (folder, scan), saved_files in saves.items():
        drawn, is_edited = originals.claim(scan, folder, anywhere=any(one.provenance for one in saved_files.values()))
        if not (drawn or options.reviewed) and all(_is_new_node(path, one) for path, one in saved_files.items()):
            linked |= {path: replace(one, complete=False) for path, one in saved_files.items()}
            lone.append(scan)
            continue
        joined = _with_unsaved(saved_files, drawn, is_edited, options, linker)
        linked |= joined
        if any(not one.complete or any(mark.ignored for mark in one.marks) for one in joined.values()):
            unsure.append(scan)
    if unsure:
        logger.warning(
            "In %s, such as %s, some of the numbered ROIs are missing, and no scene says whether those were kept or "
            "deleted. They count as neither nodules nor background. Save the scene too, or save as .mrb.",
            counted(len(unsure), "scan"),
            unsure[0],
        )
    if lone:
        logger.warning(
            "For %s, such as %s, there are only new markups and no scene, so untouched findings may be "
            "missing. Unless a report's decisions cover them, their labels count as incomplete. Save the scene too, "
            "or pass --reviewed if the markups hold every nodule.",
            counted(len(lone), "scan"),
            lone[0],
        )
    return linked | originals.remainders()


def _is_new_node(path: Path, reading: SavedMarkups) -> bool:
    return reading.provenance is None and bool(NEW_NODE_NAME.fullmatch(markups_stem(path)))


def _linked(readings: Mapping[Path, Reading], key_of: KeyOf, linker: SlicerLinker) -> dict[Path, Reading]:
    keys = {}
    boxed = defaultdict(set)
    for path, reading in readings.items():
        scan = reading.provenance.scan if isinstance(reading, SavedMarkups) and reading.provenance else ""
        keys[path] = linker.key_of_box(path, scan) if scan else key_of(path, reading)
        if scan:
            boxed[path.parent].add(linker.scan_of(keys[path]))
    for path, reading in readings.items():
        if reading.key is None and reading.is_of_nodules and NEW_NODE_NAME.fullmatch(path.name.partition(".")[0]):
            keys[path] = linker.key_of_new_node(path, keys[path], boxed[path.parent])
    return {path: replace(reading, key=keys[path]) for path, reading in readings.items()}


class _Originals:
    """The model's own files among the labels. One whose scan was saved again only says where its boxes lie."""

    def __init__(self, linked: Mapping[Path, Reading], linker: SlicerLinker) -> None:
        self._of_scan = defaultdict[str, dict[Path, OriginalMarkups]](dict)
        self._claimed = dict[Path, OriginalMarkups]()
        for path, reading in linked.items():
            if isinstance(reading, OriginalMarkups):
                self._of_scan[linker.scan_of(reading.key)][path] = reading

    def claim(self, scan: str, folder: Path, anywhere: bool) -> tuple[dict[int, Mark], bool]:
        """The boxes by number, from the files in or above ``folder``; and whether a person has edited those files."""
        own = {path: one for path, one in self._of_scan[scan].items() if anywhere or folder.is_relative_to(path.parent)}
        self._claimed |= own
        drawn = {number: mark for original in own.values() for number, mark in original.numbered.items()}
        return drawn, not any(original.by_model for original in own.values())

    def remainders(self) -> dict[Path, Reading]:
        """Of each claimed file, what a person has added to it."""
        remainders = {}
        for path, original in self._claimed.items():
            added = [mark for mark in original.marks if mark not in original.numbered.values()]
            remainders[path] = Reading(added, original.key, names=original.names, is_of_nodules=bool(added))
        return remainders


def _with_unsaved(
    saved: Saved, originals: Mapping[int, Mark], is_edited: bool, options: LabelOptions, linker: SlicerLinker
) -> Mapping[Path, Reading]:
    """One scan's files in one folder that has no scene. The first also gets the boxes that were not saved.

    Those are nodules only where the model's own file is among the labels, and a person vouches for it.
    """
    provenances = [one.provenance for one in saved.values() if one.provenance]
    if not provenances and not originals:
        return saved
    drawn = dict(originals)
    for provenance in provenances:
        drawn |= marks_of_findings(provenance.findings)
    # Numbers in names alone may skip on purpose.
    count = max((one.count for one in provenances if one.scan or not options.reviewed), default=0)
    unsaved = {*drawn, *range(1, count + 1)} - _accounted_for(saved, drawn, linker)
    vouched = originals if options.reviewed or is_edited else {}
    reader = str(next(iter(saved)).parent)
    added = [
        replace(vouched[number], reader=reader) if number in vouched else replace(drawn[number], ignored=True)
        for number in sorted(unsaved & drawn.keys())
    ]
    joined = {}
    for path, reading in saved.items():
        is_own = _has_its_nodes_name(path, reading, linker) or NEW_NODE_NAME.fullmatch(markups_stem(path))
        marks = [replace(mark, reader=reader) if is_own else mark for mark in reading.marks]
        joined[path] = replace(reading, marks=marks)
    path, first = next(iter(joined.items()))
    joined[path] = replace(first, marks=[*first.marks, *added], complete=unsaved <= drawn.keys(), is_of_nodules=True)
    return joined


def _accounted_for(saved: Saved, drawn: Mapping[int, Mark], linker: SlicerLinker) -> set[int]:
    """A box that was cloned and dragged to another nodule bears its source's number, but does not stand for it."""
    numbers = set()
    for path, reading in saved.items():
        if reading.provenance:
            source = drawn.get(reading.provenance.number)
            if _has_its_nodes_name(path, reading, linker) or not reading.marks or _touches(source, reading.marks):
                numbers.add(reading.provenance.number)
    return numbers


def _has_its_nodes_name(path: Path, reading: SavedMarkups, linker: SlicerLinker) -> bool:
    scan = reading.provenance.scan if reading.provenance else ""
    stem = markups_stem(path)
    if NUMBERED_NAME.fullmatch(stem):
        return True
    return bool(scan) and "_roi" not in stem and linker.is_named_by_slicer(path, scan)


def _touches(source: Mark | None, marks: Collection[Mark]) -> bool:
    return source is not None and any(
        2 * math.dist(source.center_lps_mm, mark.center_lps_mm) < source.diameter_mm + mark.diameter_mm
        for mark in marks
    )
