"""What a clause is about: a nodule that is in the lung now, or something else, and why."""

import re
from dataclasses import dataclass, replace

from . import reasons
from .clauses import Clause, Noun, is_filler, noun_of
from .lobe_names import LOBE, Place, lobes_named, merged, places_named, side_named
from .nodule_types import type_named
from .priors import PAST
from .sections import Section
from .sentences import Sentence
from .sizes import Size, sizes_in
from .vocabulary import (
    ANOTHER,
    DOUBTFUL,
    GONE,
    HILAR,
    LUNG,
    MASS,
    NEGATION,
    NODULE,
    NODULE_LIKE,
    ORGAN,
    PLACE_WORD,
    STRONG_BREAK,
    any_of,
)

_THE_NODULE = re.compile(r"(?:this|the) (?:nodule|mass)\b")
_PARTLY = re.compile(r"\b(?:partial|near|almost)")
_LOBE_OF_AN_ORGAN = re.compile(rf"lobes? of (?:the )?{ORGAN.pattern}")
_PLURAL_VERB = any_of("have, are, were")
# Words by which a clause says for itself how its finding stands.
_STATUS = any_of(r"is, has, was, new, stable, unchanged, persist\w*, remain\w*, develop\w*, enlarg\w*, growth")
_BOTH_LOBES = re.compile(r"(?:^and|the) (?:upper|lower) lobes")
_SIDE_WORD = re.compile(r"\b(?:right|left|bilateral|both)\b")


@dataclass(frozen=True)
class Description:
    sizes: tuple[Size, ...] = ()
    type: str | None = None

    @classmethod
    def of(cls, text: str) -> "Description":
        return cls(tuple(sizes_in(text)), type_named(text))

    def completed_by(self, other: "Description") -> "Description":
        return Description(self.sizes or other.sizes, self.type or other.type)


@dataclass(frozen=True)
class Finding:
    """What is being spoken of. A clause with no noun of its own takes it over."""

    reason: str = reasons.NO_NODULE  # why it can give no label; empty for a nodule
    is_nodule: bool = False  # the scan may hold a lung nodule because of it
    in_lung: bool = False
    lobes: Place = ()
    lobes_on_either_side: Place = ()  # both lower lobes, for the first of "lower lobe nodules, right and left"
    description: Description = Description()
    shared: Description = Description()  # of every nodule of a list, as in "4 mm solid nodules"
    is_mass: bool = False
    is_single: bool = False  # its noun is in the singular
    is_repeated: bool = False  # the very nodule of the clause before, as in "It measures 6 mm"


@dataclass(frozen=True)
class Context:
    """A clause and all that bears on its meaning."""

    clause: Clause
    present: str  # what the clause says of this scan
    before: list[Clause]  # the other clauses of its sentence
    after: list[Clause]
    sentence: Sentence
    last: Finding  # of the clause before, in this sentence or the last


def finding_of(context: Context) -> Finding:
    noun = noun_of(context.clause.head)
    if noun is Noun.NODULE:
        return _checked(_named_nodule(context), context)
    if noun is Noun.OTHER_FINDING or not _goes_on(context):
        return _other_finding(context)
    finding = _continued(context)
    if context.last.reason and not _is_an_exception(context):
        return replace(context.last, lobes=finding.lobes if context.last.is_nodule else ())
    return _checked(finding, context)


def _other_finding(context: Context) -> Finding:
    text = context.clause.text
    in_lung = bool(places_named(text) or LUNG.search(text)) and not ORGAN.search(text)
    noun = NODULE.search(text) or NODULE_LIKE.search(text)
    if not noun or not in_lung or NEGATION.search(text, 0, noun.start()) or GONE.search(text):
        return Finding(in_lung=in_lung)
    return Finding(reasons.NOT_CALLED_A_NODULE, is_nodule=True, in_lung=True)


def _named_nodule(context: Context) -> Finding:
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
    is_single = not noun[0].endswith(("les", "ses", "ies", "ns", "rs", "foci"))
    # A mass may be anywhere, so it is not taken to be in the lung because the finding before it was.
    in_lung = bool(merged(places) or LUNG.search(text)) or context.sentence.section is Section.LUNGS
    return Finding(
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


def _continued(context: Context) -> Finding:
    """The finding of a clause that has no noun: the last one again, or another of its list."""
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


def _is_an_exception(context: Context) -> bool:
    """As in "no nodules other than one in the RUL", and "one has resolved and the one in the LLL persists"."""
    clause = context.clause
    if context.last.reason == reasons.NEGATED:
        return bool(STRONG_BREAK.match(clause.text.lstrip(", ")))
    if context.last.reason != reasons.RESOLVED or not lobes_named(clause.text):
        return False
    # Each line of a list says for itself whether its nodule is gone.
    is_own_line = not context.before and bool(context.last.lobes)
    return is_own_line or _has_own_status(clause.text) or noun_of(clause.head) is Noun.PRONOUN


def _has_own_status(text: str) -> bool:
    """As "LLL (4:90) is stable" has."""
    return bool(_STATUS.search(text.partition("§")[2]))


def _checked(nodule: Finding, context: Context) -> Finding:
    """The nodule, unless its clause says that it is elsewhere, absent or in doubt."""
    if _is_outside_the_lung(context):
        return Finding(reasons.OUTSIDE_THE_LUNG)
    if _is_negated(context):
        return Finding(reasons.NEGATED, in_lung=nodule.in_lung)
    statement = _with_shared_ending(context)
    if GONE.search(statement) or _is_listed_as_gone(context):
        remains = bool(_PARTLY.search(statement))
        return replace(nodule, reason=reasons.RESOLVED, is_nodule=remains)
    if DOUBTFUL.search(statement):
        return replace(nodule, reason=reasons.DOUBTFUL)
    at_hilum = bool(HILAR.search(context.clause.text))
    if nodule.is_mass and not nodule.lobes and (at_hilum or not nodule.in_lung):
        return Finding(reasons.LUNG_NOT_NAMED, is_nodule=at_hilum)
    return nodule


def _is_outside_the_lung(context: Context) -> bool:
    text = context.clause.text
    head = context.clause.head
    if not lobes_named(text):
        return bool(ORGAN.search(text)) or (context.sentence.section is Section.ELSEWHERE and not LUNG.search(text))
    # An organ that comes after the lobe is a landmark, as in "RUL mass along the mediastinum".
    lobe = LOBE.search(head)
    organ = ORGAN.search(head)
    is_landmark = lobe and organ and lobe.start() < organ.start() and not _LOBE_OF_AN_ORGAN.search(head)
    return bool(organ and not is_landmark)


def _is_negated(context: Context) -> bool:
    """A negation reaches its own noun, and on through a list such as "no mass, nodule or effusion"."""
    clause = context.clause
    noun = NODULE.search(clause.head)
    if noun and NEGATION.search(clause.head, 0, noun.start()):
        return True
    before_head = clause.text.partition(clause.head)[0] if clause.head else ""
    if re.search(r"\bno(?: \w+)?$", before_head):  # "no new, suspicious nodules"
        return True
    if re.search(r": (?:none|no|absent)$", clause.text):
        return True
    in_a_list = bool(context.before) and not STRONG_BREAK.match(clause.text) and not re.search(r"\d", clause.text)
    return in_a_list and bool(NEGATION.search(context.before[0].text))


def _with_shared_ending(context: Context) -> str:
    """What is said after a list, as in "nodules in the RUL (4:50) and LLL (4:90) have resolved", holds for all."""
    text = context.clause.text
    if _has_own_status(text):
        return text
    for clause in context.after:
        # A second noun shares only a plural verb: "the RUL nodule and the LLL nodule have resolved".
        shares_a_verb = clause.text.startswith("and") and _PLURAL_VERB.search(clause.text) and not _STATUS.search(text)
        if STRONG_BREAK.match(clause.text) or (clause.head and not shares_a_verb):
            break
        text += clause.text
    return text


def _is_listed_as_gone(context: Context) -> bool:
    """As in "resolution of the RUL nodule and the LLL nodule", and under the heading "Resolved nodules:"."""
    text = context.clause.text
    if _STATUS.search(text):
        return False
    if GONE.search(context.sentence.heading):
        return True
    if context.last.reason != reasons.RESOLVED or not context.before or not text.startswith("and"):
        return False
    return "resolution of" in context.before[0].text
