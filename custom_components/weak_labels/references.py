"""Image references in a sentence, such as ``(4:87)`` and ``image 87 of series 4``."""

import re
from dataclasses import dataclass

MAX_RANGE = 16  # ours: a longer run of images does not place a nodule
MARK = re.compile(r"§(\d+)")

_UNIT = (
    r"(?!\d|[:/]\d|\.\d| ?-? ?(?:mm|cm|millim|centim|%|hu\b|x ?\d|by \d|months?|years?|weeks?|[ap]\.?m\b|h\b|hours"
    r"|hrs))"
)
_NUMBER = rf"\d{{1,4}}{_UNIT}"
_RANGE = rf"{_NUMBER}(?: ?(?:-|to|through) ?{_NUMBER})?"
_LIST = rf"(?P<images>{_RANGE}(?:(?: ?, ?(?:and )?| and | ?& ?)#?{_RANGE}(?! ?; ?\d| nodul))*)"
_NO = r"\.?[:-]? ?(?:#|nos?\.?|numbers?)? ?"
_SERIES = rf"(?:series|ser|se|sr|s){_NO}(?P<series>\d+)"
_IMAGE = rf"(?:axial |thin )?(?:images?|imgs?|ima|ims?|slices?|sl){_NO}"
_FORMS = [
    re.compile(form)
    for form in (
        rf"\b{_SERIES}[ ,;:/(-]*(?:on |at )?(?:{_IMAGE}|i{_NO}|#){_LIST}",
        rf"\b{_SERIES}[ ,;:/(-]*{_IMAGE}(?P<images>\d+)/\d+",
        rf"\b{_IMAGE}{_LIST}(?:(?: of |/)\d+)?[ ,;(/]*(?:of |on |in |from )?(?:the )?"
        rf"(?:axial )?{_SERIES}\b(?![ ,:]*{_IMAGE}\d)",
        rf"\b(?:(?:series|se) ?/ ?)?{_IMAGE}(?P<series>\d(?= ?/)|\d+(?= ?:)) ?[:/] ?{_LIST}",
        rf"\b{_SERIES} ?[:/] ?{_LIST}",
        rf"\b{_IMAGE}(?P<images>\d+)(?:/| of )(?P<total>\d+)\b",
        rf"\b{_IMAGE}{_LIST}",
        rf"(?<![\w./:-])(?P<series>\d{{1,3}})(?: ?: ?|/){_LIST}",
        rf"(?<=[(\[])(?P<series>\d{{1,3}}) ?[;/] ?{_LIST}(?= ?[)\]])",
        r"(?<=, )(?P<series>\d{1,3});(?P<images>\d{1,4})$",
        r"(?<=[(\[])(?P<series>\d{1,3})(?: ?, ?|-)(?P<images>\d{2,4})(?= ?[)\]])",
    )
]
_MONTH_DAY = r"(?:0?[1-9]|1[0-2])/(?:0?[1-9]|[12]\d|3[01])\b"
_DATES = re.compile(
    r"\b\d{1,4}[/-]\d{1,2}[/-]\d{2,4}\b|\b\d{1,2}/(?:19|20)\d\d\b|\b0\d/\d\d\b|\b(?:19|20)\d\d\b(?! ?[:/,] ?(?:im|\d))"
    r"|(?:(?<=\bsince )|(?<=\bdated )|(?<=\bfrom ))\d\d?/\d\d?\b|(?:(?<=\bon )|(?<=\bof )|(?<=\bin )"
    rf"|(?<=\bto )){_MONTH_DAY}"
    rf"|(?:(?<=\bct )|(?<=\bexam )|(?<=\bstudy )|(?<=\bprior )){_MONTH_DAY}"
    rf"|(?<=, ){_MONTH_DAY}(?= (?!and|in|is|which|with|stable|unchanged|previously)[a-z])"
    # Out of brackets, what could be a date or a score counts only straight after the nodule's description.
    r"|(?<=[a-z] )(?<!nodule )(?<![mc]m )(?<!lobe )(?<!ll )(?<![um]l )"
    rf"(?<!image )(?<!images )(?<!series )(?<!im ){_MONTH_DAY}"
)
_TIMES = re.compile(
    r"\b(?:[01]?\d|2[0-3]):[0-5]\d ?(?:[ap]\.?m\b|h\b|hours|hrs)|\b0\d:[0-5]\d\b"
    r"|(?:(?<=\bat )|(?<=\bdate ))(?:[01]?\d|2[0-3]):[0-5]\d\b"
)
_FRACTIONS = re.compile(r"\b(?:1/[234]|2/3|3/4)\b(?! ?[)\]])")
_SERIES_ALONE = re.compile(rf"\bseries{_NO}(\d+)\b")


@dataclass(frozen=True)
class Reference:
    series: int | None
    images: tuple[int, ...]  # empty for a range that is too long


def mark_references(sentence: str) -> tuple[str, list[Reference]]:
    """Replace each reference in a lower-case sentence with ``§N``, its place in the returned list.

    Dates become the word ``date`` and times the word ``time`` first, since both look like references.
    """
    references: list[Reference] = []

    def mark(match: re.Match[str]) -> str:
        parts = match.groupdict()
        series, images = parts.get("series"), parts["images"]
        if (total := parts.get("total")) and int(total) < int(images):  # "image 302/87" is series and image.
            series, images = images, total
        references.append(Reference(int(series) if series else None, _images(images)))
        opened = match[0].count("(") - match[0].count(")")
        return f"{'(' * opened}§{len(references) - 1}"

    for pattern, word in ((_DATES, "date"), (_TIMES, "time"), (_FRACTIONS, "part")):
        sentence = pattern.sub(word, sentence)
    for form in _FORMS:
        sentence = form.sub(mark, sentence)
    return sentence, references


def series_named(marked: str) -> list[int]:
    """Series that a sentence names without an image."""
    return [int(number) for number in _SERIES_ALONE.findall(marked)]


def _images(text: str) -> tuple[int, ...]:
    """A range stands for its middle."""
    images = []
    for first, last in re.findall(r"(\d+)(?: ?(?:-|to|through) ?(\d+))?", text):
        if not 0 <= int(last or first) - int(first) <= MAX_RANGE:
            return ()
        images.append((int(first) + int(last or first)) // 2)
    return tuple(images)
