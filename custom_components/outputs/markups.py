"""3D Slicer markups: one ROI for each finding, which a person can move, resize or delete."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..geometry import Nodules
from ..io.files import atomic_write
from ..tables.ids import file_name

SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)


def write_markups(folder: Path, seriesuid: str, nodules: Nodules, score_name: str, notes: Sequence[str] = ()) -> None:
    """Slicer saves each ROI as a file of its name, so names start with the id, as ``nodules prepare`` wants."""
    name = file_name(seriesuid)
    markups = []
    for place, (center, diameter, score) in enumerate(nodules.rows()):
        description = f"model-labelled, {score_name} {score:.3f}"
        if place < len(notes) and notes[place]:
            description += f", {notes[place]}"
        markups.append(_roi(name, place + 1, center, diameter, description))
    with atomic_write(folder / f"{name}.mrk.json") as draft:
        draft.write_text(json.dumps({"@schema": SCHEMA, "markups": markups}, indent=1) + "\n")


def _roi(name: str, number: int, center_lps_mm: list[float], diameter_mm: float, description: str) -> dict[str, Any]:
    point = {"label": str(number), "description": description, "position": center_lps_mm, "positionStatus": "defined"}
    return {
        "type": "ROI",
        "name": f"{name}_roi{number}",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "roiType": "Box",
        "center": center_lps_mm,
        "size": [diameter_mm] * 3,
        "orientation": [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        "controlPoints": [point],
        "display": {"selectedColor": [1.0, 0.69, 0.0], "fillOpacity": 0.0, "handlesInteractive": True},
    }
