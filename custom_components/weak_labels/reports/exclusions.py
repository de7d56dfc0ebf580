"""Why a nodule that is named gives no label: it is outside the lung, negated, gone or in doubt."""

import re
from dataclasses import replace

from . import reasons
from .clauses import Noun, noun_of
from .context import Context, Subject
from .lobe_names import LOBE, lobes_named
from .sections import Section
from .vocabulary import (
    DOUBTFUL,
    GONE,
    HILAR,
    LUNG,
    NEGATION,
    NODULE,
    ORGAN,
    STRONG_BREAK,
    any_of,
)

_PARTLY = re.compile(r"\b(?:partial|near|almost)")
_LOBE_OF_AN_ORGAN = re.compile(rf"lobes? of (?:the )?{ORGAN.pattern}")
_PLURAL_VERB = any_of("have, are, were")
# Words by which a clause says for itself how its finding stands.
_STATUS = any_of(r"is, has, was, new, stable, unchanged, persist\w*, remain\w*, develop\w*, enlarg\w*, growth")


def unless_excluded(nodule: Subject, context: Context) -> Subject:
    """The nodule, unless its clause says that it is elsewhere, absent or in doubt."""
    if _is_outside_the_lung(context):
        return Subject(reasons.OUTSIDE_THE_LUNG)
    if _is_negated(context):
        return Subject(reasons.NEGATED, in_lung=nodule.in_lung)
    statement = _with_shared_ending(context)
    if GONE.search(statement) or _is_listed_as_gone(context):
        remains = bool(_PARTLY.search(statement))
        return replace(nodule, reason=reasons.RESOLVED, is_nodule=remains)
    if DOUBTFUL.search(statement):
        return replace(nodule, reason=reasons.DOUBTFUL)
    at_hilum = bool(HILAR.search(context.clause.text))
    if nodule.is_mass and not nodule.lobes and (at_hilum or not nodule.in_lung):
        return Subject(reasons.LUNG_NOT_NAMED, is_nodule=at_hilum)
    return nodule


def is_an_exception(context: Context) -> bool:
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
