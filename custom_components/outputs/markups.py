"""3D Slicer markups: one ROI for each finding, which a person can move, resize or delete."""

import json
from collections.abc import Sequence
from pathlib import Path

from ..geometry import Nodules
from ..io.files import atomic_write
from ..tables.ids import file_name

SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)


def write_markups(folder: Path, seriesuid: str, nodules: Nodules, score_name: str, notes: Sequence[str] = ()) -> None:
    """Slicer saves each ROI as a file of its name, so names start with the id, as ``nodules prepare`` wants."""
    markups = [
        {
            "type": "ROI",
            "name": f"{file_name(seriesuid)}_roi{place + 1}",
            "coordinateSystem": "LPS",
            "coordinateUnits": "mm",
            "roiType": "Box",
            "center": center,
            "size": [diameter] * 3,
            "orientation": [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
            "controlPoints": [
                {
                    "label": f"{place + 1}",
                    "description": ", ".join(
                        filter(None, [f"model-labelled, {score_name} {score:.3f}", *notes[place : place + 1]])
                    ),
                    "position": center,
                    "positionStatus": "defined",
                }
            ],
            "display": {"selectedColor": [1.0, 0.69, 0.0], "fillOpacity": 0.0, "handlesInteractive": True},
        }
        for place, (center, diameter, score) in enumerate(nodules.rows())
    ]
    with atomic_write(folder / f"{file_name(seriesuid)}.mrk.json") as draft:
        draft.write_text(json.dumps({"@schema": SCHEMA, "markups": markups}, indent=1) + "\n")
