"""Lobes as radiologists write them."""

import re
from collections.abc import Iterator

from ..anatomy import LOBES

# The lingula is part of the left upper lobe, so a written "LUL" allows both.
_ALLOWED = {
    ("right", "upper"): ("RUL",),
    ("right", "middle"): ("RML",),
    ("right", "lower"): ("RLL",),
    ("left", "upper"): ("LUL", "LINGULA"),
    ("left", "lower"): ("LLL",),
}
_WORDS = {"r": "right", "l": "left", "u": "upper", "m": "middle", "s": "upper", "i": "lower"}
_SIDE = r"(?:right|left|rt|lt|r|l)\b\.?"
_LEVEL = r"(?:upper|middle|mid|lower|superior|inferior)\b"
_JOIN = r"(?: ?, ?(?:and |or )?| and | or | ?[/&] ?)"
_ONE = rf"(?:(?:{_SIDE}(?:{_JOIN}{_SIDE})?|bilateral|both)[ -]?)?{_LEVEL}"
LOBE = re.compile(
    rf"\b(?:(?P<spelt>{_ONE}(?:{_JOIN}(?:the )?{_ONE})*[ -]lobes?\b(?: (?:of|on) the (?:right|left)\b(?: lung)?)?)"
    r"|(?P<short>r[uml]l|l[ul]l)\b|(?P<lingula>lingula[re]?)\b)"
)
_LUNG = re.compile(
    r"\b(right|left)(?:[ -]sided|(?: upper| mid| lower)? lung| apex| apical| base| basal| basilar| hemithorax"
    r"| major fissure| minor fissure| oblique fissure| perihilar| perifissural| subpleural| pulmonary)\b"
    r"|\bon the (right|left)\b(?! (?:upper|middle|lower))|\b(right|left),? (?=\d)"
)


def lobes_named(text: str) -> list[tuple[str, ...]]:
    """For each lobe that lower-case ``text`` names, in order, the locations that it allows."""
    named = [lobes for match in LOBE.finditer(text) for lobes in _lobes(match)]
    if re.search(r"lingular? (?:\w+ ){0,2}of the|(?:lobe|lul)[ ,(]+(?:\w+ )?lingula", text) and ("LINGULA",) in named:
        named = [lobes for lobes in named if lobes != _ALLOWED["left", "upper"]]
    return named


def side_named(text: str) -> tuple[str, ...]:
    """The lobes of the one lung that ``text`` names, if it does. Its apex is its upper lobe."""
    sides = {"".join(found) for found in _LUNG.findall(text)}
    if len(sides) != 1:
        return ()
    if re.search(r"\b(?:apex|apical)\b", text):
        return _ALLOWED[sides.pop(), "upper"]
    return LOBES[:3] if sides == {"right"} else LOBES[3:]


def merged(named: list[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(lobe for lobe in LOBES if any(lobe in lobes for lobes in named))


def _lobes(match: re.Match[str]) -> Iterator[tuple[str, ...]]:
    if match["lingula"]:
        yield ("LINGULA",)
    elif short := match["short"]:
        yield _ALLOWED[_WORDS[short[0]], _WORDS.get(short[1], "") if short[1] != "l" else "lower"]
    else:
        levels, _, after = match["spelt"].partition("lobe")
        sides, fresh = re.findall("right|left", after), True
        for word in re.findall(rf"\b(?:{_SIDE}|{_LEVEL}|bilateral|both)", levels):
            if re.fullmatch(_LEVEL, word):
                level, fresh = "lower" if word == "lower" else _WORDS[word[0]], True
                each = [_ALLOWED[side, level] for side in sides or ("right", "left") if (side, level) in _ALLOWED]
                yield from each if sides and each else [merged(each) or LOBES[3:]]
            else:
                sides = [] if word[0] == "b" else [*([] if fresh else sides), _WORDS[word[0]]]
                fresh = False
