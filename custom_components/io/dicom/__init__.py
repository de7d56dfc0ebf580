"""DICOM CT: headers, the geometry of a stack, and pixels."""

from .attributes import open_dicom
from .headers import SeriesFacts
from .slices import Frame, nearest_frame

__all__ = ["Frame", "SeriesFacts", "nearest_frame", "open_dicom"]
