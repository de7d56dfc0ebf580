"""The public collections' tables whose columns do not say what they mean."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...geometry import Array
from ...tables import Table
from ...tables.columns import header_rows
from ...tables.values import plain


@dataclass(frozen=True)
class Layout:
    name: str = ""
    signature: frozenset[str] = frozenset()  # column names, in letters and digits, that only this table has together
    columns: Mapping[str, str] = field(default_factory=dict)  # as the user would give them with --column
    id_format: str = ""  # from the number in the table to the id in the download
    select: tuple[str, ...] = ()
    complete: bool = True
    points: bool = False
    votes: Callable[[Table], Array] | None = None


def _marks_listed(table: Table) -> Array:
    """A row ends with the id of each reader's mark. A reader may have drawn one nodule in two parts."""
    first = table.header.index("nodids")
    return np.array([np.clip(sum(map(bool, cells[first:])), 1, 4) for _, cells in table.rows])


PUBLISHED = (
    Layout("LNDb", frozenset({"lndbid"}), {"seriesuid": "LNDbID"}, "LNDb-{:04d}"),
    # 5 is a streak, and 31 and 32 are calcifications of arteries and of lymph nodes.
    Layout("Tianchi 2019", frozenset({"seriesuid", "diameterx", "diametery", "diameterz", "label"}), select=("1",)),
    # Its label is malignancy. It gives no sizes, and does not list every nodule.
    Layout(
        "LUNA25",
        frozenset({"seriesinstanceuid", "lesionid", "annotationid", "coordx"}),
        {"class": ""},
        complete=False,
        points=True,
    ),
    Layout(
        "LIDC's size list",
        frozenset({"case", "scan", "xloc", "yloc", "sliceno"}),
        {"patient_id": "case", "series_number": "scan", "seriesuid": "", "column": "x loc", "row": "y loc"},
        "LIDC-IDRI-{:04d}",
        votes=lambda table: _marks_listed(table) if table.has("nodids") else np.ones(len(table.rows)),
    ),
)


def layout_of(path: Path) -> Layout:
    """DLCS, LUNA16 and Tianchi 2017 need none: their columns have the usual names."""
    for names in header_rows(path):
        for layout in PUBLISHED:
            if layout.signature <= set(map(plain, names)):
                return layout
    return Layout()
