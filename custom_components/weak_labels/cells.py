"""The cells that tables of weak labels share: a lobe, a size and a type."""

import logging
import re
from collections.abc import Mapping

import numpy as np

from ..anatomy import LOBES
from ..errors import counted
from ..tables import Table
from ..tables.values import MISSING
from .reports.lobe_names import lobes_named, merged, places_named
from .reports.nodule_types import type_named

logger = logging.getLogger(__name__)

UNKNOWN = (*MISSING, ".n", ".m", ".s", "other")  # SAS writes a missing value as a dot and a letter.
_OTHER_LOCATION = 8  # NLST's code
_SHORT_TYPES = {"mixed": "part-solid", "ps": "part-solid", "gg": "ground-glass", "soft tissue": "solid"}


def lobes_of_code(code: float) -> tuple[str, ...]:
    """NLST numbers the lobes from 1 to 6."""
    return (LOBES[int(code) - 1],) if code in range(1, len(LOBES) + 1) else ()


def lobes_of_cell(cell: str) -> tuple[str, ...] | None:
    """None for a cell that makes no sense as a lobe."""
    words = cell.lower().replace("_", " ")
    if words in UNKNOWN:
        return ()
    if re.fullmatch(r"\d([.,]0+)?", words):
        code = int(words[0])
        return () if code == _OTHER_LOCATION else lobes_of_code(code) or None
    return merged(lobes_named(words) or lobes_named(f"{words} lobe") or places_named(f"{words} lung")) or None


def diameters_mm(table: Table, column: str) -> list[float | None]:
    """None where the column is absent, or a cell is empty or 0."""
    values = table.optional_numbers(column)
    unknown = np.array([cell.lower() in UNKNOWN for cell in table.texts(column)], dtype=bool)
    table.require(np.isfinite(values) | unknown, column, "a plain number, or empty")
    return [round(float(value), 4) if value > 0 else None for value in values]


def nodule_types(table: Table, column: str, codes: Mapping[float, str | None]) -> list[str | None]:
    """From words, or from ``codes``. Scales differ, so any other number gives no type."""
    types = []
    unread = []
    for cell, number in zip(table.texts(column), table.optional_numbers(column), strict=True):
        words = " ".join(cell.lower().replace("_", " ").split())
        found = codes.get(number) or _SHORT_TYPES.get(words) or type_named(words)
        if not found and number not in codes and words not in UNKNOWN:
            unread.append(cell)
        types.append(found)
    if unread:
        logger.warning(
            "%s no type: the %s, such as %r, is not solid, part-solid or ground-glass.",
            counted(len(unread), "row gets", "rows get"),
            table.name(column),
            unread[0][:80],
        )
    return types
