"""Words such as ``baseline`` and ``followup``, which tell a patient's exams apart without saying when they were."""

import re
from collections.abc import Iterable

from ..io import ScanSource
from ..io.volume_files import volume_id
from .values import plain

_EVIDENT = (
    r"follow[-_ ]?up|fu|baseline|prior|previous|(?:pre|post)[-_ ]?(?:op|treatment|therapy)|"
    r"(?:visit|time[-_ ]?point|tp|year|month|week)[-_ ]?\d+|\d+[-_ ]?(?:months?|years?|weeks?)"
)
# These may mean something else, so they count only against another word for a visit.
_POSSIBLE = r"pre|post|before|after|initial|current|(?:t|ses|scan|exam|study)[-_ ]?\d{1,2}(?!\d)"
EVIDENT_VISIT = re.compile(rf"(?i)(?<![a-z])(?:{_EVIDENT})(?![a-z])")
_VISIT = re.compile(rf"(?i)(?<![a-z])(?:(?:follow[-_ ]?up|fu)\d|{_EVIDENT}|{_POSSIBLE})(?![a-z])")


def other_visit(names: Iterable[str], others: Iterable[str]) -> str:
    """The visit that ``names`` speak of, if ``others`` speak of a different one."""
    own = _visits(names)
    theirs = _visits(others)
    return min(own - theirs, default="") if theirs - own else ""


def names_of_place(scan: ScanSource) -> list[str]:
    """A scan's id and the end of its path. A row of ``scans.csv`` has no path of its own."""
    has_path = scan.dicom_files or volume_id(scan.path)
    return [scan.seriesuid, *(scan.path.parts[-3:] if has_path else ())]


def _visits(names: Iterable[str]) -> set[str]:
    return {re.sub(r"(?<!\d)0+(?=\d)", "", plain(word)) for name in names for word in _VISIT.findall(name)}
