"""A table that has been read, and writing one."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry import Array
from ..io.files import atomic_write
from .rows import OTHER_WORKBOOKS, Row
from .values import MAY_BE_THOUSANDS, MISSING, MM_PER_UNIT, NO, SHORT_DATE, UNITS, YES, date_readings, number, plain
from .workbooks import WORKBOOK_SUFFIXES, Uncalculated

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, *OTHER_WORKBOOKS)
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[=+\-@]")


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]  # of the columns, as the file spells them
    header: list[str]  # what each column stands for, in lower case, letters and digits only
    rows: list[Row]
    separator: str  # empty for a workbook

    def has(self, *columns: str) -> bool:
        return all(plain(column) in self.header for column in columns)

    def name(self, column: str) -> str:
        return self.names[self.header.index(plain(column))]

    def unit(self, column: str) -> str:
        """The unit that ends the column's name, if one does."""
        unit = re.search(f"({UNITS})$", plain(self.name(column)))
        return unit[1] if unit else ""

    def texts(self, column: str) -> list[str]:
        """Empty texts for a column that is absent."""
        return [as_text(cell).replace("\N{NO-BREAK SPACE}", " ") for cell in self._cells(column)]

    def given(self, column: str) -> Array:
        """Which rows have something in this column that does not say "none"."""
        return np.array([cell.lower() not in MISSING for cell in self._cells(column)], dtype=bool)

    def optional_ids(self, column: str) -> list[str]:
        ids = self.texts(column)
        whole = [not re.fullmatch(r"\d([.,]\d+)?e\+\d+", name.lower()) for name in ids]
        self.require(whole, column, "a whole id, not one that a spreadsheet has rounded")
        return ids

    def ids(self, column: str = "seriesuid") -> list[str]:
        ids = self.optional_ids(column)
        self.require(list(map(bool, ids)), column, "an id")
        return ids

    def optional_numbers(self, column: str, units: Mapping[str, float] = MM_PER_UNIT) -> Array:
        """NaN for a cell that holds no number. One of ``units``, in the cell or in the column's name, is applied."""
        unit = self.unit(column) if self.has(column) else ""
        with suppress(ValueError):  # A program's table holds only plain numbers, and may hold millions.
            return np.array([float(cell) for cell in self._cells(column)]) * units.get(unit, 1.0)
        cells = self.texts(column)
        values = np.array([number(cell, self.separator != ",", units, unit) for cell in cells])
        # Where the other cells have one decimal mark, the other mark may set off thousands.
        marks = {
            mark for cell in cells if not MAY_BE_THOUSANDS.fullmatch(cell) for mark in re.findall(r"([.,])\d+$", cell)
        }
        if len(marks) == 1:
            values[[bool(MAY_BE_THOUSANDS.fullmatch(cell)) and min(marks) not in cell for cell in cells]] = np.nan
        return values

    def numbers(self, column: str) -> Array:
        values = self.optional_numbers(column)
        self.require(np.isfinite(values), column, "a plain number, such as 12.5")
        return values

    def numbers_or_none(self, column: str, units: Mapping[str, float] = MM_PER_UNIT) -> Array:
        """NaN where a cell is empty or the column is absent. Any other cell must be a number."""
        values = self.optional_numbers(column, units)
        self.require(np.isfinite(values) | ~self.given(column), column, "a plain number, such as 12.5, or empty")
        return values

    def flags(self, column: str, default: bool) -> Array:
        cells = [cell.lower() for cell in self.texts(column)]
        self.require([cell in (*YES, *NO, "") for cell in cells], column, "yes or no, or 1 or 0")
        return np.array([cell in YES if cell else default for cell in cells], dtype=bool)

    def dates(self, column: str) -> list[frozenset[str]]:
        """For each row, the days (YYYYMMDD) that its cell may mean: none if it is empty, and two for 01/02/2024.

        One row that can only be day-first, or only month-first, settles that for the column, as does dd/mm in its name.
        """
        cells = self.texts(column)
        given = self.given(column)
        readings = {cell: date_readings(cell) for cell in set(np.array(cells, dtype=object)[given])}
        self.require([bool(readings.get(cell, True)) for cell in cells], column, "a date, such as 2024-01-15")
        orders = {"day-first", "month-first"}
        orders = orders.intersection(*readings.values()) or orders
        short = [days for cell, days in readings.items() if SHORT_DATE.match(cell)]
        if short and all("year-first" in days for days in short):
            orders = {"year-first", *orders.intersection(*readings.values())}
            orders |= {order for days in readings.values() if "year-first" not in days for order in days}
        stated = re.search(r"dd\W?mm\W?yy|mm\W?dd\W?yy|yy\W?mm\W?dd", self.name(column).lower()) if readings else None
        if stated:
            order = {"d": "day-first", "m": "month-first", "y": "year-first"}[stated[0][0]]
            orders = {order} if all(order in days for days in readings.values()) else orders
        return [frozenset(day for order, day in readings.get(cell, {}).items() if order in orders) for cell in cells]

    def other_columns(self, read: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
        """The name and the cells of each column that stands for none of those that are ``read``."""
        known = {"", *map(plain, read)}
        for at, meaning in enumerate(self.header):
            if meaning not in known:
                yield self.names[at], [cells[at] if at < len(cells) else "" for _, cells in self.rows]

    def where(self, kept: Iterable[bool]) -> Self:
        return replace(self, rows=[row for row, keep in zip(self.rows, kept, strict=True) if keep])

    def filled_in(self, *columns: str) -> Self:
        """Without the rows that leave all of these columns empty, as the row of a scan with no nodule does."""
        return self.where(np.any([self.given(column) for column in columns], axis=0))

    def place(self, row: int) -> str:
        return f"{self.path.name}, line {self.rows[row][0]}"

    def require(self, valid: ArrayLike, column: str, wanted: str) -> None:
        """Name the first row whose cell in ``column`` is not ``valid``."""
        if not np.all(valid):
            row = int(np.argmin(np.asarray(valid)))
            name = self.name(column) if self.has(column) else column
            raise InputError(f"{self.place(row)}: {name} must be {wanted}, not {self._cells(column)[row][:80]!r}")

    def _cells(self, column: str) -> list[str]:
        if not self.has(column):
            return [""] * len(self.rows)
        if self.header.count(plain(column)) > 1:
            raise InputError(f"{self.path} has more than one column named {self.name(column)}")
        at = self.header.index(plain(column))
        cells = [cells[at] if at < len(cells) else "" for _, cells in self.rows]
        for row, cell in enumerate(cells):
            if isinstance(cell, Uncalculated):
                raise InputError(
                    f"{self.place(row)}: {self.name(column)} is a formula that was saved without its value; "
                    "open the workbook in a spreadsheet program and save it again"
                )
        return cells


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write numbers at full precision, and text so that a spreadsheet shows it as text."""
    with atomic_write(path) as draft, draft.open("w", newline="", encoding="utf-8", errors="replace") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _inert(text: str) -> str:
    text = re.sub(r"[\x00-\x1f]", " ", text)
    return f"'{text}" if _FORMULA.match(text) else text


def as_text(cell: str) -> str:
    """Undo the apostrophe that ``write_table`` puts before a would-be formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
