"""Joining the lines that were only wrapped, while the lines of a list stay apart."""

import re
import unicodedata
from collections.abc import Iterator

from .lobe_names import LOBE, places_named
from .priors import PAST
from .references import mark_references
from .sections import section_opened_by
from .sizes import LENGTH, SIZE
from .vocabulary import NODULE, ORGAN, OTHER_FINDING

WRAPPED_FROM = 55  # ours: a line this long may have been broken by the page's width alone
_NEARBY_CHARACTERS = 300  # ours: how much of the text on each side of a line break is looked at

# "- ", "1. ", "(2) ", "a) " and the like.
BULLET = re.compile(r"^(?:[-*>\u2022\u00b7\u25cf\u25e6]+\s*|(?:\(?\d{1,2}[.)]|\(?[a-z]\)|[a-h]\.)\s+(?!mm|cm))")
# A line of a template, which adds to the finding above it.
_FIELD = re.compile(
    r"(?i)(?:location|lobe|size|diameter|density|attenuation|type|composition|margins?|status|change|series|image|slice)"
    r"(?: ?/ ?image| number| #)? ?: ?"
)
_UNFINISHED_FORMS = (
    r",",
    r"\([^)]*",
    r"\b(?:the|an?|in|of|on|at|to|and|or|with|no|right|left|upper|lower|middle|series|images?|measuring|measures)",
    r"\b(?:the|of) previously(?: \w+)?",
    rf"\b(?:the|an?|and|or|no) (?:(?:new|stable|small|tiny|solid|suspicious) ?)*(?:{LENGTH})?",  # "and a new 4 mm"
    rf"\b(?:and|or|of) (?:the |an? )?(?:{LENGTH} )?{LOBE.pattern}",  # "and the left lower lobe"
)
_UNFINISHED = re.compile(f"(?:{'|'.join(_UNFINISHED_FORMS)})$")
_CONTINUATION = re.compile(r"\((?!\d+[:;/])|(?:and|or|with|in|within|of|at|is|are|was|has|have|which|lobes?)\b")


def paragraphs_of(report: str) -> Iterator[str]:
    """An empty one stands for each blank line."""
    paragraph = ""
    last_line = ""
    for line in _lines(report):
        text = BULLET.sub("", line)
        if paragraph and _FIELD.match(text) and not _repeats_a_field(text, paragraph):
            paragraph = f"{paragraph.rstrip('.:')}, {text}"
        elif paragraph and _was_wrapped(line, last_line, paragraph):
            paragraph = f"{paragraph} {text}"
        else:
            if paragraph:
                yield paragraph
            if not line:
                yield ""
            paragraph = text
        last_line = line
    yield paragraph


def _lines(report: str) -> list[str]:
    """With plain dashes and spaces, and without the sign that will mark references."""
    text = unicodedata.normalize("NFKC", report)
    text = re.sub("[\u2010-\u2015\u2212]", "-", text)
    text = text.replace("\N{MULTIPLICATION SIGN}", "x").replace("§", " ")
    return [" ".join(line.split()) for line in text.splitlines()]


def _repeats_a_field(line: str, paragraph: str) -> bool:
    """A second "Location:" begins the template's next finding."""
    return f"{line.partition(':')[0]}:" in paragraph[-_NEARBY_CHARACTERS:]


def _was_wrapped(line: str, last_line: str, paragraph: str) -> bool:
    if not line or BULLET.match(line) or last_line.endswith(":"):
        return False
    if section_opened_by(line) and (":" in line or not line[0].islower()):
        return False
    if _UNFINISHED.search(last_line[-_NEARBY_CHARACTERS:].lower()):
        return True
    if _are_two_items(paragraph, line):
        return False
    if line[0].islower() or line[0] == "(":
        return True
    starts_a_sentence = re.match(r"[A-Z][a-z]", line)
    return len(last_line) >= WRAPPED_FROM and not last_line.endswith(")") and not starts_a_sentence


def _are_two_items(paragraph: str, line: str) -> bool:
    """Whether the text on both sides of a line break has a finding of its own, a place, or a size with its image."""
    before = paragraph[-_NEARBY_CHARACTERS:].lower().rpartition(". ")[2]
    after = line[:_NEARBY_CHARACTERS].lower().partition(". ")[0]
    if _CONTINUATION.match(after):
        return False
    if _names_a_finding(before) and _names_a_finding(after):
        return True
    if places_named(before) and places_named(after):
        return True
    # "Previously" and "5 mm (3:80)" belong together, wherever the line ends.
    splits_the_past = before.endswith(("previously", "was", "measured", "from")) or PAST.match(after)
    return _has_size_and_image(before) and _has_size_and_image(after) and not splits_the_past


def _names_a_finding(text: str) -> bool:
    return any(noun.search(text) for noun in (NODULE, OTHER_FINDING, ORGAN))


def _has_size_and_image(text: str) -> bool:
    _, references = mark_references(text)
    return bool(references and SIZE.search(text))
