"""Telling DICOM files from others, and what their headers say, without reading pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import ScanError, quoted
from ...geometry import Array

# CT Image, Enhanced CT Image and Legacy Converted Enhanced CT Image Storage
_CT_CLASSES = {f"1.2.840.10008.5.1.4.1.1.2{ending}" for ending in ("", ".1", ".2")}
_DIRECTORY_CLASS = "1.2.840.10008.1.3.10"
_PROJECTIONS = {"MIP", "MINIP", "MIN IP", "MAXIP", "PJN", "VRT", "VOLREN"}
_SHARED_GROUPS, _PER_FRAME_GROUPS = 0x52009229, 0x52009230  # by number, which is quicker to look for
_PLACE = "patient coordinates"


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """One image of a series, and where it lies."""

    path: Path
    index: int  # within its file
    number: int | None  # as a radiologist cites it: the InstanceNumber, or the frame's number from 1
    shape: tuple[int, int]  # columns and rows
    position_lps_mm: Array  # the centre of the first pixel
    steps_lps_mm: Array  # (2, 3): to the next column, and to the next row
    thickness_mm: float  # 0 where it is not stated

    def point_lps_mm(self, column: float, row: float) -> Array:
        return self.position_lps_mm + np.array([column, row]) @ self.steps_lps_mm

    @property
    def center_lps_mm(self) -> Array:
        return self.point_lps_mm((self.shape[0] - 1) / 2, (self.shape[1] - 1) / 2)

    @property
    def normal(self) -> Array:
        (a, b, c), (d, e, f) = self.steps_lps_mm.tolist()  # np.cross would take longer than the rest of a frame.
        normal = np.array([b * f - c * e, c * d - a * f, a * e - b * d])
        return normal / np.linalg.norm(normal)


def packed(frame: Frame, file: int) -> list[float]:
    """A frame as a row of numbers, which takes a fifth of its memory. ``file`` numbers its path."""
    counts = file, frame.index, np.nan if frame.number is None else frame.number, *frame.shape
    return [*counts, frame.thickness_mm, *frame.position_lps_mm, *frame.steps_lps_mm.flat]


def unpacked(row: Array, paths: Sequence[Path]) -> Frame:
    file, index, number, columns, rows, thickness = row[:6].tolist()
    cited, shape = None if np.isnan(number) else int(number), (int(columns), int(rows))
    return Frame(paths[int(file)], int(index), cited, shape, row[6:9], row[9:].reshape(2, 3), thickness)


def nearest_frame(frames: Sequence[Frame], point_lps_mm: Array | list[float]) -> Frame:
    """Of parallel frames, the one whose plane passes closest to the point."""
    positions = np.array([frame.position_lps_mm for frame in frames])
    return frames[int(np.abs((positions - point_lps_mm) @ frames[0].normal).argmin())]


@dataclass(frozen=True)
class SeriesFacts:
    """What identifies a series. It holds no name and no birth date."""

    uid: str = ""
    number: int | None = None
    patient: str = ""
    study_uid: str = ""
    study_date: str = ""  # YYYYMMDD, or empty
    accession_number: str = ""
    frame_of_reference: str = ""


@dataclass(frozen=True)
class DicomFile:
    path: Path
    series: SeriesFacts
    frames: list[Frame]
    acquired_s: float | None  # the time of day
    unusable: str = ""  # why it is no slice of a CT volume
    fault: str = ""  # why it is one, but cannot be placed


def open_dicom(path: Path, **options: Any) -> Any:
    import pydicom

    # Old archives hold bare data sets, with no preamble and no stated transfer syntax.
    dataset = pydicom.dcmread(path, force=True, **options)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        syntax = pydicom.uid.ImplicitVRLittleEndian if implicit else pydicom.uid.ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def read_header(path: Path) -> DicomFile | None:
    """None for a file that is no DICOM object; a ScanError for one that should be, but is damaged."""
    try:
        with path.open("rb") as stream:
            start = stream.read(132)
        bare = start[:2] in (b"\x02\0", b"\x08\0") and start[3:4] == b"\0" and start[2] <= 0x18
        if start[128:] != b"DICM" and not bare:
            if path.suffix.lower() in (".dcm", ".ima"):
                raise ScanError("it does not begin as DICOM does")
            return None
        header = open_dicom(path, stop_before_pixels=True)
        if header.file_meta.get("MediaStorageSOPClassUID") == _DIRECTORY_CLASS:
            return None
        if not header.get("SeriesInstanceUID"):
            raise ScanError("it has no SeriesInstanceUID")
        return _described(path, header)
    except OSError as error:
        raise ScanError(
            f"{quoted(path)} is damaged or cannot be opened: {error.strerror or 'it ends early'}"
        ) from error
    except Exception as error:  # A damaged file can make pydicom raise almost anything.
        detail = error if isinstance(error, ScanError) else "its header cannot be parsed"
        raise ScanError(f"{quoted(path)} is damaged: {detail}") from error


def _described(path: Path, header: Any) -> DicomFile:
    series = SeriesFacts(
        uid=str(header.SeriesInstanceUID),
        number=_whole(header.get("SeriesNumber")),
        patient=_text(header, "PatientID"),
        study_uid=_text(header, "StudyInstanceUID"),
        study_date=valid_date(_text(header, "StudyDate")),
        accession_number=_text(header, "AccessionNumber"),
        frame_of_reference=_text(header, "FrameOfReferenceUID"),
    )
    clock = str(header.get("AcquisitionTime") or "").replace(":", "")[:6]
    acquired = (
        int(clock[:2]) * 3600 + int(clock[2:4]) * 60 + int(clock[4:]) if len(clock) == 6 and clock.isdigit() else None
    )
    if unusable := _why_unusable(header):
        return DicomFile(path, series, [], acquired, unusable=unusable)
    try:
        count = _whole(header.get("NumberOfFrames")) or 1
        if count > max(len(header.get("PerFrameFunctionalGroupsSequence", [])), 1):
            raise ScanError(f"{quoted(path)} gives no position for each of its {count} frames, so {_PLACE} are unknown")
        return DicomFile(path, series, [_frame(path, header, index, count) for index in range(count)], acquired)
    except ScanError as error:
        return DicomFile(path, series, [], acquired, fault=str(error))


def _text(header: Any, keyword: str) -> str:
    return str(header.get(keyword) or "").strip()


def valid_date(text: str) -> str:
    """A DICOM date as YYYYMMDD, also from the old form YYYY.MM.DD. Empty for a placeholder such as 00000000."""
    try:
        day = date.fromisoformat(text.replace(".", "-"))
    except ValueError:
        return ""
    return day.isoformat().replace("-", "")


def _whole(value: Any) -> int | None:
    return int(value) if isinstance(value, int) else None


def _why_unusable(header: Any) -> str:
    modality, kind = header.get("Modality"), header.get("SOPClassUID")
    image_type = set(np.atleast_1d(header.get("ImageType") or "").tolist())
    if modality != "CT" and (modality or kind not in _CT_CLASSES):
        return f"its modality is {modality or 'not stated'}, not CT"
    if "LOCALIZER" in image_type:
        return "it is a localizer"
    if image_type & _PROJECTIONS:
        return "it is a projection, such as a MIP, not a stack of slices"
    if kind and kind not in _CT_CLASSES:
        return "it is a screen capture or a report, not a CT image"
    return ""


def frame_numbers(dataset: Any, index: int, group: str, keyword: str) -> Array:
    """A frame's own value, or else the shared one, or else the file's. Empty if none is valid."""
    own = dataset[_PER_FRAME_GROUPS].value[index : index + 1] if _PER_FRAME_GROUPS in dataset else ()
    groups = [*own, *(dataset[_SHARED_GROUPS].value if _SHARED_GROUPS in dataset else ())]
    for holder in [*(item[group][0] for item in groups if item.get(group)), dataset]:
        try:
            values = np.array(holder.get(keyword), dtype=float).ravel()
        except (TypeError, ValueError):
            continue
        if np.isfinite(values).all():
            return values
    return np.empty(0)


def _frame(path: Path, header: Any, index: int, count: int) -> Frame:
    def numbers(group: str, keyword: str, length: int) -> Array:
        if len(values := frame_numbers(header, index, group, keyword)) != length:
            raise ScanError(f"{quoted(path)} has no valid {keyword}, so {_PLACE} are unknown")
        return values

    position = numbers("PlanePositionSequence", "ImagePositionPatient", 3)
    directions = numbers("PlaneOrientationSequence", "ImageOrientationPatient", 6).reshape(2, 3)
    if np.abs(directions @ directions.T - np.eye(2)).max() > 0.01:
        raise ScanError(f"the ImageOrientationPatient of {quoted(path)} is not two perpendicular unit vectors")
    spacing = numbers("PixelMeasuresSequence", "PixelSpacing", 2)  # between rows, then between columns
    if spacing.min() <= 0:
        raise ScanError(f"the PixelSpacing of {quoted(path)} is not positive")
    if not (header.get("Columns") and header.get("Rows")):
        raise ScanError(f"{quoted(path)} does not give its Rows and Columns; it may be cut short")
    thickness = float(frame_numbers(header, index, "PixelMeasuresSequence", "SliceThickness").max(initial=0))
    number = index + 1 if count > 1 else _whole(header.get("InstanceNumber"))
    return Frame(
        path, index, number, (header.Columns, header.Rows), position, directions * spacing[::-1, None], thickness
    )
