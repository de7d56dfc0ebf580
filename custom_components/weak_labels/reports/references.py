"""Image references in a sentence, such as ``(4:87)`` and ``image 87 of series 4``.

Each is replaced by a mark, ``§0``, ``§1`` and so on, so that later steps need know none of their forms.
"""

import re
from dataclasses import dataclass

from .dates import without_dates

MARK = re.compile(r"§(\d+)")

# A number is no image if more digits follow, or a unit.
_MORE_DIGITS = r"\d|[:/.]\d"
_UNIT = r"mm|cm|millim|centim|%|hu\b|x ?\d|by \d|months?|years?|weeks?|[ap]\.?m\b|h\b|hours|hrs"
_NUMBER = rf"\d{{1,4}}(?!{_MORE_DIGITS}| ?-? ?(?:{_UNIT}))"
_THROUGH = r" ?(?:-|to|through) ?"
_RANGE = rf"{_NUMBER}(?:{_THROUGH}{_NUMBER})?"
# ", 92" or " and 101", unless it is the series of the next reference or a count of nodules.
_FURTHER = rf"(?: ?, ?(?:and )?| and | ?& ?)#?{_RANGE}(?! ?; ?{_NUMBER}| nodul)"
_IMAGES = rf"(?P<images>{_RANGE}(?:{_FURTHER})*)"

_NUMBER_SIGN = r"\.?[:-]? ?(?:#|nos?\.?|numbers?)? ?"
_SERIES = rf"(?:series|ser|se|sr|s){_NUMBER_SIGN}(?P<series>\d+)"
_BARE_SERIES = r"(?<![\w./:§-])(?P<series>\d{1,3})"
_IMAGE = rf"(?:axial |thin )?(?:images?|imgs?|ima|ims?|slices?|sl){_NUMBER_SIGN}"
_GAP = r"[ ,;:/(-]*"
_OF_SERIES = rf"[ ,;(/]*(?:of |on |in |from )?(?:the )?(?:axial )?{_SERIES}\b(?![ ,:]*{_IMAGE}\d)"
_IN_BRACKETS = r"(?=[^(\[]*[)\]])"

# In the order in which they are tried, so the fuller forms come first.
_FORMS = {
    "series 4, image 87": rf"\b{_SERIES}{_GAP}(?:on |at )?(?:{_IMAGE}|i{_NUMBER_SIGN}|#){_IMAGES}",
    "series 4, image 87/312": rf"\b{_SERIES}{_GAP}{_IMAGE}(?P<images>\d+)/\d+",
    "image 87 of series 4": rf"\b{_IMAGE}{_IMAGES}(?:(?: of |/)\d+)?{_OF_SERIES}",
    "image 4/87": rf"\b(?:(?:series|se) ?/ ?)?{_IMAGE}(?P<series>\d(?= ?/)|\d+(?= ?:)) ?[:/] ?{_IMAGES}",
    "series 4:87": rf"\b{_SERIES} ?[:/;] ?{_IMAGES}",
    "image 87 of 312": rf"\b{_IMAGE}(?P<images>\d+)(?:/| of )(?P<total>\d+)\b",
    "image 3-201": r"\bimage (?P<series>\d)-(?P<images>[3-9]\d|\d{3})\b",
    "(4, image 87)": rf"(?<=[(\[]){_BARE_SERIES} ?[,;:] ?{_IMAGE}{_IMAGES}",
    "image 87": rf"\b{_IMAGE}{_IMAGES}",
    "4:87": rf"{_BARE_SERIES}(?: ?: ?|/){_IMAGES}",
    "(4; 87)": rf"{_BARE_SERIES} ?[;/] ?{_IMAGES}{_IN_BRACKETS}",
    "4;87": rf"{_BARE_SERIES};{_IMAGES}",
    "(4, 87)": r"(?<=[(\[])(?P<series>\d{1,3})(?: ?, ?|-)(?P<images>\d{2,3})(?= ?[)\]])",
}
_PATTERNS = [re.compile(form) for form in _FORMS.values()]
# What is left and still looks like a reference: "(#87)", "(4.87)", "(4, 87, 92)", "image ~87".
_UNREAD = re.compile(
    r"(?<=[(\[])(?:#|\d+[ ,.;:/-])[\d ,.;:/#-]*\d\d(?= ?[)\]])"
    rf"|\b(?:image|slice)s?[^\w§]{{1,3}}{_NUMBER}"
)
_SERIES_ALONE = re.compile(rf"\bseries{_NUMBER_SIGN}(\d+)\b")


@dataclass(frozen=True)
class Image:
    """One cited image, or one range of them. With no ``number``, the reference has a form that is not read."""

    series: int | None = None
    number: int | None = None  # the middle of a range
    span: int = 0  # the last of a range less its first

    def __str__(self) -> str:
        if self.number is None:
            return "..."
        return f"image {self.number}" if self.series is None else f"{self.series}:{self.number}"


Reference = list[Image]


def mark_references(sentence: str) -> tuple[str, list[Reference]]:
    """A lower-case sentence with ``§N`` for each reference, where N is its place in the returned list."""
    references: list[Reference] = []

    def mark(match: re.Match[str]) -> str:
        references.append(_reference(match))
        # "Series 4 (image 87)" is matched without its closing bracket, so the opening one must stay.
        unclosed = "(" if match[0].count("(") > match[0].count(")") else ""
        return f"{unclosed}§{len(references) - 1}"

    marked = without_dates(sentence)
    for pattern in (*_PATTERNS, _UNREAD):
        marked = pattern.sub(mark, marked)
    return marked, references


def images_cited(marked: str, references: list[Reference]) -> list[Image]:
    return [image for number in MARK.findall(marked) for image in references[int(number)]]


def series_named(marked: str) -> set[int]:
    """Series that a sentence names without an image."""
    return {int(number) for number in _SERIES_ALONE.findall(marked)}


def _reference(match: re.Match[str]) -> Reference:
    parts = match.groupdict()
    if not parts:
        return [Image()]
    if "total" in parts and int(parts["total"]) < int(parts["images"]):  # "Image 302/87" is a series and an image.
        return [Image(int(parts["images"]), int(parts["total"]))]
    series = int(parts["series"]) if "series" in parts else None
    images = []
    for start, end in re.findall(rf"(\d+)(?:{_THROUGH}(\d+))?", parts["images"]):
        first = int(start)
        last = int(end or start)
        if last < first:  # "187-92" is short for 187-192.
            last = int(start[: -len(end)] + end)
        images.append(Image(series, (first + last) // 2, last - first) if last >= first else Image(series))
    return images
