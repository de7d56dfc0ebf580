"""The decisions that readers save from the report. One file holds many scans, and all positions, so it needs no run."""

import json
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError, counted
from ...measurement import NODULE_TYPES, NoduleType
from ...tables import read_text
from ...tables.exams import ExamKey
from ..marks import MAX_LABEL_MM, Mark, Reading

logger = logging.getLogger(__name__)

FORMAT = "nodule-decisions"
VERSION = 1
DECISIONS = ("accepted", "rejected", "unsure", "")


@dataclass(frozen=True)
class Decisions(Reading):
    """All readers' decisions on one scan. Each of the run's candidates is among its marks, or is rejected."""

    voxels_digest: str = ""  # of the scan that was reviewed


@dataclass(frozen=True)
class Review:
    """One reader's decisions on one scan."""

    path: Path
    reader: str
    content: dict[str, Any]  # as the file has it
    marks: dict[str, list[Mark]]  # by decision; under "" the candidates that have none
    read: bool  # whether the reader looked through the whole scan
    missed_nodule: bool  # whether the reader saw a nodule that no finding marks


def decision_files(paths: Iterable[Path]) -> list[Path]:
    """Told by their content, since browsers and people rename them."""
    return [path for path in paths if path.suffix.lower() == ".json" and _holds_decisions(path)]


def read_decisions(paths: Sequence[Path]) -> list[Decisions]:
    """A reading for each scan that any of the files speaks of."""
    by_scan = defaultdict[str, list[Review]](list)
    for path in paths:
        for review in _reviews_in(path):
            others = by_scan[review.content["seriesuid"]]
            if _is_new(review, others):
                others.append(review)
    if paths:
        _report([review for reviews in by_scan.values() for review in reviews])
    return [_reading(name, reviews) for name, reviews in by_scan.items()]


def _holds_decisions(path: Path) -> bool:
    try:
        content = json.loads(read_text(path))
    except ValueError:  # Whatever reads it next says that it is damaged.
        return False
    return isinstance(content, dict) and content.get("format") == FORMAT


def _reviews_in(path: Path) -> list[Review]:
    content = json.loads(read_text(path))
    if content.get("version") != VERSION:
        raise InputError(f"{path} holds decisions of version {content.get('version')!r}; this release reads {VERSION}")
    try:
        reviews = [_review(path, content["reader"].strip(), scan) for scan in content["scans"]]
    except KeyError as error:
        raise InputError(f"Cannot use {path}: it lacks {error}") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot use {path}: {error}") from error
    if not reviews:
        raise InputError(f"{path} holds no decisions, and no scan that was marked as read")
    return reviews


def _review(path: Path, reader: str, scan: dict[str, Any]) -> Review:
    name = scan["seriesuid"]
    if not (isinstance(name, str) and isinstance(scan["read"], bool) and isinstance(scan["missed_nodule"], bool)):
        raise ValueError(f"the id {name!r} must be text, and its 'read' and 'missed_nodule' true or false")
    marks: dict[str, list[Mark]] = {decision: [] for decision in DECISIONS}
    for finding in scan["findings"]:
        decision = finding["decision"]
        if decision not in DECISIONS:
            raise ValueError(f"{decision!r} in {name} is not a decision; give accepted, rejected, unsure or nothing")
        if not decision and finding["source"] == "label":  # It stays in doubt whatever becomes of a finding on it.
            decision = "unsure"
        mark = _mark([*finding["center_lps_mm"], _diameter_mm(finding)], reader, name)
        is_corrected = finding["corrected_diameter_mm"] is not None
        marks[decision].append(replace(mark, type=_type(finding, name), is_corrected=is_corrected))
    marks[""] += [_mark(row, reader, name) for row in scan["unlisted"]]
    return Review(path, reader, scan, marks, scan["read"], scan["missed_nodule"])


def _diameter_mm(finding: dict[str, Any]) -> float:
    """To accept a measured finding is to accept the size that the report shows, which is not the detector's."""
    if finding["corrected_diameter_mm"] is not None:
        return finding["corrected_diameter_mm"]
    measured = finding.get("measured")
    if finding["decision"] == "accepted" and measured and measured["diameter_mm"] <= MAX_LABEL_MM:
        return measured["diameter_mm"]
    return finding["diameter_mm"]


def _type(finding: dict[str, Any], name: str) -> NoduleType | None:
    """As the reader has set it."""
    kind = finding.get("type") or None
    if kind not in (*NODULE_TYPES, None):
        raise ValueError(f"{kind!r} in {name} is not a nodule type; give {', '.join(NODULE_TYPES)} or nothing")
    return kind


def _mark(row: list[float], reader: str, name: str) -> Mark:
    values = np.array(row, dtype=float)
    if values.shape != (4,) or not np.isfinite(values).all() or values[3] <= 0:
        raise ValueError(f"{row} in {name} is not a position and a positive diameter")
    return Mark(values[:3], float(values[3]), reader)


def _is_new(review: Review, others: Sequence[Review]) -> bool:
    """A browser keeps each save as a file of its own, and an earlier one must not undo a later."""
    name = review.content["seriesuid"]
    for other in others:
        if other.content.get("voxels_digest") != review.content.get("voxels_digest"):
            raise InputError(f"{other.path} and {review.path} are of different scans that share the id {name}")
        if other.reader == review.reader and other.content != review.content:
            raise InputError(
                f"{other.path} and {review.path} differ on the scan {name}, and do not name different readers. "
                "Keep only the latest, or have each reader enter a name in the report"
            )
    return all(other.reader != review.reader for other in others)


def _reading(name: str, reviews: Sequence[Review]) -> Decisions:
    """Only a scan that was read, and in which nobody saw an unmarked nodule, is background between its findings."""
    marks = {decision: [mark for review in reviews for mark in review.marks[decision]] for decision in DECISIONS}
    # To leave a finding alone is no opinion, so it does not overrule another reader's.
    undecided = [mark for mark in marks[""] if not any(is_same_candidate(mark, other) for other in marks["rejected"])]
    ignored = {(*mark.center_lps_mm, mark.diameter_mm): mark for mark in marks["unsure"] + undecided}
    kept = marks["accepted"] + [replace(mark, ignored=True) for mark in ignored.values()]
    complete = any(review.read for review in reviews) and not any(review.missed_nodule for review in reviews)
    digest = str(reviews[0].content.get("voxels_digest", ""))
    return Decisions(kept, ExamKey(name), complete, rejected=marks["rejected"], voxels_digest=digest)


def is_same_candidate(one: Mark, other: Mark) -> bool:
    """Whether both are one candidate of one run. One that merely lies near a rejected finding may be a nodule."""
    return math.dist(one.center_lps_mm, other.center_lps_mm) < 0.1


def _report(reviews: Sequence[Review]) -> None:
    counts = Counter(finding["decision"] for review in reviews for finding in review.content["findings"])
    logger.info(
        "Decisions: %d findings accepted, %d rejected and %d unsure. "
        "Candidates with no decision are ignored, so they do not count as false positives.",
        *(counts[decision] for decision in ("accepted", "rejected", "unsure")),
    )
    scans = {review.content["seriesuid"] for review in reviews}
    unread = scans - {review.content["seriesuid"] for review in reviews if review.read}
    lacking = {review.content["seriesuid"] for review in reviews if review.missed_nodule}
    if unread:
        subject = counted(len(unread), "reviewed scan is", "reviewed scans are")
        logger.warning("%s not marked as read, so the labels there count as incomplete.", subject)
    if lacking:
        subject = counted(len(lacking), "scan has", "scans have")
        logger.warning("%s a nodule that is not listed, so the labels there count as incomplete.", subject)
