"""Tables in LUNA16's layout: nodules, excluded findings, detections and lists of scans."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry import Array, Nodules
from ..io.dicom import SeriesFacts
from ..io.sources import ScanSource
from .ids import ID_ALIASES
from .table import Table, as_text, has_column, read_table, readings

POSITION_COLUMNS = ("coordX", "coordY", "coordZ")
PIXEL_COLUMNS = ("column", "row", "instance_number")
ALIASES = {
    "seriesuid": ID_ALIASES,
    **{f"coord{axis}": (f"{axis} mm", f"coord {axis} mm", f"{axis} lps", f"center {axis}", axis) for axis in "XYZ"},
    "diameter_mm": ("diameter", "size mm", "size", "diam mm", "diam"),
    "probability": ("score",),
    "column": ("col", "pixel column", "pixel x", "x px"),
    "row": ("pixel row", "pixel y", "y px"),
    "instance_number": ("instance", "image number", "slice number", "slice", "image"),
}
UNSIZED_FINDING_MM = 10.0  # LUNA16's: what a negative diameter among the excluded findings stands for
MAX_DIAMETER_MM = 300.0  # ours
STATUSES = ("ok", "failed", "skipped")


def read_annotations(path: Path) -> dict[str, Nodules]:
    """Labelled nodules by scan."""
    table = _located_table(path, "diameter_mm").filled_in(*POSITION_COLUMNS, "diameter_mm")
    return by_scan(table, positions(table), nodule_diameters(table))


def read_excluded(path: Path | None) -> dict[str, Nodules]:
    """Findings by scan that count as neither nodules nor false positives."""
    if path is None:
        return {}
    table = _located_table(path, "diameter_mm")
    diameters = table.numbers("diameter_mm")
    return by_scan(table, positions(table), np.where(diameters <= 0, UNSIZED_FINDING_MM, diameters))


def read_detections(path: Path) -> dict[str, Nodules]:
    """Scored marks by scan. LUNA16's submissions give no diameters, which are then 0."""
    table = _located_table(path, "probability")
    diameters = np.nan_to_num(table.optional_numbers("diameter_mm")) if table.has("diameter_mm") else 0.0
    return by_scan(table, positions(table), diameters, table.numbers("probability"))


def read_scan_list(path: Path) -> list[ScanSource]:
    """The scans in LUNA16's bare list of ids, or in a table with an id column, such as ``scans.csv``."""
    if has_column(path, "seriesuid", ALIASES):
        table = read_table(path, ["seriesuid"], ALIASES)
        patients, stand_ins, statuses = (
            table.texts(name) if table.has(name) else [blank] * len(table.rows)
            for name, blank in (("patient_id", ""), ("searched_instead", ""), ("status", "ok"))
        )
        statuses = [status.lower() for status in statuses]
        table.require(np.isin(statuses, STATUSES), "status", f"one of {', '.join(STATUSES)}")
        scans = [
            ScanSource(
                name,
                path,
                facts=SeriesFacts(patient=patient),
                skipped="it was skipped" * (status == "skipped"),
                stand_in=other,
            )
            for name, patient, other, status in zip(table.ids(), patients, stand_ins, statuses, strict=True)
        ]
    else:
        scans = [ScanSource(name, path) for name in _bare_ids(path)]
    if all(scan.skipped for scan in scans):
        raise InputError(f"{path} lists no scans to score")
    return list({scan.seriesuid: scan for scan in scans}.values())


def _bare_ids(path: Path) -> list[str]:
    """With no header, a title or a second column would pass for a scan and lower the false-positive rate."""
    ids: list[str] = []
    for line, cells in next(readings(path))[0]:
        if len(words := " ".join(cells).replace(";", " ").split()) > 1 or re.match("sep=|```", "".join(words)):
            raise InputError(f"{path.name}, line {line}: give one id a line, or a header with seriesuid")
        ids += map(as_text, words)
    return ids


def _located_table(path: Path, column: str) -> Table:
    return read_table(path, ["seriesuid", *POSITION_COLUMNS, column], ALIASES)


def positions(table: Table) -> Array:
    return np.column_stack([table.numbers(name) for name in POSITION_COLUMNS])


def nodule_diameters(table: Table) -> Array:
    diameters = table.numbers("diameter_mm")
    table.require((diameters > 0) & (diameters < MAX_DIAMETER_MM), "diameter_mm", "a nodule's diameter in mm")
    return diameters


def by_scan(table: Table, centers: Array, diameters: Array | float, scores: Array | float = 1.0) -> dict[str, Nodules]:
    nodules, rows = Nodules.of(centers, diameters, scores), defaultdict(list)
    for row, name in enumerate(table.ids()):
        rows[name].append(row)
    return {name: nodules[chosen] for name, chosen in rows.items()}
