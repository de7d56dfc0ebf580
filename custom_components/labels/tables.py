"""Nodules from a table: in patient coordinates, or as pixel column and row with an instance number."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry import Array, Nodules
from ..io import ScanSource
from ..io.annotations import ALIASES, PIXEL_COLUMNS, POSITION_COLUMNS, by_scan, nodule_diameters, positions
from ..io.ids import match_ids
from ..io.numbering import SliceNumbers
from ..io.tables import Table, read_table


def read_label_table(path: Path, scans: list[ScanSource]) -> tuple[dict[str, Nodules], dict[str, str]]:
    """Nodules by the table's ids, and the patient of each id where a second column gives one."""
    table = read_table(path, ["seriesuid", "diameter_mm"], {**ALIASES, "patient": ("patient id",)})
    if table.has(*POSITION_COLUMNS):
        centers = positions(table)
    elif table.has(*PIXEL_COLUMNS):
        centers = _from_pixels(table, match_ids(table.ids(), scans))
    else:
        raise InputError(
            f"{path} needs the columns {', '.join(POSITION_COLUMNS)} (LPS mm), or {', '.join(PIXEL_COLUMNS)} (pixels)"
        )
    patients = dict(zip(table.ids(), table.texts("patient"), strict=True)) if table.has("patient") else {}
    return by_scan(table, centers, nodule_diameters(table)), patients


def _from_pixels(table: Table, scans: Mapping[str, ScanSource]) -> Array:
    columns, rows, instances = map(table.numbers, PIXEL_COLUMNS)
    table.require(instances == np.rint(instances), "instance_number", "a whole number")
    centers, ids = np.zeros((len(rows), 3)), np.array(table.ids())
    for name, scan in scans.items():
        numbering = None
        for row in np.flatnonzero(ids == name).tolist():
            try:
                numbering = numbering or SliceNumbers.of(scan, "instance")
                centers[row] = numbering.frame(int(instances[row])).point_lps_mm(columns[row], rows[row])
            except InputError as error:
                raise InputError(f"{table.place(row)}, scan {name}: {error}") from error
    return centers
