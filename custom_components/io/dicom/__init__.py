"""DICOM CT: headers, the geometry of a stack, and pixels."""

from .headers import Frame, SeriesFacts, nearest_frame, open_dicom

__all__ = ["Frame", "SeriesFacts", "nearest_frame", "open_dicom"]
