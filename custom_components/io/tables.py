"""CSV tables as programs and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry import Array
from .files import written_whole

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # in lower case, without spaces or underscores
    rows: list[tuple[int, list[str]]]  # line number and cells
    decimal_comma: bool

    def has(self, column: str) -> bool:
        return _plain(column) in self.header

    def texts(self, column: str) -> list[str]:
        return [as_text(cell) for cell in self._cells(column)]

    def numbers(self, column: str) -> Array:
        cells = self._cells(column)
        values = np.array([_number(cell.replace(",", ".") if self.decimal_comma else cell) for cell in cells])
        self.require(np.isfinite(values), column, "a plain number")
        return values

    def require(self, valid: Array, column: str, wanted: str) -> None:
        """Name the first row whose cell in ``column`` is not ``valid``."""
        if not valid.all():
            at = int(np.argmin(valid))
            found = self._cells(column)[at]
            raise InputError(f"{self.path}, line {self.rows[at][0]}: {column} must be {wanted}, not {found!r}")

    def _cells(self, column: str) -> list[str]:
        if self.header.count(_plain(column)) > 1:
            raise InputError(f"{self.path} has more than one column named {column}")
        at = self.header.index(_plain(column))
        return [cells[at] if at < len(cells) else "" for _, cells in self.rows]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8 (in Excel: 'CSV UTF-8')") from error
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}") from error


def read_table(path: Path, columns: Sequence[str]) -> Table:
    """Read the rows below the first line that names all ``columns``, whatever separates them."""
    lines = StringIO(read_text(path)).readlines()
    wanted = set(map(_plain, columns))
    for start, line in enumerate(lines[:50]):
        for separator in ",;\t|":
            header = [_plain(cell.strip(' "')) for cell in line.strip("\n").split(separator)]
            if wanted <= set(header):
                return _table_below(path, lines, start, separator)
    found = lines[0].strip()[:200] if lines else ""
    raise InputError(f"{path} needs a header with the columns {', '.join(columns)}; its first line is {found!r}")


def _table_below(path: Path, lines: list[str], start: int, separator: str) -> Table:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    try:
        (_, names), *rows = [(start + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}") from error
    rows = [(line, cells) for line, cells in rows if any(cells) and cells != names]
    for line, cells in rows:
        if any(cells[len(names) :]):
            raise InputError(f"{path}, line {line}: {len(cells)} cells stand under {len(names)} column names")
    return Table(path, list(map(_plain, names)), rows, decimal_comma=separator != ",")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write numbers at full precision, and text so that a spreadsheet shows it as text."""
    with written_whole(path) as draft, draft.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        for row in rows:
            writer.writerow(f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row)


def as_text(cell: str) -> str:
    """Undo the apostrophe that ``write_table`` puts before a would-be formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _plain(name: str) -> str:
    return re.sub(r"[\s_]", "", name.lower())


def _number(cell: str) -> float:
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan
