"""Lobes and regions of the lungs as radiologists write them, in lower-case text."""

import re
from collections.abc import Iterable, Iterator

from ...anatomy import LOBES

Place = tuple[str, ...]  # the lobes that a name allows

_LUNGS = {"right": LOBES[:3], "left": LOBES[3:]}
_LINGULA = ("LINGULA",)
_LOBES = {
    ("right", "upper"): ("RUL",),
    ("right", "middle"): ("RML",),
    ("right", "lower"): ("RLL",),
    ("left", "upper"): ("LUL", "LINGULA"),  # The lingula is part of the left upper lobe.
    ("left", "lower"): ("LLL",),
}
_ABBREVIATIONS = {place[0].lower(): place for place in _LOBES.values()}
_SIDES = {"right": "right", "rt": "right", "r": "right", "left": "left", "lt": "left", "l": "left"}
_LEVELS = {
    "upper": "upper",
    "superior": "upper",
    "middle": "middle",
    "mid": "middle",
    "lower": "lower",
    "inferior": "lower",
}

_SIDE = rf"(?:{'|'.join(_SIDES)})\b\.?"
_LEVEL = rf"(?:{'|'.join(_LEVELS)})\b"
_AND = r"(?: ?, ?(?:and |or )?| and | or | ?[/&] ?)"
_SIDE_AND_LEVEL = rf"(?:(?:{_SIDE}(?:{_AND}{_SIDE})?|bilateral|both)[ -]?)?{_LEVEL}"  # "right and left lower"
_SIDE_AFTER = r"(?: (?:of|on) the (?:right|left)\b(?: lung)?)?"
LOBE = re.compile(
    rf"\b(?:(?P<spelt>{_SIDE_AND_LEVEL}(?:{_AND}(?:the )?{_SIDE_AND_LEVEL})*[ -]lobes?\b{_SIDE_AFTER})"
    rf"|(?P<short>{'|'.join(_ABBREVIATIONS)})\b"
    r"|lingula[re]?\b)"
)
# "The lingular segment of the left upper lobe" and "left upper lobe (lingula)" name one place.
_LINGULA_WITHIN_LOBE = re.compile(r"lingular? (?:\w+ ){0,2}of the|(?:lobe|lul)[ ,(]+(?:(?!and)\w+ )?lingula")

_ASPECT = r"(?: (?:anterior|posterior|medial|lateral|upper|mid|middle|lower)){0,2}"
_PART_OF_LUNG = (
    r"lung(?: apex| base)?|apex|apical|base|basal|basilar|hemithorax|zone|costophrenic|pulmonary|subpleural"
    r"|(?:major |minor |oblique |horizontal )?fissur(?:e|al)|perifissural|(?:peri|supra|infra)hilar"
    r"|sulcus|hemidiaphragm"
)
# A lung or a part of one, where no lobe is named.
REGION = re.compile(
    rf"\b(?:right|left)(?:[ -]sided|{_ASPECT} ?(?:{_PART_OF_LUNG}))\b"  # "left lung base"
    r"|\bon the (?:right|left)\b(?! (?:upper|middle|lower))"
    r"|\b(?:right|left)(?=,? \d| \(?§)"  # "right, 4 mm"
    r"|\b(?:minor|horizontal) fissure"  # Only the right lung has one.
)
_APEX = re.compile(r"\b(?:apex|apical)\b")
# What joins two places of a list, and not a place to its own description.
_AND_BEFORE = re.compile(r"\band (?:(?:in|at|along) )?(?:the )?$")
_AND_AFTER = re.compile(r",? and\b")


def lobes_named(text: str) -> list[Place]:
    """A place for each lobe that ``text`` names, in order."""
    return [place for _, place in _lobes_with_positions(text)]


def places_named(text: str) -> list[Place]:
    """A place for each lobe or region, in order. A region that only describes a named lobe is no place of its own."""
    lobes = _lobes_with_positions(text)
    regions = []
    for region in REGION.finditer(text):
        place = _region(region[0], "" if lobes else text)
        listed = _AND_BEFORE.search(text, 0, region.start()) or _AND_AFTER.match(text, region.end())
        if listed or not any(set(place) & set(lobe) for _, lobe in lobes):
            regions.append((region.start(), place))
    return [place for _, place in sorted([*lobes, *regions], key=lambda found: found[0])]


def side_named(text: str) -> Place:
    """The lobes of the one lung that ``text`` names a region of, if it does."""
    sides = {_side(region[0]) for region in REGION.finditer(text)}
    return _LUNGS[sides.pop()] if len(sides) == 1 else ()


def merged(places: Iterable[Place]) -> Place:
    allowed = {lobe for place in places for lobe in place}
    return tuple(lobe for lobe in LOBES if lobe in allowed)


def may_coincide(one: Place, other: Place) -> bool:
    return not one or not other or bool(set(one) & set(other))


def _side(region: str) -> str:
    return "left" if "left" in region else "right"


def _region(name: str, context: str) -> Place:
    """An apex is its upper lobe, also in "the apex of the left lung". Any other region allows its whole lung."""
    at_apex = _APEX.search(name) or (_APEX.search(context) and len(REGION.findall(context)) == 1)
    return _LOBES[_side(name), "upper"] if at_apex else _LUNGS[_side(name)]


def _lobes_with_positions(text: str) -> list[tuple[int, Place]]:
    named = [(match.start(), place) for match in LOBE.finditer(text) for place in _lobes(match)]
    if _LINGULA_WITHIN_LOBE.search(text):
        return [(position, place) for position, place in named if place != _LOBES["left", "upper"]]
    return named


def _lobes(match: re.Match[str]) -> Iterator[Place]:
    if match["spelt"]:
        yield from _spelt_lobes(match["spelt"])
    else:
        yield _ABBREVIATIONS[match["short"]] if match["short"] else _LINGULA


def _spelt_lobes(name: str) -> Iterator[Place]:
    """In "right upper and lower and left lower lobes", each level takes the sides that were named last."""
    before, _, after = name.partition("lobe")
    sides = re.findall("right|left", after)
    previous = ""
    for word in re.findall(r"[a-z]+", before):
        if word in _SIDES:
            sides = [*sides, _SIDES[word]] if previous in _SIDES else [_SIDES[word]]
        elif word in ("bilateral", "both"):
            sides = []
        elif word in _LEVELS:
            yield from _lobes_at(_LEVELS[word], sides)
        else:
            continue
        previous = word


def _lobes_at(level: str, sides: list[str]) -> list[Place]:
    """With no side, one place allows both. A "left middle lobe" allows the left lung."""
    if sides:
        return [_LOBES.get((side, level), _LUNGS[side]) for side in sides]
    return [merged(_LOBES.get((side, level), ()) for side in _LUNGS)]
