"""One DICOM file to planes of Hounsfield units with their place in the patient."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ScanError
from ..geometry import Array
from .dicom_headers import open_dicom
from .scan import whole_hu


@dataclass(frozen=True, eq=False)
class Plane:
    name: str  # the file, for messages
    hu: Array  # [row, column]
    position_lps_mm: Array  # the centre of the first pixel
    steps_lps_mm: Array  # (2, 3): to the next column, and to the next row


def read_planes(path: Path) -> list[Plane]:
    """The one plane of a classic CT image, or every frame of an Enhanced CT one."""
    try:
        dataset = open_dicom(path)
        frames = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
        if dataset.SamplesPerPixel != 1:
            raise ValueError("they are in colour")
    except Exception as error:  # Each decoder has errors of its own.
        raise ScanError(f"the pixels of {path.name} are cut short or cannot be decoded: {error}") from error
    return [_plane(path.name, dataset, index, pixels) for index, pixels in enumerate(frames)]


def _plane(name: str, dataset: Any, frame: int, pixels: Array) -> Plane:
    groups = [
        *dataset.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1],
        *dataset.get("SharedFunctionalGroupsSequence", []),
    ]

    def numbers(group: str, keyword: str, count: int, unknown: str) -> Array:
        for holder in [*(item[group][0] for item in groups if item.get(group)), dataset]:
            if holder.get(keyword) not in (None, ""):
                values = np.array(holder.get(keyword), dtype=float).ravel()
                if len(values) == count and np.isfinite(values).all():
                    return values
        raise ScanError(f"{name} has no valid {keyword}, so {unknown} are unknown")

    place, values = "patient coordinates", "Hounsfield units"
    position = numbers("PlanePositionSequence", "ImagePositionPatient", 3, place)
    directions = numbers("PlaneOrientationSequence", "ImageOrientationPatient", 6, place).reshape(2, 3)
    if not np.allclose(directions @ directions.T, np.eye(2), atol=0.01):
        raise ScanError(f"the ImageOrientationPatient of {name} is not two perpendicular unit vectors")
    between_rows, between_columns = numbers("PixelMeasuresSequence", "PixelSpacing", 2, place)
    if min(between_rows, between_columns) <= 0:
        raise ScanError(f"the PixelSpacing of {name} is not positive")
    slope = numbers("PixelValueTransformationSequence", "RescaleSlope", 1, values).astype(np.float32)
    intercept = numbers("PixelValueTransformationSequence", "RescaleIntercept", 1, values).astype(np.float32)
    steps = directions * [[between_columns], [between_rows]]
    return Plane(name, whole_hu(pixels * slope + intercept), position, steps)
