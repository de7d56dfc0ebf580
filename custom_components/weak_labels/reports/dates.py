"""Dates, times and fractions, which look like image references."""

import re

_MONTH_AND_DAY = r"(?:0?[1-9]|1[0-2])/(?:0?[1-9]|[12]\d|3[01])\b"
_NO_DAY = r"3[2-9]|[4-9]\d|\d{3}"
_NO_MINUTE = r"[6-9]\d|\d{3}"
_CLOCK = r"(?:[01]?\d|2[0-3]):[0-5]\d"


def _after(*words: str) -> str:
    return "(?:" + "|".join(rf"(?<=\b{word} )" for word in words) + ")"


def _not_after(*endings: str) -> str:
    return "".join(rf"(?<!{ending} )" for ending in endings)


_DATE_FORMS = (
    r"\b\d{1,4}[/-]\d{1,2}[/-]\d{2,4}\b",  # 4/12/2019
    r"\b\d{1,2}/(?:19|20)\d\d\b",  # 4/2019
    r"\b0\d/\d\d\b",  # 04/19
    r"\b(?:19|20)\d\d\b(?! ?[:/,] ?(?:im|\d))",  # 2019, unless it is a series
    _after("since", "dated", "from") + r"\d\d?/\d\d?\b",
    _after("on", "of", "in", "to", "ct", "exam", "study", "prior") + _MONTH_AND_DAY,
    # ", 3/5 criteria met"
    rf"(?<=, ){_MONTH_AND_DAY}(?= (?!and|in|is|which|with|stable|unchanged|previously)[a-z])",
    # Out of brackets, 4/12 is an image only straight after a nodule, its size, its lobe or the word "image".
    "(?<=[a-z] )"
    + _not_after("nodule", "mass", "[mc]m", "lobe", "[uml]l", "image", "images", "series", "im")
    + _MONTH_AND_DAY,
)
_TIME_FORMS = (
    rf"\b{_CLOCK} ?(?:[ap]\.?m\b|h\b|hours|hrs)",  # 3:15 pm
    r"\b0\d:[0-5]\d\b",  # 08:15
    _after("at", "date") + rf"{_CLOCK}\b",
)
_DATE = re.compile("|".join(_DATE_FORMS))
_TIME = re.compile("|".join(_TIME_FORMS))
_SERIES_AND_IMAGE = re.compile(r"(\d+[/:])\d\d?")
_FRACTION = re.compile(r"\b(?:1/[234]|2/3|3/4)\b(?! ?[)\]])")


def without_dates(sentence: str) -> str:
    """A lower-case sentence with the word "date", "time" or "part" in the place of each."""
    sentence = _DATE.sub(lambda date: date[0] if _is_among_images(date) else "date", sentence)
    sentence = _TIME.sub(lambda time: time[0] if _is_among_images(time) else "time", sentence)
    return _FRACTION.sub("part", sentence)


def _is_among_images(match: re.Match[str]) -> bool:
    """As 3/20 is in "on 3/20 and 3/85": it is listed with what can only be an image of the same series."""
    pair = _SERIES_AND_IMAGE.fullmatch(match[0])
    if not pair:
        return False
    image = rf"\b{pair[1]}(?:{_NO_MINUTE if ':' in pair[1] else _NO_DAY})\b"
    comes_after = re.match(rf"(?:,|,? and) {image}", match.string[match.end() :])
    comes_before = re.search(rf"{image}(?:,|,? and) $", match.string[: match.start()])
    return bool(comes_after or comes_before)
