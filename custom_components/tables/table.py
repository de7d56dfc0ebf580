"""CSV and xlsx tables, as programs and people save them."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from io import StringIO
from itertools import islice
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry import Array
from ..io.files import written_whole

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
TITLE_ROWS = 50  # how far down the header may stand
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[=+\-@]")

Aliases = Mapping[str, Sequence[str]]
Rows = Iterable[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # in lower case, letters and digits only
    rows: list[tuple[int, list[str]]]  # line number and cells
    decimal_comma: bool

    def has(self, *columns: str) -> bool:
        return all(_plain(column) in self.header for column in columns)

    def texts(self, column: str) -> list[str]:
        return [as_text(cell) for cell in self._cells(column)]

    def ids(self, column: str = "seriesuid") -> list[str]:
        ids = self.texts(column)
        self.require(np.array(list(map(bool, ids)), dtype=bool), column, "an id")
        whole = [not re.fullmatch(r"\d[.,]\d+e\+\d+", name.lower()) for name in ids]
        self.require(np.array(whole, dtype=bool), column, "a whole id, not one that a spreadsheet has rounded")
        return ids

    def optional_numbers(self, column: str) -> Array:
        """NaN for a cell that holds no number."""
        cells = self.texts(column)
        return np.array([_number(cell.replace(",", ".") if self.decimal_comma else cell) for cell in cells])

    def numbers(self, column: str) -> Array:
        values = self.optional_numbers(column)
        self.require(np.isfinite(values), column, "a plain number, such as 12.5")
        return values

    def filled_in(self, *columns: str) -> "Table":
        """Without the rows that leave all of these columns empty, as the row of a scan with no nodule does."""
        cells = zip(*(self._cells(column) for column in columns), strict=True)
        return replace(self, rows=[row for row, given in zip(self.rows, cells, strict=True) if any(given)])

    def place(self, row: int) -> str:
        return f"{self.path.name}, line {self.rows[row][0]}"

    def require(self, valid: Array, column: str, wanted: str) -> None:
        """Name the first row whose cell in ``column`` is not ``valid``."""
        if not valid.all():
            row = int(np.argmin(valid))
            raise InputError(f"{self.place(row)}: {column} must be {wanted}, not {self._cells(column)[row]!r}")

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


def read_table(path: Path, columns: Sequence[str], aliases: Aliases | None = None) -> Table:
    """Read the rows below the first that names all ``columns``, whatever separates them.

    Where a column's own name is absent, the first of its ``aliases`` that is present stands for it.
    """
    wanted = set(map(_plain, columns))
    tables, nearest = [], list[str]()
    for rows, decimal_comma in readings(path):
        rows = iter(rows)
        for _, names in islice(rows, TITLE_ROWS):
            header = _canonical(names, aliases or {})
            if wanted <= set(header):
                tables.append(Table(path, header, _body(path, names, rows), decimal_comma))
                break
            nearest = max(nearest, header, key=lambda names: len(wanted & set(names)))
        if tables and not _is_workbook(path):
            break
    if len(tables) > 1:
        raise InputError(f"{path} has {len(tables)} sheets with these columns; save the one to use by itself")
    if not tables:
        absent = [column for column in columns if _plain(column) not in nearest]
        raise InputError(f"{path} needs a header with the columns {', '.join(columns)}; it lacks {', '.join(absent)}")
    return tables[0]


def has_column(path: Path, column: str, aliases: Aliases) -> bool:
    tops = (names for rows, _ in readings(path) for _, names in islice(rows, TITLE_ROWS))
    return any(_plain(column) in _canonical(names, aliases) for names in tops)


def readings(path: Path) -> Iterator[tuple[Rows, bool]]:
    """Each way to see the file as rows (by sheet, or by separator), and whether a comma is then a decimal mark."""
    if _is_workbook(path):
        yield from ((rows, True) for rows in _sheets(path))
        return
    text = read_text(path)
    for separator in ",;\t|":
        yield _csv_rows(path, text, separator), separator != ","


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _csv_rows(path: Path, text: str, separator: str) -> Rows:
    reader = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        yield from ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}; a quotation mark may be unclosed") from error


def _sheets(path: Path) -> list[Rows]:
    import openpyxl

    def text(value: object) -> str:
        return "" if value is None else str(value).strip()

    try:
        book = openpyxl.load_workbook(path, data_only=True)
    except Exception as error:  # The archive, the XML and openpyxl each have errors of their own.
        raise InputError(f"Cannot open {path} as an xlsx workbook: {error}") from error
    return [
        [(line, list(map(text, row))) for line, row in enumerate(sheet.iter_rows(values_only=True), start=1)]
        for sheet in book.worksheets
    ]


def _canonical(names: Sequence[str], aliases: Aliases) -> list[str]:
    header = list(map(_plain, names))
    for column, others in aliases.items():
        if present := next((name for name in map(_plain, (column, *others)) if name in header), None):
            header = [_plain(column) if name == present else name for name in header]
    return header


def _body(path: Path, names: list[str], rows: Rows) -> list[tuple[int, list[str]]]:
    body = [(line, cells) for line, cells in rows if any(cells) and cells != names]
    for line, cells in body:
        if any(cells[len(names) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells stand under {len(names)} column names; "
                "a comma inside a number or a text needs quotation marks"
            )
    return body


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write numbers at full precision, and text so that a spreadsheet shows it as text."""
    with written_whole(path) as draft, draft.open("w", newline="", encoding="utf-8", errors="replace") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _inert(text: str) -> str:
    text = re.sub(r"[\x00-\x1f]", " ", text)
    return f"'{text}" if _FORMULA.match(text) else text


def as_text(cell: str) -> str:
    """Undo the apostrophe that ``write_table`` puts before a would-be formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _number(cell: str) -> float:
    try:
        return float(unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").removesuffix("mm"))
    except ValueError:
        return math.nan
