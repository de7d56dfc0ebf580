"""The pixels of one DICOM file, as Hounsfield units."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import ScanError, quoted
from ...geometry import Array
from ..scan import AIR_HU, as_int16
from .attributes import frame_numbers, open_dicom, whole_number

TISSUE_BELOW_HU = 2000  # ours
_JPEG = "1.2.840.10008.1.2.4."
# GDCM takes the coding process from the stream, and reads these, but pydicom offers it only their relatives:
# 12-bit JPEG passes as lossless JPEG, and High-Throughput JPEG 2000 as JPEG 2000.
_DECODED_AS = {_JPEG + "51": _JPEG + "57", **{_JPEG + ending: _JPEG + "91" for ending in ("201", "202", "203")}}
_FRAME_MARKERS = {0xC0, 0xC1, 0xC2, 0xC3, 0xF7}  # of JPEG and JPEG-LS


def read_planes(path: Path, only_plain: bool = False) -> list[Array] | None:
    """HU ``[row, column]`` for each frame. With ``only_plain``, None for a compressed file."""
    try:
        dataset = open_dicom(path)
        if dataset.file_meta.TransferSyntaxUID.is_compressed:
            if only_plain:
                return None
            _prepare_decoding(path, dataset)
        stored = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
    except ScanError:
        raise
    except MemoryError as error:
        raise ScanError(f"there is not enough memory to decode {quoted(path)}") from error
    except Exception as error:  # Each decoder has errors of its own.
        detail = (error.strerror if isinstance(error, OSError) else " ".join(str(error).split())) or "it ends early"
        raise ScanError(f"the pixels of {quoted(path)} are cut short or cannot be decoded: {detail}") from error
    return [_hu(path, dataset, index, frame) for index, frame in enumerate(stored)]


def _prepare_decoding(path: Path, dataset: Any) -> None:
    from pydicom import encaps, pixels, uid

    stated = dataset.file_meta.TransferSyntaxUID
    syntax = uid.UID(_DECODED_AS.get(stated, stated))
    try:
        available = pixels.get_decoder(syntax).is_available
    except NotImplementedError as error:
        raise ScanError(f"{quoted(path)} is compressed as {stated.name}, which is not read") from error
    if not available:
        raise ScanError(f"{quoted(path)} is compressed as {stated.name}, which needs the package python-gdcm")
    dataset.file_meta.TransferSyntaxUID = syntax
    # A decoder believes the stream, and the limits were checked against the header.
    count = whole_number(dataset, "NumberOfFrames") or 1
    for stream in encaps.generate_frames(dataset.PixelData, number_of_frames=count):
        if _coded_shape(stream) not in (None, (dataset.Rows, dataset.Columns)):
            raise ValueError("their stream states another size than Rows and Columns do")


def _coded_shape(stream: bytes) -> tuple[int, int] | None:
    """The rows and columns that a stream of the JPEG family states."""
    if stream.startswith(b"\xff\xd8"):
        at = 2
        while stream[at : at + 1] == b"\xff" and at + 9 <= len(stream):
            if stream[at + 1] in _FRAME_MARKERS:
                rows, columns = struct.unpack_from(">HH", stream, at + 5)
                return (rows, columns) if rows else None
            at += 1 if stream[at + 1] == 0xFF else 2 + int.from_bytes(stream[at + 2 : at + 4])
    elif stream.startswith((b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")):
        right, bottom, left, top = struct.unpack_from(">4I", stream, stream.index(b"\xff\x4f\xff\x51") + 8)
        return bottom - top, right - left
    return None


def _hu(path: Path, dataset: Any, index: int, stored: Array) -> Array:
    slope, intercept = (
        frame_numbers(dataset, index, "PixelValueTransformationSequence", keyword).astype(np.float32)
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    if len(slope) != 1 or len(intercept) != 1 or slope == 0:
        raise ScanError(
            f"{quoted(path)} has no valid RescaleSlope and RescaleIntercept, so Hounsfield units are unknown"
        )
    hu = as_int16(stored * slope + intercept)
    padding = _padding_range(dataset, stored.dtype)
    if (padding * slope + intercept > AIR_HU).any():  # Darker padding becomes air with all else that is as dark.
        hu[_believed((stored >= padding[0]) & (stored <= padding[1]), hu)] = AIR_HU
    return hu


def _padding_range(dataset: Any, dtype: np.dtype) -> Array:
    """The lowest and highest stored value that is declared as padding. Empty if none is."""
    value = whole_number(dataset, "PixelPaddingValue")
    if value is None:
        return np.empty(0)
    limit = whole_number(dataset, "PixelPaddingRangeLimit")
    # Scanners state them as signed or unsigned, whichever the pixels are.
    return np.sort(np.array([value, value if limit is None else limit]).astype(dtype))


def _believed(padding: Array, hu: Array) -> Array:
    """Some scanners declare a value that tissue also takes. That is padding only round the field of view."""
    believed = padding & (hu >= TISSUE_BELOW_HU)
    corners = np.ix_([0, -1], [0, -1])
    if (padding[corners] & ~believed[corners]).all():
        from scipy import ndimage

        pieces, _ = ndimage.label(padding)
        believed |= np.isin(pieces, pieces[corners])
    return believed
