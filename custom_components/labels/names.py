"""Telling from a segment's or a class's name whether it is a nodule, and who drew it."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

from ..errors import InputError

logger = logging.getLogger(__name__)

# Each is matched against a name's words, in lower case and with digits set apart.
_DENIED = re.compile(
    r"\b(?:non?|not(?: an?)?|pseudo|excluded?) ?(?:nodul|lesion|tumo)|nodule free|false pos|\bfp\b|\bgtv ?l?n"
)
_OUTSIDE_THE_LUNG = re.compile(
    r"^(?:(?:left|right|[lr]) )?(?:liver|hepatic|kidney|renal|spleen|splenic|thyroid|adrenal|breast|bone|rib|brain)\b"
    r"|\bplaques?$"
)
_ROUND_A_LESION = re.compile(
    r"\b(?:[pci]tv[a-z]?|ring|minus)\b|\blungs? (?:\w+ )?gtv"
)  # a plan's margins and remainders
_NODE = re.compile(r"\b(?:nodes?|nodal|lymph\w*|ln)\b")
_LESION = re.compile(
    r"nodul|tumou?r|lesion|neoplas|cancer|carcinom|metasta|\b(?:i?gtv[a-z]*|mass(?:es)?|gg[on]|spn|psn|pfn|core|"
    r"(?:part|sub|semi|non)?solid|ground ?glass|(?:non)?calcified|benign|malignant|spiculated|cavitary|perifissural|"
    r"subpleural|juxtapleural|granuloma|mixed)\b"
)
_OTHER = re.compile(
    r"\b(?:background|lungs?|lobes?|body|external|skin|patient|couch|table|heart|(?:spinal ?)?cord|spine|o?esophagus|"
    r"trachea|airways?|bronch\w+|carina|vessels?|arter\w+|veins?|aorta|liver|kidneys?|spleen|thyroid|adrenal|bones?|"
    r"ribs?|chest ?wall|iso(?:cent(?:er|re))?|effusion|atelectasis|consolidation|emphysema|fibrosis|cysts?|"
    r"calcification|pneumonia|normal|negative|scar\w*|art[ie]facts?)\b"
)
_READER = re.compile(r"\b(?:reader|rad(?:iologist)?|observer|rater|annotator|expert) (?:\d+|[a-z])\b")
_UNNAMED = re.compile(r"(?:\b(?:segment(?:ation)?|seg|label|roi|mask|structure|region|finding|foreground|\d+)\b ?)*")


def words_of(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def kind_of_name(name: str) -> str:
    """``nodule``, ``other``, ``unnamed`` for a name such as Segment_1, or ``unknown``."""
    words = _READER.sub("", words_of(name)).strip()
    if _DENIED.search(words) or _ROUND_A_LESION.search(words):
        return "other"
    if _NODE.search(words):  # One within the lung is often counted as a nodule.
        return "unknown" if re.search("nodul|intrapulm|fissur", words) else "other"
    if _OUTSIDE_THE_LUNG.search(words):  # A metastasis in the lung may be named after its primary.
        return "unknown" if re.search(r"metasta|\bmets?\b|lung|pulmon", words) else "other"
    if _LESION.search(words):
        return "nodule"
    if _OTHER.search(words):
        return "other"
    return "unnamed" if _UNNAMED.fullmatch(words) else "unknown"


def without_lesions(words: str) -> str:
    """What a name's words say besides which nodule, or which kind of nodule, is meant."""
    return re.sub(rf"\w*(?:{_LESION.pattern})\w*(?: \d+)?", "", words)


def reader_named(name: str) -> str:
    reader = _READER.search(words_of(name))
    return reader[0] if reader else ""


def is_selected(name: str, select: Sequence[str]) -> bool:
    """``select`` holds names, in any letter case, in which ``*`` stands for anything."""
    name = name.casefold()
    return any(name == one.casefold() or fnmatchcase(name, one.casefold()) for one in select)


def nodule_names(names: Mapping[str, str], select: Sequence[str], source: str) -> set[str]:
    """Those of a file's names that stand for nodules.

    Each name comes with the kind that the file codes for it. That counts only where the name says nothing, since
    programs fill in a default.
    """
    if select:
        kept = {name for name in names if is_selected(name, select)}
    else:
        kinds = {name: kind_of_name(name) for name in names}
        for name, coded in names.items():
            if kinds[name] in ("unnamed", "unknown") and coded in ("nodule", "other"):
                kinds[name] = coded
        if "unknown" in kinds.values() and len(kinds) > 1:
            raise InputError(f"it holds {listed(names)}; say which are nodules with --select NAME, once for each name")
        kept = {name for name, kind in kinds.items() if kind != "other"}
    left_out = set(names) - kept
    if left_out:
        logger.info("%s: not read as nodules: %s", source, listed(left_out))
    return kept


def listed(names: Collection[str]) -> str:
    shown = [repr(name) for name in sorted(set(names))]
    return ", ".join(shown if len(shown) <= 20 else [*shown[:20], "..."])
