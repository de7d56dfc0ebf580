"""A module for each format of labels. To add one, write a reader that returns a ``Reading``, and list it here."""

from collections.abc import Callable
from pathlib import Path

from ...io.volume_files import volume_id
from ...tables.exams import ScanIndex
from ..marks import Reading
from ..options import LabelOptions
from .dicom_objects import read_dicom_labels
from .label_maps import read_label_map
from .lidc_xml import read_lidc_xml
from .slicer_fcsv import read_fcsv
from .slicer_json import read_markups
from .slicer_mrml import read_bundle, read_scene
from .slicer_nrrd import read_nrrd_labels

# A reader returns None for a file that is sound, but holds something other than labels.
Reader = Callable[[Path, LabelOptions, ScanIndex], Reading | None]

READERS: dict[str, Reader] = {
    ".mrk.json": read_markups,
    ".json": read_markups,
    ".fcsv": read_fcsv,
    ".mrml": read_scene,
    ".mrb": read_bundle,
    ".seg.nrrd": read_nrrd_labels,
    ".nrrd": read_nrrd_labels,
    ".nhdr": read_nrrd_labels,
    ".xml": read_lidc_xml,
    ".dcm": read_dicom_labels,
}


def read_label_file(path: Path, options: LabelOptions, index: ScanIndex) -> Reading | None:
    """DICOM files may have any name."""
    by_default = read_dicom_labels if volume_id(path) is None else read_label_map
    return READERS.get(_suffix(path), by_default)(path, options, index)


def stem_of(path: Path) -> str:
    suffix = _suffix(path)
    return path.name[: -len(suffix)] if suffix else volume_id(path) or path.name


def _suffix(path: Path) -> str:
    return next((suffix for suffix in READERS if path.name.lower().endswith(suffix)), "")
