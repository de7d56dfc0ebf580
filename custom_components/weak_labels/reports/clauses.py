"""Cutting a sentence into clauses, each about one finding at one place.

A sentence is first cut into *pieces* at every comma and conjunction. A piece then joins the clause before it,
unless it brings a second finding, place or size.
"""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise

from .lobe_names import LOBE, REGION, lobes_named, may_coincide, merged, places_named
from .priors import COMPARISON, PAST
from .references import MARK
from .sizes import LENGTH, SIZE
from .vocabulary import BREAK, FILLER, NODULE, OTHER_FINDING, PRONOUN, STRONG_BREAK

_BRACKETS = re.compile(r"\([^()]*\)")
# Where one finding ends and the next follows with no conjunction, as in a list that has lost its line breaks.
_RUN_ON = re.compile(
    rf"(?:§\d+|previously {LENGTH})\)?"
    r"(?= (?!(?:and|with|but|in|of|on|at|within|along)\b)"
    rf"[^§,;]*(?:nodul|\bmass\b|{LOBE.pattern})[^§]*§)"
)
# A pronoun that goes on about the same finding, unlike "this one" and "the larger is in".
_SAME_FINDING = re.compile(r"\b(?:this|it|they|these|both|larger|smaller)\b(?! one| in| is in)")
_OTHER_SIDE = re.compile(r"[,;]? ?(?:and )?(?:on the )?(?:right|left)\b")
_AND_A = re.compile(r"[,;]? ?(?:and|with|plus) an? ")
_CONJUNCTION = re.compile(r"[,;]? ?(?:and|with|but)\b")
_ONLY_IMAGES = re.compile(r"(?:\W|\b(?:and|on|at|also|best|seen?|as well as|respectively)\b)*§.*")
_PREPOSITION = re.compile(r"\b(?:in|within|at|of|along|involving)\b")
_NOUN = re.compile(f"{NODULE.pattern}|{OTHER_FINDING.pattern}")
_PLACE_OR_MARK = re.compile(rf"{LOBE.pattern}|{REGION.pattern}|§\d+[^()\[\]]*[)\]]|§\d+")


class Noun(Enum):
    NODULE = auto()  # or a mass
    OTHER_FINDING = auto()
    PRONOUN = auto()  # whatever came before


@dataclass
class Clause:
    pieces: list[str] = field(default_factory=list)  # each begins with the break before it
    is_listed: bool = False  # it is sure to share the noun of the clause before it

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def head(self) -> str:
        """The piece that names the finding, if one does."""
        return next((piece for piece in self.pieces if noun_of(piece)), "")

    @property
    def cites(self) -> bool:
        return "§" in self.text


def noun_of(piece: str) -> Noun | None:
    nodule = NODULE.search(piece)
    if nodule:
        # In "nodule beside a scar (4:87)" and "a scar (4:87) hides the nodule" the image may be the scar's.
        mark = MARK.search(piece, nodule.end()) or MARK.search(piece)
        start = nodule.end() if mark and nodule.end() <= mark.start() else 0
        before_mark = NODULE.sub("", piece[start : mark.start()]) if mark else ""
        return Noun.OTHER_FINDING if OTHER_FINDING.search(before_mark) else Noun.NODULE
    if OTHER_FINDING.search(piece):
        return Noun.OTHER_FINDING
    return Noun.PRONOUN if PRONOUN.search(piece) and is_filler(piece) else None


def is_filler(text: str) -> bool:
    """Whether the text only places or describes a finding, with no word that could name one."""
    for known in (LOBE, REGION, COMPARISON, SIZE, BREAK, FILLER):
        text = known.sub(" ", text)
    return not re.search("[a-z]", text)


def clauses_of(marked: str) -> list[Clause]:
    clauses = [Clause()]
    for piece in _pieces(marked):
        clause = clauses[-1]
        # What "respectively" pairs must stay together.
        paired = "respectively" in marked and not clause.cites and not clause.head
        if not paired and _starts_a_clause(piece, clause, is_first=len(clauses) == 1):
            clauses.append(Clause())
        clauses[-1].pieces.append(piece)
    for position in range(1, len(clauses)):
        _move_noun_to_front(clauses[:position], clauses[position])
    return clauses


def _pieces(marked: str) -> list[str]:
    """Cut at each break, but not within a list of lobes or sizes, or brackets that are about one place."""
    whole = [match.span() for pattern in (LOBE, SIZE, COMPARISON) for match in pattern.finditer(marked)]
    for brackets in _BRACKETS.finditer(marked):
        if "§" not in brackets[0] or len(set(places_named(brackets[0]))) < 2:
            whole.append(brackets.span())
    cuts = {0, len(marked)}
    for match in BREAK.finditer(marked):
        after_comma = match[0][0].isalpha() and marked[: match.start()].endswith((", ", "; "))
        if not after_comma and not any(start < match.start() < stop for start, stop in whole):
            cuts.add(match.start())
    for match in _RUN_ON.finditer(marked):
        if _NOUN.search(marked, 0, match.start()):
            cuts.add(match.end())
    return [marked[start:stop] for start, stop in pairwise(sorted(cuts))] or [""]


def _starts_a_clause(piece: str, clause: Clause, is_first: bool) -> bool:
    is_placed = bool(places_named(clause.text))
    if _names_a_finding(piece):
        # In "RUL, image 87: 5 mm nodule" the place and the image are the nodule's.
        after_a_caption = is_first and piece.startswith((" - ", ": "))
        if clause.head or (is_placed and clause.cites and not after_a_caption):
            return True
    if is_placed and clause.cites and _OTHER_SIDE.match(piece):
        return True
    if is_placed and _brings_another_place(piece, clause):
        two_sizes = SIZE.search(clause.text) and SIZE.search(piece)
        return clause.cites or bool(STRONG_BREAK.match(piece) or two_sizes)
    if clause.head and _AND_A.match(piece):  # "and a" opens a finding, even one whose name is unknown.
        return "§" in piece or bool(places_named(piece))
    is_cited_place = "§" in piece and places_named(piece) and not _PREPOSITION.search(piece)
    if clause.head and is_cited_place and _CONJUNCTION.match(piece):
        return True  # "Emphysema with stable RUL (5:21) and LUL (5:28) nodules"
    if clause.cites and "§" in piece and not PAST.search(piece):
        # A second image may be another nodule's, if a word or a size comes with it or the place is still to come.
        return not is_placed or not _ONLY_IMAGES.fullmatch(piece)
    return False


def _names_a_finding(piece: str) -> bool:
    noun = noun_of(piece)
    return noun is not None and not (noun is Noun.PRONOUN and _SAME_FINDING.search(piece))


def _brings_another_place(piece: str, clause: Clause) -> bool:
    """Unlike "along the right major fissure" after "RUL nodule (4:87),", which only describes the place."""
    places = places_named(piece)
    if not places:
        return False
    elsewhere = not may_coincide(merged(places), merged(places_named(clause.text)))
    return bool(lobes_named(piece)) or elsewhere or (clause.cites and "§" in piece)


def _move_noun_to_front(before: list[Clause], last: Clause) -> None:
    """Turn "RML (5:61) and RLL (5:88) nodules" into "RML (5:61) nodules and RLL (5:88)"."""
    noun = _NOUN.search(last.head)
    if not noun or last.head != last.pieces[0]:
        return
    leading = list(_PLACE_OR_MARK.finditer(last.head, 0, noun.start()))
    listed = _list_without_noun(before)
    if not leading or not listed:
        return
    # In "scars in the RML (5:61) and RLL (5:88) and LUL nodules (5:20)" the list has a noun already.
    if "§" not in last.head[: noun.start()] and (len(listed) < len(before) or not noun[0].endswith("s")):
        return
    # In "5 mm (4:40) and 3 mm (4:58) RUL nodules" the lobe goes with the noun.
    marks = [match for match in leading if "§" in match[0]]
    shares_the_place = marks and not any(places_named(clause.text) for clause in listed)
    start = (marks if shares_the_place else leading)[-1].end()
    listed[0].pieces[-1] += f" {last.head[start : noun.end()]} "
    last.pieces[0] = last.head[:start] + last.head[noun.end() :]
    for clause in (*listed[1:], last):
        clause.is_listed = True


def _list_without_noun(clauses: list[Clause]) -> list[Clause]:
    """The last clauses, as far back as each is only adjectives, a place and an image."""
    listed: list[Clause] = []
    for clause in reversed(clauses):
        ends = [match.end() for match in _PLACE_OR_MARK.finditer(clause.text)]
        if clause.head or not ends:
            break
        place = _PLACE_OR_MARK.search(clause.text)
        if place and not is_filler(clause.text[place.start() :]):
            break
        listed.insert(0, clause)
        if STRONG_BREAK.match(clause.text):
            break
    return listed
