"""Nodules from a table: in patient coordinates, or as pixel column and row with an instance number."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry import Array, Nodules
from ..io import ScanSource
from ..tables import Table, read_table
from ..tables.annotations import ALIASES, PIXEL_COLUMNS, POSITION_COLUMNS, by_scan, nodule_diameters, positions
from ..tables.ids import ScanIndex, loose
from ..tables.numbering import SliceNumbers, cited_point

MIN_MEDIAN_MM = 2.0  # ours: smaller diameters are centimetres


def read_label_table(path: Path, scans: list[ScanSource]) -> tuple[dict[str, Nodules], dict[str, str]]:
    """Nodules by the table's ids, and the patient of each id where a second column gives one."""
    aliases = {**ALIASES, "patient": ("patient id",), "series": ("series number",)}
    whole, index = read_table(path, ["seriesuid", "diameter_mm"], aliases), ScanIndex(scans)
    _refuse_row_numbers(whole, scans)
    if whole.has(*POSITION_COLUMNS):
        centers = positions(table := whole.filled_in(*POSITION_COLUMNS, "diameter_mm"))
    elif whole.has(*PIXEL_COLUMNS):
        centers = _from_pixels(table := whole.filled_in(*PIXEL_COLUMNS, "diameter_mm"), index)
    else:
        raise InputError(
            f"{path} needs the columns {', '.join(POSITION_COLUMNS)} (LPS mm), or {', '.join(PIXEL_COLUMNS)} (pixels)"
        )
    diameters = nodule_diameters(table)
    if len(diameters) and np.median(diameters) < MIN_MEDIAN_MM:
        raise InputError(f"The median diameter in {path} is {np.median(diameters):g}; diameters must be in mm, not cm")
    patients = dict(zip(whole.ids(), whole.texts("patient"), strict=True)) if whole.has("patient") else {}
    return dict.fromkeys(whole.ids(), Nodules.of()) | by_scan(table, centers, diameters), patients


def _refuse_row_numbers(table: Table, scans: list[ScanSource]) -> None:
    """A column named "ID" may only count the rows, while one with a name of its own holds the scans."""
    if table.rows and table.ids() == [str(number + 1) for number in range(len(table.rows))]:
        known = {loose(name) for scan in scans for name in (scan.seriesuid, scan.facts.patient) if name}
        expected = {"seriesuid", "patient", "series", *(name.lower().replace("_", "") for name in ALIASES)}
        for column in (name for name in table.header if name not in expected and table.header.count(name) == 1):
            if (cells := list(map(loose, table.texts(column)))) != table.ids() and set(cells) <= known:
                raise InputError(
                    f"In {table.path} the id column counts the rows; if {column!r} names the scans, call it seriesuid"
                )


def _from_pixels(table: Table, index: ScanIndex) -> Array:
    columns, rows, instances = map(table.numbers, PIXEL_COLUMNS)
    table.require(instances == np.rint(instances), "instance_number", "a whole number")
    series = table.optional_numbers("series") if table.has("series") else np.full(len(rows), np.nan)
    numbered, centers = lru_cache(16)(SliceNumbers.of), np.zeros((len(rows), 3))
    for row, name in enumerate(table.ids()):
        cited = int(series[row]) if np.isfinite(series[row]) else None
        try:
            if meant := index.meant_by(name, cited is not None):
                axial = [scan for scan in meant if not scan.coverage or scan.coverage.axial] or meant
                numberings = [numbered(scan, "instance") for scan in axial]
                centers[row] = cited_point(numberings, cited, int(instances[row]), (columns[row], rows[row]))
        except InputError as error:
            raise InputError(f"{table.place(row)}, scan {name}: {error}") from error
    return centers
