"""Slicer's markups JSON, which MONAI Label also saves: boxes, lines, closed curves and points."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...geometry import Array
from ...geometry.frames import lps_from_frame
from ...tables import read_text
from ...tables.exams import ScanIndex
from ..marks import MAX_LABEL_MM, MODEL_LABELLED, Mark, Reading
from ..options import LabelOptions
from .markup_names import NamedMark, reading_of_markups

# How the files of one reader's nodes differ: Slicer saves each node under its name.
_NODE = re.compile(r"(?i)(?:(?:^|[-_ ])(?:roi|nodule|lesion|line|long|short|axis|[rlfp]|cc)(?:[-_ ]?\d+)?)+$")


def read_markups(path: Path, options: LabelOptions, index: ScanIndex) -> Reading | None:
    content = json.loads(read_text(path))
    if not path.name.lower().endswith(".mrk.json") and not (isinstance(content, dict) and "markups" in content):
        return None
    markups = [markup for markup in content["markups"] if not _was_saved_anew(markup, path)]
    named = [one for markup in markups for one in _named_marks(markup, markups_reader(path))]
    reading = reading_of_markups(path, named, options, index)
    marks = reading.marks
    oversized = [mark.diameter_mm for mark in marks if mark.diameter_mm <= 0 or mark.diameter_mm > MAX_LABEL_MM]
    if oversized:
        raise InputError(f"one markup is {oversized[0]:.0f} mm across, which is no nodule's size")
    # A scan in which the model found nothing has an empty file among the results.
    unopened = not content["markups"] and (path.absolute().parent.parent / "detections.csv").is_file()
    untouched = bool(markups) and all(map(_is_untouched, markups))
    return replace(reading, by_model=untouched or (unopened and path.absolute().parent.name == "markups"))


def markups_reader(path: Path) -> str:
    """Files in one folder whose names differ only in a node's name, such as ``L_1`` or ``roi2``, are one reader's."""
    return str(path.with_name("_" + _NODE.sub("", re.sub(r"(?i)(\.mrk)?\.(json|fcsv)$", "", path.name))))


def _was_saved_anew(markup: dict[str, Any], path: Path) -> bool:
    """A corrected box, saved beside the file that it came from, takes the place of the original."""
    name = f"{markup.get('name')}.mrk.json"
    return (
        name != path.name
        and bool(re.fullmatch(r"[^/\\]{1,230}_roi\d+\.mrk\.json", name))
        and path.with_name(name).exists()
    )


def _is_untouched(markup: dict[str, Any]) -> bool:
    """As this package wrote it: Slicer gives each control point an id, and an edit moves or reshapes the cube."""
    points = markup.get("controlPoints", [])
    if len(points) != 1 or MODEL_LABELLED not in points[0].get("description", "") or "id" in points[0]:
        return False
    return bool(markup.get("center") == points[0].get("position") and len(set(markup.get("size", ()))) == 1)


def _placed(markup: dict[str, Any]) -> list[dict[str, Any]]:
    return [one for one in markup.get("controlPoints", []) if one.get("positionStatus", "defined") == "defined"]


def _named_marks(markup: dict[str, Any], reader: str) -> Iterator[NamedMark]:
    """In a list of points each has a name. Any other markup's points are labelled after their node."""
    node = str(markup.get("name") or "")
    labels = [str(one.get("label") or "") for one in _placed(markup)]
    for place, mark in enumerate(_marks(markup, reader)):
        yield mark, [labels[place], node] if markup.get("type") == "Fiducial" else [node, *labels[:1]]


def _marks(markup: dict[str, Any], reader: str) -> Iterator[Mark]:
    units = markup.get("coordinateUnits", "mm")
    if (units[0] if isinstance(units, list) else units) != "mm":
        raise InputError(f"its units are {units}, not mm")
    frame = markup.get("coordinateSystem", "LPS")
    points = lps_from_frame(frame, _finite([one["position"] for one in _placed(markup)]))
    kind = markup.get("type", "ROI")
    if kind == "ROI":
        if len(points) or np.any(markup.get("size", 0)):
            center = lps_from_frame(frame, _finite(markup["center"])[0]) if "center" in markup else points[0]
            yield Mark(center, float(_finite(markup["size"]).mean()), reader)
    elif kind == "Fiducial":
        yield from (Mark(point, reader=reader) for point in points)
    elif kind == "Line" and len(points) == 2:
        yield line_mark(points, reader)
    elif kind == "ClosedCurve" and len(points) > 2:
        center = points.mean(axis=0)
        yield Mark(center, 2 * float(np.linalg.norm(points - center, axis=1).mean()), reader)
    elif len(points):  # A node that was made and never placed has none.
        raise InputError(
            f"a {kind} of {len(points)} points marks no nodule; use an ROI, a line, a closed curve or a point"
        )


def line_mark(ends_lps_mm: Array, reader: str) -> Mark:
    return Mark(ends_lps_mm.mean(axis=0), float(np.linalg.norm(ends_lps_mm[1] - ends_lps_mm[0])), reader, is_axis=True)


def _finite(points: object) -> Array:
    rows = np.array(points, dtype=float).reshape(-1, 3)
    if not np.isfinite(rows).all():
        raise InputError(f"{points} are not three numbers")
    return rows
