"""A scan that has been found, and reading it."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..errors import ScanError, quoted
from ..geometry import Array
from ..geometry.frames import inside_volume
from .archives import file_on_disk
from .dicom.acquisitions import Acquisition
from .dicom.headers import SeriesFacts
from .dicom.kinds import Fidelity
from .dicom.slices import Frame, unpacked
from .dicom.stack import frames_by_position, read_stack, stack_grid
from .scan import Scan, checked_scan
from .volume_files import detached_data, read_ct_volume, read_grid

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Coverage:
    """What a series' headers say about how finely it shows which part of the patient."""

    axial: bool
    spacing_mm: float  # between slices
    thickness_mm: float  # as stated, or the spacing if that is more
    z_mm: tuple[float, float]
    width_mm: float
    acquisition: Acquisition = field(repr=False)  # Its sets print in any order, and a batch's resume compares reprs.
    fidelity: Fidelity

    @property
    def field_mm2(self) -> float:
        return self.width_mm * (self.z_mm[1] - self.z_mm[0] + self.thickness_mm)


@dataclass(frozen=True, eq=False)
class Listing:
    """A series' geometry as it was found, so that its headers are parsed for it only once."""

    frames: Array  # packed rows
    modified_ns: Array  # of each file


class KeptScan:
    """A scan that was read ahead of its use. It is given out once, and is not sent to other processes."""

    def __init__(self, *scan: Scan) -> None:
        self._held = list(scan)

    def take(self) -> Scan | None:
        return self._held.pop() if self._held else None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return KeptScan, ()


@dataclass(frozen=True)
class ScanSource:
    """A volume file or a DICOM series, found but not yet read."""

    seriesuid: str  # the SeriesInstanceUID, or the file's name without its extension
    path: Path  # the file, or the deepest folder that holds the whole series; either may lie in a zip file
    dicom_files: tuple[str, ...] = field(default=(), repr=False)
    facts: SeriesFacts = field(default_factory=SeriesFacts)
    coverage: Coverage | None = None
    listing: Listing | None = field(default=None, repr=False, compare=False)
    skipped: str = ""  # why it is not searched
    unwanted: bool = False  # whether that is because the user named other series
    stand_in: str = ""  # the reconstruction that is searched in its place
    fault: str = ""  # why it is already known to be unreadable; with a stand-in it is also skipped
    note: str = ""  # what its user should know of how it was chosen
    unopened: bool = False  # whether it only accounts for files that may hold a scan, in a form that is not read
    listed_digest: str = ""  # of its voxels, where it is only a row of a run's list of scans
    kept: KeptScan = field(default_factory=KeptScan, repr=False, compare=False)

    def with_note(self, note: str) -> ScanSource:
        return replace(self, note=f"{self.note}; {note}" if self.note else note)

    def read(self) -> Scan:
        try:
            if self.skipped or self.fault:
                raise ScanError(self.skipped or self.fault)
            if self.dicom_files:
                frames = self.frames()
                return self.kept.take() or read_stack(frames)
            return self.kept.take() or checked_scan(*read_ct_volume(self.path))
        except Exception as error:  # Each format's library has errors of its own for a damaged file.
            # Folders are often named after patients, so the cause, which goes into results, names none.
            cause = str(error).replace(f"{self.path.parent}{os.sep}", "") or type(error).__name__
            raise ScanError(cause, self.path) from error

    def frames(self) -> list[list[Frame]]:
        """A DICOM series' images in order of position, copies together."""
        assert self.listing is not None
        paths = self.files()
        for path, modified_ns in zip(paths, self.listing.modified_ns, strict=True):
            file = file_on_disk(path)
            if not file.exists() or file.stat().st_mtime_ns != modified_ns:
                raise ScanError(f"{quoted(path)} has changed since its header was read; try again")
        return frames_by_position([unpacked(row, paths) for row in self.listing.frames])

    def grid(self) -> tuple[tuple[int, ...], Array]:
        """The shape and the affine to LPS mm in the files' own axis order, which reading the scan does not keep."""
        return stack_grid([copies[0] for copies in self.frames()]) if self.dicom_files else read_grid(self.path)

    def holds(self, points_lps_mm: Array) -> Array:
        """Which points lie within a DICOM series' images. Of any other scan that is not known yet, so all may."""
        if self.listing is None:
            return np.ones(len(points_lps_mm), dtype=bool)
        frames = [copies[0] for copies in self.frames()]
        first = frames[0]
        step = (frames[-1].position_lps_mm - frames[0].position_lps_mm) / (len(frames) - 1)
        indices = np.linalg.solve(
            np.column_stack([*first.steps_lps_mm, step]), (points_lps_mm - first.position_lps_mm).T
        )
        return inside_volume(indices.T, (*first.shape, len(frames)))

    def files(self) -> list[Path]:
        return list(map(Path, self.dicom_files)) or [self.path, *detached_data(self.path)]


def file_stamps(files: list[Path]) -> list[tuple[str, int, int, int]]:
    """What changes when one of the files does."""
    stamps = []
    for file in files:
        stored = file_on_disk(file)
        if stored.exists():
            stat = stored.stat()
            stamps.append((str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return stamps
