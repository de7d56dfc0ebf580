"""Finding a table in a file: its header, what each column stands for, and the rows below."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from ..errors import InputError
from .rows import UNCLOSED, Grid, Row, Unclosed, grids
from .table import Table
from .values import MM_PER_UNIT, UNITS, number, plain

logger = logging.getLogger(__name__)

TITLE_ROWS = 50  # how far down the header may stand

# What a header may add in brackets without changing its meaning: a date's format, a DICOM tag, or how to say yes.
_REMARK = re.compile(
    r"(?i)[(\[] *(?:[dmy]+(?:[-/. ][dmy]+){2}|(?:yy)?yymmdd|(?:ddmm|mmdd)(?:yy)?yy|"
    r"[\da-f]{4}[,;] ?[\da-f]{4}|y(?:es)? ?/ ?no?|0/1|1/0|"
    r"(?:0 ?= ?no\W*)?1 ?= ?yes(?:\W*0 ?= ?no)?) *[)\]]"
)

# For each column, other names that stand for it, best first: patterns for a name's letters and digits in lower case.
Aliases = Mapping[str, Sequence[str]]
# A column, or a tuple of columns of which any one will do.
Required = Sequence[str | tuple[str, ...]]


class MissingColumns(InputError):
    """No row of the file names all the columns that are needed."""


def read_table(
    path: Path, columns: Required, aliases: Aliases | None = None, chosen: Mapping[str, str] | None = None
) -> Table:
    """Read the rows below the first that names all ``columns``, whatever separates them.

    Where a column's own name is absent, the first of its ``aliases`` that is present stands for it, with or without
    a unit. ``chosen`` comes before both: it gives the file's name for a column, or "" for one to leave unread.
    """
    aliases = aliases or {}
    chosen = chosen or {}
    wanted = [(one,) if isinstance(one, str) else one for one in columns]
    tables = dict[str, Table]()
    others = list[Grid]()
    absent = wanted
    nearest = list[str]()
    for grid in grids(path):
        rows = iter(grid.rows)
        for _, names in islice(rows, TITLE_ROWS):
            header = _meanings(names, aliases, chosen)
            lacking = [group for group in wanted if not set(map(plain, group)) & set(header)]
            if not lacking:
                tables[grid.sheet] = _table(path, grid, names, header, rows)
                break
            if (len(lacking), -len(names)) < (len(absent), -len(nearest)):
                absent = lacking
                nearest = names
        else:
            others.append(grid)
        if tables and not grid.sheet:
            break
    if not tables:
        found = f"; it has {', '.join(filter(None, nearest))[:200]!r}" if len(absent) < len(wanted) else ""
        raise MissingColumns(
            f"{path} needs a header with the columns {', '.join(group[0] for group in wanted)}; "
            f"it lacks {', '.join(group[0] for group in absent)}{found}"
        )
    filled = {sheet: table for sheet, table in tables.items() if table.rows} or dict([tables.popitem()])
    if len(filled) > 1:
        raise InputError(f"{path} has these columns in the sheets {', '.join(filled)}; save the one to use by itself")
    sheet, table = filled.popitem()
    for column, name in chosen.items():
        if name and not table.has(column):
            raise InputError(f"{path} has no column named {name!r} to read as {column}")
    for other in others if sheet else []:
        _account_for(other, table, {plain(name) for group in wanted[1:] for name in group}, aliases)
    return table


def has_column(path: Path, column: str, aliases: Aliases) -> bool:
    return any(plain(column) in _meanings(names, aliases, {}) for names in header_rows(path))


def header_rows(path: Path) -> Iterator[list[str]]:
    """Every row that may be the header."""
    return (names for grid in grids(path) for _, names in islice(grid.rows, TITLE_ROWS))


def column_choices(pairs: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """From the user's ``COLUMN=NAME`` pairs."""
    by_plain_name = {plain(column): column for column in known}
    choices = {}
    for pair in pairs:
        column, equals, name = pair.partition("=")
        if not equals or plain(column) not in by_plain_name:
            raise InputError(f"--column takes COLUMN=NAME, where COLUMN is one of {', '.join(known)}; not {pair!r}")
        choices[by_plain_name[plain(column)]] = name
    return choices


def _spelling(name: str) -> str:
    return plain(_REMARK.sub("", name[:100])) or plain(name[:100])


def _meanings(names: Sequence[str], aliases: Aliases, chosen: Mapping[str, str]) -> list[str]:
    spelt = list(map(_spelling, names))
    meanings = {_spelling(name): plain(column) for column, name in chosen.items() if plain(name)}
    for column, others in aliases.items():
        if column not in chosen:
            free = [name for name in spelt if name and name not in meanings]
            patterns = (re.compile(f"(?:{pattern})(?:(?:in)?(?:{UNITS}))?") for pattern in (plain(column), *others))
            present = next((name for pattern in patterns for name in free if pattern.fullmatch(name)), None)
            if present:
                meanings[present] = plain(column)
    overruled = set(map(plain, chosen))
    return [meanings.get(name, "" if name in overruled else name) for name in spelt]


def _table(path: Path, grid: Grid, names: list[str], header: list[str], rows: Iterator[Row]) -> Table:
    body = [(line, cells) for line, cells in rows if any(cells) and cells != names]
    for line, cells in body:
        if isinstance(cells, Unclosed) or (grid.separator and _holds_a_row(cells, grid.separator)):
            raise InputError(f"{path}, line {line}: {UNCLOSED}")
        if any(cells[len(names) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells stand under {len(names)} column names; "
                "a comma inside a number or a text needs quotation marks"
            )
    if isinstance(names, Unclosed):
        raise InputError(f"{path}, the header: {UNCLOSED}")
    if body and all(re.fullmatch(f"{UNITS}|", plain(cell)) for cell in body[0][1]):
        names = [f"{name} {unit}".strip() for name, unit in zip_longest(names, body.pop(0)[1], fillvalue="")]
    return Table(path, list(names), header, body, grid.separator)


def _holds_a_row(cells: list[str], separator: str) -> bool:
    """Two stray quotation marks pair up, and turn the rows between them into lines of one cell."""
    for at, cell in enumerate(cells):
        if "\n" in cell:
            first, *others = (line.split(separator) for line in cell.split("\n"))
            # The first line then ends with the rest of its own row, and the others begin as rows do.
            if _same_kinds(first[1:], cells[at + 1 :]) or any(_same_kinds(line[:at], cells[:at]) for line in others):
                return True
    return False


def _same_kinds(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two rows have their numbers, of which there are several, in the same columns."""
    numbers = [
        [at for at, cell in enumerate(cells) if np.isfinite(number(cell, True, MM_PER_UNIT))] for cells in (one, other)
    ]
    return numbers[0] == numbers[1] and len(numbers[0]) > 1


def _account_for(sheet: Grid, table: Table, wanted: set[str], aliases: Aliases) -> None:
    """A sheet that goes on with the table, under another header or none, must not be lost."""
    top = [cells for _, cells in islice(sheet.rows, TITLE_ROWS)]
    named = any(wanted & set(_meanings(names, aliases, {})) and len(list(filter(None, names))) > 2 for names in top)
    if named or any(_same_kinds(cells, own) for cells in top for _, own in table.rows[:TITLE_ROWS]):
        raise InputError(
            f"The sheet {sheet.sheet!r} of {table.path} seems to hold more such rows, under another header or none; "
            "put all rows on one sheet, or save the one to use by itself"
        )
    if top:
        logger.warning("The sheet %r of %s is not read, as it lacks the table's columns.", sheet.sheet, table.path.name)
