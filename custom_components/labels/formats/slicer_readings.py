"""What Slicer's files say besides their marks: which of the model's boxes they hold, and which nodes a scene has."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...outputs.markups import Provenance
from ..marks import Mark, Reading

NUMBERED_NAME = re.compile(r"(.+)_roi(\d{1,3})")  # as ``nodules detect`` names a box
NEW_NODE_NAME = re.compile(r"(?:R|L|F|P|OC|CC|MarkupsROI|Segmentation)(?:_\d+)?(?: Copy)?")  # as Slicer names one


@dataclass(frozen=True)
class SavedMarkups(Reading):
    """A file of markups. Slicer saves one node in each."""

    provenance: Provenance | None = None  # where it is one of the model's boxes
    volume_id: str = ""  # in its scene, of the volume that it was drawn on


@dataclass(frozen=True)
class OriginalMarkups(Reading):
    """All of a scan's findings in one file, as ``nodules detect`` writes them."""

    numbered: Mapping[int, Mark] = field(default_factory=dict)


@dataclass(frozen=True)
class SceneVolume:
    name: str
    file: str  # as the scene spells it
    series_uid: str  # where it was loaded from DICOM


@dataclass(frozen=True)
class SceneNode:
    """A markup, a segmentation or a label map."""

    name: str
    is_markup: bool
    file: Path | None  # None where it was not saved
    provenance: Provenance | None
    volume_id: str
    reading: Reading | None  # None where the file is read as any other among the labels is


@dataclass(frozen=True)
class Scene(Reading):
    """It has no marks of its own, but says which nodes there were when it was saved."""

    nodes: Sequence[SceneNode] = ()
    volumes: Mapping[str, SceneVolume] = field(default_factory=dict)  # by their ids in the scene


def provenance_of(name: str, *texts: str) -> Provenance | None:
    """From the first text that states it. A name such as ``ID_roi2`` gives only the number."""
    numbered = NUMBERED_NAME.fullmatch(name)
    by_name = Provenance("", int(numbered[2]), int(numbered[2])) if numbered else None
    return next(filter(None, map(Provenance.within, texts)), by_name)


def markups_stem(path: Path) -> str:
    return re.sub(r"(?i)(\.mrk)?\.(json|fcsv)$", "", path.name)
