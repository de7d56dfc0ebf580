"""A sentence as the table of skipped labels shows it.

No rule can tell every name from a word, so only what the reader knows is shown: its vocabulary, sizes and images.
"""

import re

from . import vocabulary
from .lobe_names import LOBE
from .priors import PAST
from .references import MARK, Reference
from .sizes import SIZE

_HIDDEN = "..."
_ADDRESS = re.compile(r"[^\s§]*(?:@|://|www\.)[^\s§]*")
# Known words that are also names, as in "Dr. Small".
_TITLE_AND_NAME = re.compile(
    r"\b(?:dr|drs|doctor|prof|mr|mrs|ms|miss|patient|signed by|dictated by)\b\.?(?: [a-z'-]+){1,2}"
)
_COMMON_NAMES = re.compile(r"\b(?:best|long|small|major|minor|(?<!ground[ -])glass)\b(?! fissure| nodul)")
_KNOWN = [
    MARK,
    SIZE,
    LOBE,
    PAST,
    vocabulary.NODULE,
    vocabulary.OTHER_FINDING,
    vocabulary.ORGAN,
    vocabulary.LUNG,
    vocabulary.HILAR,
    vocabulary.NEGATION,
    vocabulary.GONE,
    vocabulary.DOUBTFUL,
    vocabulary.NOT_AXIAL,
    vocabulary.FILLER,
    vocabulary.any_of("with, or, but, not, multiple, several, scattered, few, bilateral"),
]
_WORD = re.compile(r"[^\s,;:()\[\]/-]+")


def redacted(marked: str, references: list[Reference]) -> str:
    """A marked sentence with its images written out, and dots for every other word or number that is unknown."""
    for private in (_ADDRESS, _TITLE_AND_NAME, _COMMON_NAMES):
        marked = private.sub(_HIDDEN, marked)
    known: set[int] = set()
    for pattern in _KNOWN:
        for match in pattern.finditer(marked):
            known.update(range(*match.span()))
    shown = _WORD.sub(lambda word: word[0] if known.issuperset(range(*word.span())) else _HIDDEN, marked)
    shown = re.sub(r"\.\.\.(?:[ /-]*\.\.\.)+", _HIDDEN, shown)
    return MARK.sub(lambda mark: ", ".join(map(str, references[int(mark[1])])), shown)
