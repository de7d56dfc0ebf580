"""A report's sentences, each with the section that it stands in."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from .lobe_names import LOBE
from .vocabulary import ORGAN

_SECTIONS = {
    "preamble": r"(?:clinical )?(?:history|indications?|information|data)|reason for \w+|comparisons?|technique"
    r"|exam(?:ination)?|procedure|patient(?: name)?|name|dob|date of birth|mrn|protocol|hx"
    r"|(?:prior|previous|outside) (?:\w+ )?reports?",
    "summary": r"impressions?|conclusions?|summary|opinion|recommendations?|assessment",
    "lungs": r"[\w ,/&]*\b(?:lungs?|pulmonary (?!arter)|parenchyma|nodules?)[\w ,/&]*",
    "findings": r"findings?|report|chest|addendum|other(?: findings)?|pleura[\w ]*|airways?",
    "elsewhere": r"[\w ,/&]*\b(?:abdomen|abdominal|neck|mediastinum|heart|bones?|soft tissues?|chest wall"
    r"|nodes)[\w ,/&]*"
    rf"|[\w ]*{ORGAN.pattern}[\w ]*",
}
_HEADING = re.compile(r"([a-z][a-z ,/&]{1,40}?) ?(?::|$)", re.IGNORECASE)
_BULLET = re.compile(r"^(?:[-*\u2022\u00b7]|\d{1,2}[.)]|[a-z]\))\s+(?!mm|cm)")
_ABBREVIATIONS = ("im", "ims", "img", "se", "ser", "sl", "no", "nos", "vs", "dr", "approx", "e.g", "i.e", "rt", "lt")
_END = re.compile(
    "".join(rf"(?<!\b{re.escape(word)})" for word in _ABBREVIATIONS) + r"(?<![.!?])[.!?]+(?:\s+|$)", re.IGNORECASE
)
# A line of a template, which adds to the finding above it.
_FIELD = re.compile(
    r"(?i)(?:location|lobe|size|diameter|density|attenuation|type|composition|margins?|status|change|series|image|slice)"
    r"(?: ?/ ?image| number| #)? ?: ?"
)
WRAPPED_FROM = 55  # ours: a line this long may have been broken by the page's width alone


@dataclass(frozen=True)
class Sentence:
    text: str
    section: str  # preamble, findings, lungs, elsewhere or summary
    heading: str  # in lower case, such as "right lung" or "lingula:"; a blank line ends it


def sentences_of(report: str) -> Iterator[Sentence]:
    section, heading = "findings", ""
    has_findings = re.search(r"(?im)\bfindings? ?(?::|$)", report)
    for paragraph in _paragraphs(report):
        if not paragraph or LOBE.fullmatch(paragraph.lower().removesuffix(":")):
            heading = paragraph.lower()
        for text in filter(None, map(str.strip, _END.split(paragraph))):
            if named := _section_named(text):
                # "Nodules:" within the impression is still the impression.
                section = section if (section, named) == ("summary", "lungs") else named
                heading = text.lower().partition(":")[0]
            yield Sentence(_BULLET.sub("", text), section, heading)
        if section == "preamble" and not has_findings and not paragraph.endswith(":"):
            section = "findings"


def _section_named(text: str) -> str | None:
    if (heading := _HEADING.match(text)) and (heading[0].endswith(":") or len(text.split()) <= 2):
        name = heading[1].lower()
        if not re.search(r"\b(?:lobe|are|is|follows|include|including)\b|nodule$", name):
            return next((section for section, names in _SECTIONS.items() if re.fullmatch(names, name)), None)
    return None


def _paragraphs(report: str) -> Iterator[str]:
    """Lines, joined where they were only wrapped. An empty one stands for each blank line."""
    plain = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", report)).replace("\u00d7", "x")
    paragraph = last = ""
    for line in (" ".join(line.split()) for line in plain.replace("§", " ").splitlines()):
        if paragraph and _FIELD.match(field := _BULLET.sub("", line)):
            paragraph, last = f"{paragraph.rstrip('.:')}, {field}", line
            continue
        closed = (
            not line or _BULLET.match(line) or _section_named(line) or (_section_named(last) and last.endswith(":"))
        )
        open_ended = re.search(
            r"(?i)(?:,|\b(?:the|an?|in|of|on|and|right|left|upper|lower|middle|series|image))$", last
        )
        wrapped = len(last) >= WRAPPED_FROM and not last.endswith(":") and not re.match(r"[A-Z][a-z]", line)
        runs_on = line[:1].islower() or line[:1] == "(" or open_ended or (wrapped and not last.endswith(")"))
        if paragraph and (closed or not runs_on):
            yield paragraph
            paragraph = ""
        if not line:
            yield ""
        paragraph, last = f"{paragraph} {_BULLET.sub('', line)}".strip(), line
    yield paragraph
