"""The parts of a report, known by their headings."""

import re
from enum import Enum, auto

from .vocabulary import ORGAN, any_of


class Section(Enum):
    PREAMBLE = auto()
    SUMMARY = auto()
    LUNGS = auto()
    FINDINGS = auto()
    ELSEWHERE = auto()  # the findings in some other organ


def _holding(words: str) -> re.Pattern[str]:
    return re.compile(rf".*{any_of(words).pattern}.*")


# In the order in which they are tried.
_HEADINGS = {
    Section.PREAMBLE: any_of(r"""
        (?:clinical )?(?:history|indications?|information|data|details), hx, reason for \w+, comparisons?, technique,
        protocol, procedure, exam(?:ination)?, patient(?: name)?, name, dob, date of birth, mrn,
        (?:prior|previous|outside) (?:\w+ )?reports?
    """),
    Section.SUMMARY: any_of("impressions?, conclusions?, summary, opinion, recommendations?, assessment"),
    Section.LUNGS: _holding("lungs?, pulmonary(?! arter), parenchyma, nodules?"),
    Section.FINDINGS: any_of(r"findings?, report, chest, addendum, other(?: findings)?, pleura[\w ]*, airways?"),
    Section.ELSEWHERE: _holding(
        f"abdomen, abdominal, neck, heart, bones?, soft tissues?, nodes, musculoskeletal, {ORGAN.pattern}"
    ),
}
_OPENING = re.compile(r"([a-z][a-z ,/&]{1,40}?) ?(?::|$)")
# "Nodules are as follows:" and "Right upper lobe nodule:" are findings.
_NO_HEADING = re.compile(r"\b(?:lobe|are|is|no|follows|include|including)\b|(?:nodule|mass)$")


def section_opened_by(text: str) -> Section | None:
    """A heading ends in a colon, or is one or two words that stand alone."""
    opening = _OPENING.match(text.lower())
    if not opening or _NO_HEADING.search(opening[1]):
        return None
    if not opening[0].endswith(":") and len(text.split()) > 2:
        return None
    return next((section for section, names in _HEADINGS.items() if names.fullmatch(opening[1])), None)
