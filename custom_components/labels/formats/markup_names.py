"""Which of a Slicer file's markups are nodules, by the names of the point, of its node and of the file."""

import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ...tables.exams import ScanIndex
from ...tables.file_names import title_of
from ..marks import Mark, Reading
from ..names import is_selected, kind_of_name, listed, words_of
from ..options import LabelOptions
from .slicer_readings import markups_stem

logger = logging.getLogger(__name__)

NamedMark = tuple[Mark, Sequence[str]]  # with its own name first, and then its node's
# Slicer's own names, and words for a nodule's place or measure.
_IDLE_WORD = re.compile(
    r"\b(?:[a-z]|\d+|oc|cc|markups?|fiducials?|points?|list|line|closed|curve|box|roi|"
    r"[rl][uml]l|lingula|left|right|upper|middle|lower|lobe|lung|long|short|axis|diameter|cent(?:er|re)|[cm]m)\b"
)
_CROPPING_BOX = re.compile(r"(?i)(?:volume rendering|crop volume) roi")  # Slicer's tools make these.


def reading_of_markups(path: Path, marks: Sequence[NamedMark], options: LabelOptions, index: ScanIndex) -> Reading:
    stem = markups_stem(path)
    spellings = [[one for name in (*names, stem) for one in _spellings(name, index)] for _, names in marks]
    if options.select:
        kept = [any(is_selected(name, options.select) for name in names) for names in spellings]
    else:
        kept = _are_nodules(marks, stem, index)
    left_out = [names[0] for names, keep in zip(spellings, kept, strict=True) if not keep]
    if left_out:
        logger.info("%s: not read as nodules: %s", path.name, listed(left_out))
    return Reading(
        [mark for (mark, _), keep in zip(marks, kept, strict=True) if keep],
        names=[name for names in spellings for name in names],
        is_of_nodules=any(kept) or not marks,
    )


def _spellings(name: str, index: ScanIndex) -> list[str]:
    return list(filter(None, [name, _title(name, index)]))


def _title(name: str, index: ScanIndex) -> str:
    """Slicer labels a point with its node's name and a number, and a node may be named after its scan."""
    unnumbered = re.sub(r"-\d+$", "", name)
    titles = [title_of(one, index) for one in (name, unnumbered)]
    return min(titles, key=len)


def _telling_words(name: str, index: ScanIndex) -> tuple[str, str]:
    """The name's kind, and those of its words that could say what it marks."""
    if _CROPPING_BOX.match(name):
        return "other", ""
    title = _title(name, index)
    words = " ".join(_IDLE_WORD.sub("", words_of(title)).split())
    return "nodule" if kind_of_name(title) == "nodule" else kind_of_name(words), words


def _are_nodules(marks: Sequence[NamedMark], stem: str, index: ScanIndex) -> list[bool]:
    """A markup with a size is a nodule under any unknown name, unless the file also marks other things."""
    kinds = []
    words = []
    for _, names in marks:
        own = [_telling_words(name, index) for name in names]
        told = [kind for kind, _ in (*own, _telling_words(stem, index)) if kind in ("nodule", "other")]
        unknown = [said for kind, said in own if kind == "unknown"]
        kinds.append(told[0] if told else "unknown" if unknown else "unnamed")
        words.append(unknown[0] if unknown else "")
    doubtful = [mark for (mark, _), kind in zip(marks, kinds, strict=True) if kind == "unknown"]
    unlike_points = len(set(words)) > 1 and any(math.isnan(mark.diameter_mm) for mark in doubtful)
    if unlike_points or (doubtful and "other" in kinds):
        shown = listed([next(filter(None, names), stem) for _, names in marks])
        raise InputError(f"it holds {shown}; say which are nodules with --select NAME, or --select '*' if all are")
    return [kind != "other" for kind in kinds]
