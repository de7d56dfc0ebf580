"""DICOMDIR, the index of a disc."""

import warnings
from pathlib import Path

import numpy as np

from ...errors import ScanError
from .attributes import open_dicom


def is_dicomdir(path: Path) -> bool:
    return _as_on_disc(path.name) == "DICOMDIR" and path.is_file()


def listed_files(dicomdir: Path) -> list[Path]:
    """The files that it lists, whether or not they are there."""
    try:
        with warnings.catch_warnings(action="ignore"):  # pydicom quotes odd values, names among them.
            records = open_dicom(dicomdir).DirectoryRecordSequence
            names = [np.atleast_1d(one.ReferencedFileID).tolist() for one in records if one.get("ReferencedFileID")]
    except Exception as error:  # A damaged file can make pydicom raise almost anything.
        raise ScanError("the DICOMDIR is damaged; give its folder instead") from error
    listings: dict[Path, dict[str, str]] = {}
    files = []
    for name in names:
        path = dicomdir.parent
        for part in filter(None, "/".join(name).split("/")):
            if part == "..":
                raise ScanError("the DICOMDIR lists files outside its own folder")
            if path not in listings:
                listings[path] = {_as_on_disc(entry.name): entry.name for entry in path.glob("*")}
            path /= part if (path / part).exists() else listings[path].get(_as_on_disc(part), part)
        files.append(path)
    return files


def _as_on_disc(name: str) -> str:
    """Systems mount a disc in lower case, or with ISO 9660's version after each name."""
    return name.upper().removesuffix(";1").removesuffix(".")
