"""Slicer's older markups format, a table of points."""

import csv
import re
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...geometry.frames import lps_from_frame
from ...tables import read_text
from ...tables.exams import ScanIndex
from ..marks import Mark, Reading
from ..options import LabelOptions
from .markup_names import NamedMark, reading_of_markups
from .slicer_json import line_mark, markups_reader
from .slicer_readings import SavedMarkups, markups_stem, provenance_of

FRAMES = {"0": "RAS", "1": "LPS", "RAS": "RAS", "LPS": "LPS"}
COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"


def read_fcsv(path: Path, options: LabelOptions, index: ScanIndex) -> Reading:
    text = read_text(path)
    stated = dict(re.findall(r"(?m)^# *(\w+) *= *(.*?)[ ,]*$", text))
    frame = stated.get("CoordinateSystem", "RAS")  # as Slicer reads a file that states none
    if frame not in FRAMES:
        raise InputError(f"its coordinate system is {frame}, not LPS or RAS")
    lines = [line for line in text.split("\n") if line.strip(" ,") and not line.startswith("#")]
    columns = [name.strip() for name in stated.get("columns", COLUMNS).split(",")]
    rows = list(csv.DictReader(lines, columns, restval="", strict=True))
    points = lps_from_frame(FRAMES[frame], np.reshape([[float(row[axis]) for axis in "xyz"] for row in rows], (-1, 3)))
    if not np.isfinite(points).all():
        raise InputError("a point's position is not three numbers")
    reader = markups_reader(path)
    provenance = provenance_of(markups_stem(path), rows[0].get("desc", "")) if len(rows) == 1 else None
    # The format does not say what kind of markup it holds, but Slicer names a line's ends L-1 and L-2.
    if len(rows) == 2 and all(re.fullmatch(r"L(_\d+)?-\d+", row.get("label", "")) for row in rows):
        named: list[NamedMark] = [(line_mark(points, reader), [])]
    elif provenance and provenance.number in provenance.findings:  # It holds only a box's centre.
        found_as = provenance.findings[provenance.number]
        named = [(Mark(points[0], found_as[3], reader, found_as=found_as), [])]
    else:
        named = [(Mark(point, reader=reader), [row.get("label", "")]) for point, row in zip(points, rows, strict=True)]
    volume_id = rows[0].get("associatedNodeID", "") if rows else ""
    reading = reading_of_markups(path, named, options, index)
    return SavedMarkups(**vars(reading), provenance=provenance, volume_id=volume_id)
