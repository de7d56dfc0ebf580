"""Cutting a sentence into clauses, each about one finding at one place."""

import re
from dataclasses import dataclass, field

from . import vocabulary as words
from .lobe_names import LOBE, lobes_named
from .references import MARK


@dataclass
class Clause:
    pieces: list[str] = field(default_factory=list)  # each begins with the break before it

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def head(self) -> str | None:
        """The piece that names the finding."""
        return next((piece for piece in self.pieces if kind_of(piece)), None)


def kind_of(text: str) -> str | None:
    """What a piece names: a ``nodule``, some ``other`` finding, or with a ``pronoun`` whatever came before."""
    nodule, other = words.NODULE.search(text), words.OTHER_FINDING.search(words.NODULE.sub("", text))
    if nodule:
        reference = MARK.search(text, nodule.end())
        between = text[nodule.end() : reference.start()] if reference else ""
        return "other" if words.OTHER_FINDING.search(between) else "nodule"
    if other:
        return "other"
    return "pronoun" if words.PRONOUN.search(text) and is_filler(text) else None


def is_filler(text: str) -> bool:
    bare = words.COMPARED.sub("", words.BREAK.sub(" ", LOBE.sub("", text)))
    return set(re.findall(r"[a-z]+(?:\.[a-z])?", bare)) <= words.FILLER


def clauses_of(marked: str) -> list[Clause]:
    clauses = [Clause()]
    for piece in _pieces(marked):
        # What "respectively" pairs must stay together.
        paired = "respectively" in marked and "§" not in clauses[-1].text and not clauses[-1].head
        if not paired and _starts_a_clause(clauses[-1], piece, first=len(clauses) == 1):
            clauses.append(Clause())
        clauses[-1].pieces.append(piece)
    return clauses


def _pieces(marked: str) -> list[str]:
    """Cut at commas and conjunctions, but not within a list of lobes or sizes, or a short parenthesis."""
    whole = [match.span() for pattern in (LOBE, words.SIZE, words.COMPARED) for match in pattern.finditer(marked)]
    whole += [m.span() for m in re.finditer(r"\([^()]*\)", marked) if len(lobes_named(m[0])) < 2 or "§" not in m[0]]
    cuts = [m.start() for m in words.BREAK.finditer(marked) if not any(a < m.start() < b for a, b in whole)]
    # "A hilar node (3:56) accompanies a nodule (3:79)" has no conjunction, but two findings.
    cuts = sorted(
        {*cuts, *(m.end() for m in re.finditer(r"§\d+\)(?= (?!and|with|but)[a-z][^§,;]*nodul[^§]*§)", marked))}
    )
    cuts = [cut for cut in cuts if not (marked[cut].isalpha() and marked[:cut].endswith((", ", "; ")))]
    return [marked[start:stop] for start, stop in zip([0, *cuts], [*cuts, len(marked)], strict=True)]


def _starts_a_clause(clause: Clause, piece: str, first: bool) -> bool:
    text, kind = clause.text, kind_of(piece)
    placed, cited = bool(lobes_named(text)), "§" in text
    if kind == "pronoun" and re.search(r"\b(?:this|it|they|these|both|larger|smaller)\b(?! one| in| is in)", piece):
        kind = None  # It goes on about the same finding.
    if kind and (clause.head or (placed and cited and (not first or not piece.startswith((" - ", ": "))))):
        return True
    if cited and re.match(r"[,;]? ?(?:and )?(?:on the )?(?:right|left)\b", piece) and placed:
        return True
    if lobes_named(piece) and placed:
        return (
            cited or bool(words.STRONG_BREAK.match(piece)) or bool(words.SIZE.search(text) and words.SIZE.search(piece))
        )
    if re.match(r"[,;]? ?(?:and|with|plus) an? ", piece) and clause.head:
        return "§" in piece or bool(lobes_named(piece))
    # A second reference after "(4:87) and" may be another nodule's, whose lobe is still to come.
    return cited and "§" in piece and (not placed or bool(words.SIZE.search(piece))) and not words.PRIOR.search(piece)
