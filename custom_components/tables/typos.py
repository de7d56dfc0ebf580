"""Telling a mistyped id from that of a scan which was left out on purpose."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from ..errors import InputError
from ..io import ScanSource
from .exams import ExamKey, ScanIndex
from .ids import is_uid, loose

# Both ours.
MIN_LIKENESS = 0.7
STRAY_FRACTION = 0.1  # of the ids; where more fit no scan, the scans are a subset


def refuse_typos(keys: Collection[ExamKey], scans: Sequence[ScanSource], what: str) -> None:
    """Suspect is an id like a scan's that has a form of its own, or is a rare stray while that scan has no row."""
    index = ScanIndex(scans)
    found = {key: index.candidates(key) for key in keys}
    claimed = {index.searched(scan).seriesuid for fitting in found.values() for scan in fitting}
    strays = {key.name or key.accession_number or key.patient for key in keys if not found[key]}
    strays = {name for name in strays if name and not is_uid(name)}
    known = {name: scan.seriesuid for scan in scans if not scan.skipped for name in _typed_names(scan)}
    forms = Counter(map(_form, {*known, *map(loose, strays)}))
    few = len(strays) <= max(1, STRAY_FRACTION * len(keys))
    unclaimed = [name for name, seriesuid in known.items() if few and seriesuid not in claimed]
    for name in sorted(name for name in strays if loose(name) not in known):
        rivals = list(known) if forms[_form(loose(name))] == 1 else unclaimed
        if like := get_close_matches(loose(name), rivals, 1, MIN_LIKENESS):
            raise InputError(
                f"The id {name!r} in the {what} matches no listed scan, but is like {like[0]!r}. "
                "Correct it, or pass --partial if that scan is left out on purpose"
            )


def _typed_names(scan: ScanSource) -> list[str]:
    names = scan.seriesuid, scan.facts.patient, scan.facts.accession_number
    return [loose(name) for name in names if name and not is_uid(name)]


def _form(name: str) -> str:
    return re.sub(r"\d+", "0", name)
