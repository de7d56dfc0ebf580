"""Finding the scans in files and folders, and reading one."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import ScanError
from .dicom_headers import DicomFile, read_header
from .dicom_planes import read_planes
from .dicom_stack import stack_planes
from .scan import Scan, checked_scan, whole_hu
from .volume_files import detached_data, read_volume, volume_id

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class ScanSource:
    """A volume file or a DICOM series, found but not yet read."""

    seriesuid: str  # the SeriesInstanceUID, or the file's name without its extension
    path: Path  # the file, or the deepest folder that holds the whole series
    dicom_files: tuple[Path, ...] = ()
    patient: str = ""
    skipped: str = ""  # why it is no CT volume
    fault: str = ""  # why it is already known to be unreadable

    def read(self) -> Scan:
        try:
            if self.skipped or self.fault:
                raise ScanError(self.skipped or self.fault)
            if self.dicom_files:
                planes = [plane for path in self.dicom_files for plane in read_planes(path)]
                return checked_scan(*stack_planes(planes))
            values, affine = read_volume(self.path)
            return checked_scan(whole_hu(values), affine)
        except Exception as error:  # Each format's library has errors of its own for a damaged file.
            raise ScanError(f"Cannot read {self.path}: {error}") from error


def read_scan(path: PathLike, seriesuid: str | None = None) -> Scan:
    """Read a DICOM folder or a NIfTI, MetaImage or NRRD file, or raise a ScanError that names the cause.

    ``seriesuid`` chooses among several scans in one folder.
    """
    return find_one_scan(path, seriesuid).read()


def find_one_scan(path: PathLike, seriesuid: str | None = None) -> ScanSource:
    sources = find_scans([path])
    if seriesuid is not None and Path(path).is_dir():
        sources = [source for source in sources if source.seriesuid == seriesuid]
    scans = [source for source in sources if not source.skipped] or sources[:1]
    if not scans:
        raise ScanError(f"Cannot read {path}: it holds no scan with the id {seriesuid}")
    if len(scans) > 1:
        named = ", ".join(source.seriesuid for source in scans[:5])
        raise ScanError(f"Cannot read {path}: it holds {len(scans)} scans ({named}); choose one by its id")
    return scans[0]


def find_scans(inputs: Iterable[PathLike]) -> list[ScanSource]:
    """Every volume file and DICOM series in the given files and trees. Reads headers only."""
    sources: list[ScanSource] = []
    series: dict[str, list[DicomFile]] = defaultdict(list)
    damaged: dict[Path, str] = {}
    seen: set[Path] = set()
    for root in map(Path, inputs):
        recognised = False
        for path in _files_in(root.expanduser()):
            if (real := path.resolve()) in seen:
                recognised = True
                continue
            try:
                if (name := volume_id(path)) is not None:
                    sources.append(ScanSource(name, path))
                elif header := read_header(path):
                    series[header.series].append(header)
                else:
                    continue
            except ScanError as error:
                damaged.setdefault(path.parent, str(error))
            recognised = True
            seen.add(real)
        if not recognised:
            cause = "it holds no DICOM, NIfTI, MetaImage or NRRD scan" if root.exists() else "it does not exist"
            sources.append(ScanSource(str(root), root, fault=cause))

    sources += [_series_source(files, damaged) for files in series.values()]
    blamed = {source.fault for source in sources}
    sources += [ScanSource(str(at), at, fault=fault) for at, fault in damaged.items() if fault not in blamed]
    return _with_clashes_refused(sources)


def files_of(path: Path) -> list[Path]:
    """Every file that the scan at ``path`` may be read from."""
    files = [file for file in _files_in(path) if file.exists()]
    return files + [data for file in files for data in detached_data(file) if data.exists()]


def _files_in(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    visited: set[Path] = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        visited.add(Path(folder).resolve())
        subfolders[:] = sorted(
            name for name in subfolders if not name.startswith(".") and Path(folder, name).resolve() not in visited
        )
        # "._" files are macOS's notes on the file of the same name.
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("._"))
        yield from (path for path in paths if path.is_file() or path.is_symlink())


def _series_source(files: list[DicomFile], damaged: dict[Path, str]) -> ScanSource:
    first, slices = files[0], [file for file in files if not file.unusable]
    paths = tuple(file.path for file in slices or files)
    place = Path(os.path.commonpath([path.absolute() for path in paths]))
    source = ScanSource(first.series, place, paths, first.patient)
    if not slices:
        return replace(source, skipped=first.unusable)
    # A damaged file does not say whose it is. It may be an end slice, whose loss leaves no gap.
    if faults := [damaged[path.parent] for path in paths if path.parent in damaged]:
        return replace(source, fault=faults[0])
    if sum(file.frames for file in slices) < 2:
        return replace(source, skipped="a single slice is not a volume")
    if len({file.patient for file in slices}) > 1:
        return replace(source, fault="files of different patients share its SeriesInstanceUID")
    return source


def _with_clashes_refused(sources: list[ScanSource]) -> list[ScanSource]:
    counts = Counter(source.seriesuid for source in sources if not source.skipped)
    clash = "another scan has the same id, so their results could not be told apart; rename one"
    return [
        replace(source, fault=source.fault or clash) if counts[source.seriesuid] > 1 else source for source in sources
    ]
