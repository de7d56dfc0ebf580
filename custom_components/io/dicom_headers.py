"""Telling DICOM files from others, and which series each belongs to, without reading pixels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import ScanError

_TAGS = ["SOPClassUID", "SeriesInstanceUID", "PatientID", "Modality", "ImageType", "NumberOfFrames"]
# CT Image, Enhanced CT Image and Legacy Converted Enhanced CT Image Storage
_CT_CLASSES = {f"1.2.840.10008.5.1.4.1.1.2{ending}" for ending in ("", ".1", ".2")}
_DIRECTORY_CLASS = "1.2.840.10008.1.3.10"


@dataclass(frozen=True)
class DicomFile:
    path: Path
    series: str
    patient: str
    frames: int
    unusable: str  # why it is no slice of a CT volume; empty if it is one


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
        if start[128:] != b"DICM" and start[:3] not in (b"\x08\0\0", b"\x08\0\x05", b"\x08\0\x08"):
            if path.suffix.lower() == ".dcm":
                raise ValueError("it does not begin as DICOM does")
            return None
        header = open_dicom(path, stop_before_pixels=True, specific_tags=_TAGS)
        if header.file_meta.get("MediaStorageSOPClassUID") == _DIRECTORY_CLASS:
            return None
        if not header.get("SeriesInstanceUID"):
            raise ValueError("it has no SeriesInstanceUID")
        series, patient = str(header.SeriesInstanceUID), str(header.get("PatientID") or "")
        return DicomFile(path, series, patient, int(header.get("NumberOfFrames") or 1), _why_unusable(header))
    except Exception as error:  # A damaged file can make pydicom raise almost anything.
        raise ScanError(f"{path.name} is damaged or cannot be opened: {error}") from error


def _why_unusable(header: Any) -> str:
    if header.get("Modality") != "CT":
        return f"its modality is {header.get('Modality') or 'not stated'}, not CT"
    if "LOCALIZER" in (header.get("ImageType") or ()):
        return "it is a localizer"
    if header.get("SOPClassUID") not in _CT_CLASSES:
        return "it is a screen capture or a report, not a CT image"
    return ""
