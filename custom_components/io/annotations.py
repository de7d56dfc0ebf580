"""Tables in LUNA16's layout: nodules, excluded findings, detections and lists of scans."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry import Array, Nodules
from .tables import Table, as_text, read_table, read_text

POSITION_COLUMNS = ("coordX", "coordY", "coordZ")
UNSIZED_FINDING_MM = 10.0  # LUNA16's: what a negative diameter among the excluded findings stands for
STATUSES = ("ok", "failed", "skipped")


def read_annotations(path: Path) -> dict[str, Nodules]:
    """Labelled nodules by scan."""
    table = _located_table(path, "diameter_mm")
    diameters = table.numbers("diameter_mm")
    table.require(diameters > 0, "diameter_mm", "positive")
    return _by_scan(table, diameters, 1.0)


def read_excluded(path: Path | None) -> dict[str, Nodules]:
    """Findings by scan that count as neither nodules nor false positives."""
    if path is None:
        return {}
    table = _located_table(path, "diameter_mm")
    diameters = table.numbers("diameter_mm")
    return _by_scan(table, np.where(diameters < 0, UNSIZED_FINDING_MM, diameters), 1.0)


def read_detections(path: Path) -> dict[str, Nodules]:
    """Scored marks by scan. LUNA16's submissions give no diameters, which are then 0."""
    table = _located_table(path, "probability")
    diameters = table.numbers("diameter_mm") if table.has("diameter_mm") else 0.0
    return _by_scan(table, diameters, table.numbers("probability"))


def read_scan_list(path: Path) -> list[str]:
    """The ids in LUNA16's bare list, or in a table with a ``seriesuid`` column, less those skipped."""
    text = read_text(path)
    if "seriesuid" in text.lower().replace("_", "").replace(" ", ""):
        table = read_table(path, ["seriesuid"])
        ids = _ids(table)
        if table.has("status"):
            statuses = np.char.lower(np.array(table.texts("status"), dtype=str))
            table.require(np.isin(statuses, STATUSES), "status", f"one of {', '.join(STATUSES)}")
            ids = [name for name, status in zip(ids, statuses, strict=True) if status != "skipped"]
    else:
        ids = [as_text(name) for line in text.splitlines() if (name := line.strip(' \t,;"\xa0'))]
    if not ids:
        raise InputError(f"{path} lists no scans to score")
    return list(dict.fromkeys(ids))


def _located_table(path: Path, column: str) -> Table:
    return read_table(path, ["seriesuid", *POSITION_COLUMNS, column])


def _ids(table: Table) -> list[str]:
    ids = table.texts("seriesuid")
    table.require(np.array([bool(name) for name in ids], dtype=bool), "seriesuid", "a scan's id")
    return ids


def _by_scan(table: Table, diameters: Array | float, scores: Array | float) -> dict[str, Nodules]:
    nodules = Nodules.of(np.column_stack([table.numbers(name) for name in POSITION_COLUMNS]), diameters, scores)
    rows = defaultdict(list)
    for row, name in enumerate(_ids(table)):
        rows[name].append(row)
    return {name: nodules[chosen] for name, chosen in rows.items()}
