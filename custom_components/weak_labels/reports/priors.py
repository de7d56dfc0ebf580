"""Telling what a clause says of this exam from what it quotes of an earlier one."""

import re

from .lobe_names import lobes_named
from .references import MARK
from .vocabulary import EARLIER_EXAM, EXAM, NODULE, NOT_AXIAL, OTHER_FINDING, PRONOUN, any_of

# Words after which a size or an image is an earlier exam's, and words that come back to this one.
PAST = any_of(rf"""
    prior(?! to), previous, previously, prev, formerly, baseline(?! screen), earlier, comparison, outside,
    compared, ago, versus(?= [\d§]), vs(?=\.? [\d§]), (?:was|were|measured)(?= \d| on| at| §), last (?:year|{EXAM}),
    (?:on|in|from) (?:the )?date, date {EXAM}, {EXAM} (?:of|from|dated) date
""")
_PRESENT = any_of(r"now, currently, today, current, presently, on this (?:exam|study|scan)\w*")
# "Unchanged from the prior CT", "new since date".
COMPARISON = re.compile(
    r"\b(?:since|than(?: on| in)?|compar\w+ (?:to|with)|relative to"
    r"|(?:unchanged|stable|new|similar|increased|decreased|enlarged|grown|larger|smaller)(?: in size)?"
    r" (?:from|to|on|in))"
    rf" {EARLIER_EXAM}(?: {EARLIER_EXAM})?(?: {EXAM})?(?: (?:of|from|dated) date)?"
)
# What follows "image 80" in "image 80 of the prior study", unless a size or an image of its own comes next.
_PAST_AFTERWARDS = re.compile(
    rf"[ )]*(?:(?:previously|prior)(?=$|[,;)]| and| {EXAM})|(?:on|of|in|from) {EARLIER_EXAM})\b(?!(?: \w+)? \(?[\d§])"
)
_NAMES_AN_EXAM = re.compile(rf"{EXAM}|prior|date")
_TURNING_POINT = re.compile(rf"([()])|(?={PAST.pattern}|{_PRESENT.pattern})|(?<=[,;]) ")


def about_this_scan(pieces: list[str]) -> str:
    """A clause's text without what it quotes from an earlier exam or a reformat."""
    kept = ""
    in_past = False
    previous = ""
    for piece in pieces:
        in_past = in_past and _past_goes_on(piece, previous, kept)
        text, in_past = _present_part(_without_comparison(piece, kept), in_past)
        kept += text
        previous = piece
    clause = "".join(pieces)
    for mark in MARK.finditer(clause):
        if _PAST_AFTERWARDS.match(clause, mark.end()):
            kept = re.sub(rf"{mark[0]}\b", "", kept)
    return " ".join(kept.split())


def _past_goes_on(piece: str, previous: str, kept: str) -> bool:
    """Whether the past reaches over a comma or a conjunction into ``piece``."""
    named = lobes_named(kept) or any(noun.search(kept) for noun in (NODULE, OTHER_FINDING, PRONOUN))
    if not named:  # It opened the clause: "On the prior CT, a nodule was present."
        return True
    has_words = re.search(r"\b(?!and\b|seen?\b)[a-z]{3}", piece)
    # In "6 mm, previously 2 mm, image 87" the image is today's, as no other was cited and no exam named.
    return not has_words and ("§" in kept or bool(_NAMES_AN_EXAM.search(previous)))


def _without_comparison(piece: str, kept: str) -> str:
    """In "unchanged from the prior CT (4:87)" the image is today's, unless another was cited before it."""

    def stand_in(comparison: re.Match[str]) -> str:
        cited_before = "§" in kept + piece[: comparison.start()]
        return "prior" if cited_before and "§" in piece[comparison.end() :] else ""

    return COMPARISON.sub(stand_in, piece)


def _present_part(piece: str, in_past: bool) -> tuple[str, bool]:
    """What ``piece`` says of this scan, and whether it ends in the past. A past that begins in brackets ends there."""
    kept = ""
    before_bracket = in_past
    for stretch in filter(None, _TURNING_POINT.split(piece)):
        if stretch == "(":
            before_bracket = in_past
        elif stretch == ")":
            in_past = before_bracket
        else:
            if PAST.match(stretch):
                in_past = True
            elif _PRESENT.match(stretch):
                in_past = False
            if not in_past and not NOT_AXIAL.search(stretch.partition("§")[0]):
                kept += f" {stretch}"
    return kept, in_past
