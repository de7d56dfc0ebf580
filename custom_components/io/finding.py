"""Finding the scans in files and folders, from their names and headers."""

import os
import warnings
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..errors import ScanError
from .dicom.headers import DicomFile, packed, read_header
from .scan import MAX_FILES
from .sources import Coverage, Listing, PathLike, ScanSource
from .volume_files import detached_data, volume_id

LUNA16_MASKS = "seg-lungs-LUNA16"  # a folder of its download, whose files have the ids of the scans


@dataclass
class _Series:
    """What is kept of a series while a tree is walked: a few numbers and a name for each file."""

    first: DicomFile
    files: list[str] = field(default_factory=list)
    modified_ns: list[int] = field(default_factory=list)
    frames: "array[float]" = field(default_factory=lambda: array("d"))  # packed rows, end to end
    centers: "array[float]" = field(default_factory=lambda: array("d"))
    planes: Counter[tuple[float, ...]] = field(default_factory=Counter)  # normal and width
    thickness_mm: float = 0.0
    acquired_s: float | None = None
    fault: str = ""

    def add(self, file: DicomFile) -> None:
        if file.unusable:
            return
        self.files.append(str(file.path))
        self.modified_ns.append(file.path.stat().st_mtime_ns)
        self.fault = self.fault or file.fault
        if file.series.patient != self.first.series.patient:
            self.fault = "files of different patients share its SeriesInstanceUID"
        if max(len(self.files), len(self.centers) // 3) > MAX_FILES:
            self.fault = f"it has over {MAX_FILES:,} images, which is the limit for a series"
        if file.acquired_s is not None:
            self.acquired_s = min(file.acquired_s, np.inf if self.acquired_s is None else self.acquired_s)
        for frame in file.frames:
            self.frames.extend(packed(frame, len(self.files) - 1))
            self.centers.extend(frame.center_lps_mm.tolist())
            self.thickness_mm = max(self.thickness_mm, frame.thickness_mm)
        if frames := file.frames:
            width = float(np.linalg.norm(frames[0].steps_lps_mm[0]) * frames[0].shape[0])
            self.planes[(*frames[0].normal.round(3).tolist(), round(width))] += len(frames)

    def source(self) -> ScanSource:
        files = self.files or [str(self.first.path)]
        place = Path(os.path.commonpath(files))
        source = ScanSource(self.first.series.uid, place, tuple(files), self.first.series)
        if not self.files:
            return replace(source, skipped=self.first.unusable)
        if self.fault:
            return replace(source, fault=self.fault)
        if len(centers := np.reshape(self.centers, (-1, 3))) < 2:
            return replace(source, skipped="a single slice is not a volume")
        (*normal, width), _ = self.planes.most_common(1)[0]
        gaps = np.diff(np.unique((centers @ normal).round(1)))
        spacing = float(np.mean(gaps[gaps < 1.5 * np.median(gaps)])) if len(gaps) else 0.0
        axial, reach = abs(normal[2]) > 0.8, 0 if abs(normal[2]) > 0.8 else width / 2
        z_mm = float(centers[:, 2].min() - reach), float(centers[:, 2].max() + reach)
        thickness = max(self.thickness_mm, spacing)
        listing = Listing(np.frombuffer(self.frames).reshape(len(centers), -1), np.array(self.modified_ns))
        return replace(
            source, coverage=Coverage(axial, spacing, thickness, z_mm, width, self.acquired_s), listing=listing
        )


def find_scans(inputs: Iterable[PathLike]) -> list[ScanSource]:
    """Every volume file and DICOM series in the given files and trees. Reads headers only."""
    sources: list[ScanSource] = []
    series: dict[str, _Series] = {}
    damaged: dict[Path, str] = {}
    seen: set[str] = set()
    for root in (Path(name).expanduser().absolute() for name in inputs):
        recognised = False
        for path in tqdm(files_in(root), "Reading headers", unit=" files", delay=2, leave=False):
            if (real := os.path.realpath(path)) not in seen:
                try:
                    with warnings.catch_warnings(action="ignore"):  # pydicom quotes odd values, names among them.
                        header = None if (name := volume_id(path)) is not None else read_header(path)
                except ScanError as error:
                    damaged.setdefault(path.parent, str(error))
                else:
                    if name is not None:
                        sources.append(ScanSource(name, path))
                    elif header:
                        series.setdefault(header.series.uid, _Series(header)).add(header)
                    else:
                        continue
                seen.add(real)
            recognised = True
        if not recognised:
            cause = "it holds no DICOM, NIfTI, MetaImage or NRRD scan" if root.exists() else "it does not exist"
            sources.append(ScanSource(root.name if root.is_file() else _unnamed(len(sources)), root, fault=cause))

    return _with_clashes_refused(_with_damage(sources + [one.source() for one in series.values()], damaged))


def _with_damage(sources: list[ScanSource], damaged: Mapping[Path, str]) -> list[ScanSource]:
    """A damaged file does not say whose it is, and may be an end slice, whose loss leaves no gap.

    It fails a series that has its folder to itself. Among several it is a failure of its own, and a note on each.
    """
    neighbours: dict[Path, list[int]] = defaultdict(list)
    for place, source in enumerate(sources if damaged else []):
        for folder in {Path(name).parent for name in source.dicom_files if not source.skipped}:
            neighbours[folder].append(place)
    for folder, fault in damaged.items():
        if len(places := neighbours[folder]) == 1:
            sources[places[0]] = replace(sources[places[0]], fault=fault)
            continue
        sources.append(ScanSource(_unnamed(len(sources)), folder, fault=fault))
        for place in places:
            sources[place] = replace(sources[place], note="a damaged file in its folder may be its first or last slice")
    return sources


def _unnamed(position: int) -> str:
    """An id for an input that has none. A folder's name would often be a patient's."""
    return f"unreadable-{position + 1}"


def files_of(path: Path) -> list[Path]:
    """Every file that the scan at ``path`` may be read from."""
    return [part for file in files_in(path) for part in (file, *detached_data(file))]


def files_in(root: Path) -> Iterator[Path]:
    """A file itself, or a tree's files in order, less hidden folders. A closed folder is given as it is."""
    if root.is_file():
        yield root
        return
    visited: set[Path] = set()
    closed: list[OSError] = []
    for folder, subfolders, names in os.walk(root, onerror=closed.append, followlinks=True):
        visited.add(Path(folder).resolve())
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith((".", LUNA16_MASKS)) and Path(folder, name).resolve() not in visited
        )
        # "._" files are macOS's notes on the file of the same name.
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("._"))
        yield from (path for path in paths if path.is_file() or not path.exists())
    yield from (Path(error.filename) for error in closed if isinstance(error, PermissionError))


def _with_clashes_refused(sources: Sequence[ScanSource]) -> list[ScanSource]:
    # Ids name result files, and many file systems ignore letter case.
    counts = Counter(source.seriesuid.casefold() for source in sources if not source.skipped)
    clash = "another scan has the same id, so their results could not be told apart; rename one"
    return [
        replace(source, fault=source.fault or clash) if counts[source.seriesuid.casefold()] > 1 else source
        for source in sources
    ]
