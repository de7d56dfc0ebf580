"""A report's sentences, each with the section and the heading that it stands under."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .lobe_names import LOBE, lobes_named
from .paragraphs import BULLET, paragraphs_of
from .sections import Section, section_opened_by

_ABBREVIATIONS = (
    *("im", "ims", "img", "se", "ser", "sl", "no", "nos"),
    *("dr", "mr", "mrs", "ms", "prof"),
    *("vs", "approx", "prev", r"e\.g", r"i\.e", "rt", "lt"),
)
_NOT_AFTER_AN_ABBREVIATION = "".join(rf"(?<!\b{word})" for word in _ABBREVIATIONS)
_FULL_STOP = re.compile(rf"{_NOT_AFTER_AN_ABBREVIATION}(?<![.!?])[.!?]+(?:\s+|$)", re.IGNORECASE)
_FINDINGS_HEADING = re.compile(r"\bfindings? ?(?::|$)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Sentence:
    text: str
    section: Section
    heading: str  # in lower case, such as "right lung" or "lingular nodules:"


def sentences_of(report: str) -> Iterator[Sentence]:
    section = Section.FINDINGS
    heading = ""
    has_findings_heading = _FINDINGS_HEADING.search(report)
    for paragraph in paragraphs_of(report):
        heading = _heading_after(paragraph.lower(), heading)
        for text in filter(None, map(str.strip, _FULL_STOP.split(paragraph))):
            opened = section_opened_by(text)
            if opened:
                heading = text.lower().partition(":")[0]
                # "Nodules:" within the impression is still the impression.
                if (section, opened) != (Section.SUMMARY, Section.LUNGS):
                    section = opened
            yield Sentence(BULLET.sub("", text), section, heading)
        # With no heading to end it, the preamble ends with its paragraph.
        if section is Section.PREAMBLE and not has_findings_heading and not paragraph.endswith(":"):
            section = Section.FINDINGS


def _heading_after(paragraph: str, heading: str) -> str:
    """A heading holds until a blank line, another heading, or a paragraph about some other lobe."""
    opening = paragraph.partition(":")[0]
    if not paragraph or LOBE.fullmatch(opening):
        return opening
    if paragraph.endswith(":"):
        return paragraph.rpartition(". ")[2]
    if lobes_named(heading) and set(lobes_named(paragraph)) - set(lobes_named(heading)):
        return ""
    return heading
