"""What a clause is about: a nodule that it names, the finding before it, or something else, and at which place."""

import re
from dataclasses import replace

from . import reasons
from .clauses import Noun, is_filler, noun_of
from .context import Context, Description, Subject
from .exclusions import is_an_exception, unless_excluded
from .lobe_names import Place, lobes_named, merged, places_named, side_named
from .priors import PAST
from .sections import Section
from .vocabulary import (
    ANOTHER,
    GONE,
    LUNG,
    MASS,
    NEGATION,
    NODULE,
    NODULE_LIKE,
    ORGAN,
    PLACE_WORD,
)

_PLURAL = re.compile(r"(?:[^su]s|foci)$")  # but not "mass" or "focus"
_THE_NODULE = re.compile(r"(?:this|the) (?:nodule|mass)\b")
_BOTH_LOBES = re.compile(r"(?:^and|the) (?:upper|lower) lobes")
_SIDE_WORD = re.compile(r"\b(?:right|left|bilateral|both)\b")


def subject_of(context: Context) -> Subject:
    noun = noun_of(context.clause.head)
    if noun is Noun.NODULE:
        return unless_excluded(_named_nodule(context), context)
    if noun is Noun.OTHER_FINDING or not _goes_on(context):
        return _other_finding(context)
    subject = _continued(context)
    if context.last.reason and not is_an_exception(context):
        return replace(context.last, lobes=subject.lobes if context.last.is_nodule else ())
    return unless_excluded(subject, context)


def _other_finding(context: Context) -> Subject:
    text = context.clause.text
    in_lung = bool(places_named(text) or LUNG.search(text)) and not ORGAN.search(text)
    noun = NODULE.search(text) or NODULE_LIKE.search(text)
    if not noun or not in_lung or NEGATION.search(text, 0, noun.start()) or GONE.search(text):
        return Subject(in_lung=in_lung)
    return Subject(reasons.NOT_CALLED_A_NODULE, is_nodule=True, in_lung=True)


def _named_nodule(context: Context) -> Subject:
    text = context.clause.text
    last = context.last
    places = _places(context) or _opening_places(context) or places_named(context.sentence.heading)
    if not places and context.before and not context.before[-1].head and not context.before[-1].cites:
        places = lobes_named(context.before[-1].text)  # "In the RUL; a nodule"
    description = Description.of(context.present)
    is_repeated = not places and not context.before and not last.reason and bool(_THE_NODULE.match(text))
    if is_repeated:
        places = [last.lobes]
        description = description.completed_by(last.description)

    noun = NODULE.search(context.clause.head)
    assert noun
    is_mass = bool(MASS.fullmatch(noun[0]))
    is_single = not _PLURAL.search(noun[0])
    # A mass may be anywhere, so it is not taken to be in the lung because the finding before it was.
    in_lung = bool(merged(places) or LUNG.search(text)) or context.sentence.section is Section.LUNGS
    return Subject(
        reason="",
        is_nodule=True,
        in_lung=in_lung or (last.in_lung and not is_mass),
        lobes=_on_their_side(places, context),
        lobes_on_either_side=merged(lobes_named(text)),
        description=description,
        shared=Description() if is_single else _shared_description(context.present.partition(noun[0])[0]),
        is_mass=is_mass,
        is_single=is_single,
        is_repeated=is_repeated,
    )


def _shared_description(before_noun: str) -> Description:
    description = Description.of(before_noun)
    if len(description.sizes) != 1:
        return Description(type=description.type)
    return Description((description.sizes[0].of_several(),), description.type)


def _continued(context: Context) -> Subject:
    """The subject of a clause that has no noun: the last one again, or another of its list."""
    text = context.clause.text
    last = context.last
    places = _places(context)
    if context.before and side_named(text) and not lobes_named(text) and _spans_both_lungs(last.lobes_on_either_side):
        places = [last.lobes_on_either_side]
    is_same = not places and not ANOTHER.search(text)
    # "And at the base (4:190)" after "RUL (4:50)" is another place, though which is unknown.
    if is_same and context.before and context.before[-1].cites and PLACE_WORD.search(text.partition("§")[0]):
        is_same = False
    if not is_same and not places:
        places = _opening_places(context) or lobes_named(context.sentence.heading)
    inherited = last.description if is_same and last.is_single else last.shared
    return replace(
        last,
        reason="",
        is_nodule=True,
        in_lung=bool(places or LUNG.search(text)) or context.sentence.section is Section.LUNGS or last.in_lung,
        lobes=last.lobes if is_same else _on_their_side(places, context),
        lobes_on_either_side=merged(lobes_named(text)) or last.lobes_on_either_side,
        description=Description.of(context.present).completed_by(inherited),
        is_repeated=is_same and last.is_single,
    )


def _places(context: Context) -> list[Place]:
    if "same lobe" in context.clause.text:
        return [context.last.lobes]
    return places_named(context.clause.text)


def _opening_places(context: Context) -> list[Place]:
    """An opening such as "In the left upper lobe," places all that follows, until another place is named."""
    if not context.before or len(places_named("".join(clause.text for clause in context.before))) != 1:
        return []
    first = context.before[0].text
    noun = NODULE.search(first)
    return places_named(first[: noun.start()]) if noun and first.startswith(("in ", "within ")) else []


def _on_their_side(places: list[Place], context: Context) -> Place:
    """A bare "lower lobe" takes its side from its clause, or else its sentence or its heading."""
    sides = set(_SIDE_WORD.findall(context.sentence.text.lower()))
    is_one_sided = len(sides) == 1 and not _BOTH_LOBES.search(context.clause.text)
    of_sentence = f"{sides.pop()} lung" if is_one_sided else ""
    side = side_named(context.clause.text) or side_named(of_sentence) or side_named(context.sentence.heading)
    if side:
        places = [tuple(set(place) & set(side)) if _spans_both_lungs(place) else place for place in places]
    return merged(places)


def _spans_both_lungs(place: Place) -> bool:
    return len({lobe[0] for lobe in place}) > 1


def _goes_on(context: Context) -> bool:
    """Whether a clause with no noun is about the finding before it. An unknown word before its image may be a noun."""
    clause = context.clause
    if clause.is_listed:
        return True
    if not (clause.cites or clause.head or context.before or lobes_named(clause.text)):
        return False
    opening = clause.text.partition("§")[0]
    return is_filler(GONE.sub("", PAST.sub("", opening)))
