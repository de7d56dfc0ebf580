"""Data lists: JSON with ``training`` and ``validation`` items of ``image``, ``box`` and ``label``."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..geometry import Nodules
from .files import written_whole
from .sources import PathLike, ScanSource
from .tables import read_text
from .volume_files import volume_id

Item = dict[str, Any]


@dataclass(frozen=True)
class DataList:
    training: list[Item]
    validation: list[Item]

    def __post_init__(self) -> None:
        trained_on = {key for item in self.training for key in _identities(item)}
        if shared := trained_on & {key for item in self.validation for key in _identities(item)}:
            raise InputError(f"The {min(shared)} is in both training and validation")


def _identities(item: Item) -> list[str]:
    scan = f"scan {item.get('seriesuid') or Path(item['image']).resolve()}"
    return [scan, f"patient {item['patient']}"] if item.get("patient") else [scan]


def item_id(item: Mapping[str, Any]) -> str:
    return str(item.get("seriesuid") or volume_id(Path(item["image"])) or item["image"])


def item_nodules(item: Mapping[str, Any], key: str) -> Nodules:
    """An item's ``box`` or ``ignore`` rows: centre and size in LPS mm."""
    rows = item.get(key, [])
    try:
        boxes = np.array(rows, dtype=float).reshape(len(rows), 6)
        if np.isfinite(boxes).all() and (boxes[:, 3:] > 0).all():
            return Nodules.from_boxes(boxes)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{item['image']}: {key!r} must be rows of x, y, z and three positive sizes, not {rows}")


def labelled_item(source: ScanSource, nodules: Nodules, ignore: Nodules) -> Item:
    return {
        "image": str(source.path.absolute()),
        "seriesuid": source.seriesuid,
        **({"patient": source.patient} if source.patient else {}),
        "box": nodules.boxes().tolist(),
        "label": [0] * len(nodules),
        "ignore": ignore.boxes().tolist(),
    }


def read_datalist(path: PathLike, dataset_dir: PathLike | None = None) -> DataList:
    """Relative image paths start from ``dataset_dir``, or else from the list's own folder."""
    path = Path(path).expanduser()
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(content, dict) or not {"training", "validation"} & content.keys():
        raise InputError(f"{path} must be a JSON object with a 'training' or a 'validation' list")
    root = Path(dataset_dir).expanduser() if dataset_dir else path.parent

    def section(name: str) -> list[Item]:
        items = []
        for number, item in enumerate(content.get(name, []), start=1):
            if not isinstance(item, dict) or not isinstance(item.get("image"), str) or "box" not in item:
                raise InputError(f"{path}: {name} item {number} needs 'image' and 'box' ([] for no nodules)")
            image = (root / item["image"]).resolve()
            if not image.exists():
                raise InputError(f"{path}: the image of {name} item {number}, {image}, does not exist")
            item_nodules(item, "box"), item_nodules(item, "ignore")
            items.append({**item, "image": str(image)})
        return items

    return DataList(section("training"), section("validation"))


def write_datalist(path: Path, data: DataList) -> None:
    """Image paths are written relative to the list, so that the two can move together."""
    folder = path.resolve().parent
    content = {
        name: [{**item, "image": os.path.relpath(Path(item["image"]).resolve(), folder)} for item in items]
        for name, items in vars(data).items()
    }
    with written_whole(path) as draft:
        draft.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
