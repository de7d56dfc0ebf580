"""Linking what reports and tables say to the exams that they are of."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..errors import InputError
from ..io import ScanSource
from ..tables.exams import ExamKey, ScanIndex, differ
from ..tables.ids import loose
from .records import Mention


@dataclass(frozen=True)
class Case:
    name: str
    scans: Sequence[ScanSource]  # those that a slice number may refer to; none if the name fits no scan
    mentions: Sequence[Mention]


def linked_cases(
    mentions: Mapping[ExamKey, Sequence[Mention]], index: ScanIndex, repeated: Container[ExamKey] = ()
) -> Iterator[Case]:
    """``repeated`` are the keys that have several reports, which a patient's id alone does not tie to one exam."""
    claims = defaultdict(list)
    for key in mentions:
        if len(fitting := index.candidates(key)) == 1:
            claims[fitting[0].seriesuid].append(key)
    for key, found in mentions.items():
        cited = {mention.series_number for mention in found if mention.series_number is not None}
        try:
            # Of an exam's acquisitions, the one is meant whose series is cited.
            narrowed = replace(key, series_number=min(cited)) if len(cited) == 1 and _one_exam(index, key) else key
            meant = index.meant_by(narrowed, bool(cited))
            if not meant and index.candidates(ExamKey(key.name or key.patient)):
                raise InputError("it is of another exam than those among the images")
            others = [other for scan in meant for other in claims[scan.seriesuid]]
            rival = any(differ(replace(key, name="", patient=""), replace(other, name="")) for other in others)
            if meant and (rival or (key in repeated and not _names_an_exam(key, meant))):
                raise InputError("the patient has several reports, perhaps of other exams; give each its exam's id")
        except InputError as error:
            meant, found = [], [replace(mention, reason=mention.reason or str(error)) for mention in found]
        yield Case(str(key), meant, found)


def _one_exam(index: ScanIndex, key: ExamKey) -> bool:
    """Whether the key fits several scans, all of one study."""
    studies = [scan.facts.study_uid for scan in index.candidates(key)]
    return len(studies) > 1 and len(set(studies)) == 1


def _names_an_exam(key: ExamKey, meant: Sequence[ScanSource]) -> bool:
    """Whether the scans bear out an id of the exam, or its date. Several reports are then one and its addenda."""
    named = set(map(loose, filter(None, (key.name, key.accession_number, key.study_uid, *key.study_dates))))
    facts = [
        (scan.seriesuid, scan.facts.accession_number, scan.facts.study_uid, scan.facts.study_date) for scan in meant
    ]
    return any(loose(fact) in named for row in facts for fact in row)
