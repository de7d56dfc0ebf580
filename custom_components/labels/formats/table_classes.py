"""The columns in which a table says that a row is no nodule, or is a model's."""

import logging
import re
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from ...errors import InputError, counted
from ...geometry import Array
from ...tables import Table
from ...tables.values import NO, YES, number, plain
from ..marks import MODEL_LABELLED
from ..names import is_selected, kind_of_name, listed, nodule_names, words_of

logger = logging.getLogger(__name__)

CLASS_ALIASES = {
    "is_nodule": (
        "(?:is|isa|has|true|real|confirmed)?(?:nodule|lesion)(?:present)?(?:yn|yesno|01|flag|present|confirmed)",
        "(?:isa|has|true|real|confirmed)nodule|islesion|nodule|accepted|keep|(?:is)?truepositive",
    ),
    "not_nodule": ("(?:is)?(?:non?|nota?)nodule|(?:is)?falsepositive|fp|rejected|(?:is)?deleted",),
    "ignore": ("(?:is)?(?:ignored?|excluded?)",),
    "class": ("class(?:name|label|id)?|label(?:name|id)?", "(?:finding|lesion|abnormality)(?:type|class|category)"),
}
# Where these hold words that name other findings, they are classes too. Otherwise they are descriptions or codes.
DESCRIPTIONS = (
    "class",
    "label",
    "type",
    "category",
    "finding",
    "findingtype",
    "lesiontype",
    "classification",
    "verdict",
    "organ",
)
MAX_RATING = 10  # ours: readers rate on scales up to this
_SCORE = re.compile(
    "(?:ai|cad|model|det(?:ection)?|pred(?:icted|iction)?|nodule)?(?:probability|prob|conf(?:idence)?|score|logit)"
    "(?:score)?(?:in)?(?:pct|percent(?:age)?)?"
)
# A "no" under one of these may say that the row is no nodule, or something else of it.
_APPROVAL = re.compile("included?|valid|correct|confirmed|verified|approved|(?:ground)?truth|gt")
_TICKS = ("x", "+", "\N{CHECK MARK}", "\N{HEAVY CHECK MARK}")
# Whole cells, by their words.
_NODULE = re.compile("(?:lung |pulmonary )?nodules?")
_NO_NODULE = re.compile("no nodule|fp|rejected|deleted|(?:(?:non|not(?: an?)?) ?nodule|false positive)(?: .*)?")


def nodule_rows(table: Table, select: Sequence[str]) -> tuple[Array, list[str]]:
    """Which rows are nodules, and the names of the table's classes."""
    kept = _flags(table, "is_nodule", default=True) & ~_flags(table, "not_nodule", default=False)
    classes: list[str] = []
    for column in filter(table.has, DESCRIPTIONS):
        cells = [cell.removesuffix(".0") for cell in table.texts(column)]
        names = set(filter(None, cells))
        negative = _unclear_negatives(set(compress(cells, kept)))
        if select and (not classes or (negative and any(is_selected(name, select) for name in names))):
            chosen = nodule_names(dict.fromkeys(names, "unknown"), select, table.path.name)
        elif negative:
            raise InputError(
                f"The column {table.name(column)!r} of {table.path} holds {listed(negative)}, which may mean benign or "
                f"no nodule. Say which of {listed(names)} are nodules with --select, or pass --select '*' if all are"
            )
        else:
            chosen = _nodule_classes(table, column, names)
        kept &= np.array([cell in chosen or not cell for cell in cells], dtype=bool)
        classes += names
    if len(kept) and not kept.any() and not select:
        raise InputError(f"Every row of {table.path} is marked as not a nodule; see --select and --column")
    if not kept.all():
        logger.info("Left out %s of %s with no nodule.", counted((~kept).sum(), "row"), table.path.name)
    return kept, classes


def refuse_unread_classes(table: Table, read: Iterable[str]) -> None:
    """A column of any name may say that a row is no nodule, but it may also speak of an earlier scan."""
    for name, cells in table.other_columns([*read, *DESCRIPTIONS]):
        names = set(filter(None, cells))
        others = [one for one in names if _kind(one) == "other"]
        if not _names_nodules(names):  # Among remarks, only a finding's bare name is a class.
            has_nodules = any(words_of(one).endswith(" nodule") for one in names)
            others = [one for one in others if has_nodules and " " not in words_of(one)]
        others += [one for one in names if _NO_NODULE.fullmatch(words_of(one))]
        if others or (_APPROVAL.fullmatch(plain(name)) and {one.lower() for one in names} & set(NO)):
            column = "class" if others else "is_nodule"
            raise InputError(
                f"The column {name!r} of {table.path} holds {listed(others or names)}. Pass --column '{column}={name}' "
                "if it says which rows are nodules, or --column class= if not"
            )


def _unclear_negatives(names: set[str]) -> list[str]:
    """Only as the opposite of "nodule" does "negative" plainly say that a row is none."""
    negative = [name for name in names if re.search(r"\bneg(?:ative)?\b", words_of(name)) and _kind(name) == "other"]
    return [] if _names_nodules(names) else negative


def _names_nodules(names: set[str]) -> bool:
    """Whether some row is called just a nodule, so that the other names are of classes and not of its looks."""
    return any(_NODULE.fullmatch(words_of(name)) for name in names)


def _kind(name: str) -> str:
    """A segment that is named after a lobe is that lobe, but in a row the name is a place, or Lung-RADS."""
    kind = kind_of_name(name)
    return kind_of_name(re.sub(r"\b(?:lung|lobe)s?\b", "place", words_of(name))) if kind == "other" else kind


def is_model_output(table: Table) -> bool:
    """As ``detections.csv``, ``findings.csv`` and ``proposals.csv`` are, and other detectors' tables."""
    scores = [(name, cells) for name, cells in table.other_columns(()) if _SCORE.fullmatch(plain(name))]
    return MODEL_LABELLED in table.texts("source") or any(_holds_probabilities(*column) for column in scores)


def _holds_probabilities(name: str, cells: list[str]) -> bool:
    """Fractions or percentages, and not a reader's rating."""
    values = np.array([number(cell, True, {"%": 1.0}) for cell in cells])
    if "logit" in plain(name):
        return bool(np.isfinite(values).any())
    in_percent = re.search("(?i)%|pct|percent", " ".join([name, *cells])) or (values > MAX_RATING).any()
    return bool(((values > 0) & (values < (100 if in_percent else 1))).any())


def _flags(table: Table, column: str, default: bool) -> Array:
    """A column named "Nodule" may instead number or name the nodules."""
    cells = {cell.lower() for cell in table.texts(column)} - {""}
    if default and not cells.isdisjoint((*YES, *_TICKS)) and cells <= {*YES, *NO, *_TICKS}:
        # Beside rows that say yes, an empty cell may mean no, or not yet judged.
        table.require([bool(cell) for cell in table.texts(column)], column, "yes or no in every row")
    numbered = all(cell.removesuffix(".0").isdigit() for cell in cells) or cells.isdisjoint((*YES, *NO))
    if not cells <= {*YES, *NO} and numbered and plain(table.name(column)) == "nodule":
        return np.array([_kind(cell) != "other" for cell in table.texts(column)], dtype=bool)
    return table.flags(column, default)


def _nodule_classes(table: Table, column: str, names: set[str]) -> set[str]:
    kinds = {name: _kind(name) for name in names}
    # LUNA16's candidates have the class 0 for no nodule, and MONAI's boxes have the label 0 for a nodule.
    coded = (
        column == "class" and names and all(name.lower() in (*YES, *NO) or name.lstrip("-").isdigit() for name in names)
    )
    unclear_codes = coded and not (names <= set(YES) or (names == {"0"} and plain(table.name(column)) == "label"))
    unclear_words = "unknown" in kinds.values() and (
        "other" in kinds.values() or _names_nodules(names) or (column == "class" and "nodule" in kinds.values())
    )
    if unclear_codes or unclear_words:
        way_out = ", or pass --column class= if all are" if column == "class" else ", once for each"
        raise InputError(
            f"The column {table.name(column)!r} of {table.path} holds {listed(names)}. "
            f"Say which are nodules with --select{way_out}"
        )
    return {name for name, kind in kinds.items() if kind != "other"}
