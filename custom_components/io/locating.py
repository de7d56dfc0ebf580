"""From a path, and perhaps an id, to the one scan that is meant."""

import hashlib
import logging
from pathlib import Path

from ..errors import ScanError
from .archives import is_file, is_zip
from .choosing import choose_series
from .dicom.directories import is_dicomdir
from .finding import find_scans
from .scan import Scan
from .sources import PathLike, ScanSource, file_stamps
from .walking import files_of

logger = logging.getLogger(__name__)


def read_scan(path: PathLike, seriesuid: str | None = None) -> Scan:
    """Read a DICOM folder, a DICOMDIR, a volume file or a zip file, or raise a ScanError that names the cause.

    Of several reconstructions of one acquisition the best one is read. ``seriesuid`` chooses.
    """
    source = Locator().find(path, seriesuid)
    scan = source.read()
    for note in filter(None, [source.note, *scan.notes]):
        logger.warning("%s: %s", source.seriesuid, note)
    return scan


class Locator:
    """Serves one pass over a data list. A folder that holds many of its series is gone through only once."""

    def __init__(self) -> None:
        self._shared: dict[Path, dict[str, list[ScanSource]]] = {}
        self._stamps: dict[Path, str] = {}

    def find(self, path: PathLike, seriesuid: str | None = None) -> ScanSource:
        if seriesuid is None or not _may_hold_several(Path(path)):
            sources = find_scans([path])
        else:
            sources = self._by_id(Path(path)).get(seriesuid, [])
            if not sources:
                raise ScanError(f"it holds no scan with the id {seriesuid}", path)
        scans = [source for source in choose_series(sources, break_ties=False) if not source.skipped]
        scans = [source for source in scans if not source.unopened] or scans or sources[:1]
        if len(scans) > 1:
            faults = [source.fault for source in scans if source.fault]
            if faults:
                raise ScanError(faults[0], path)
            whose = "different patients' series" if len({scan.facts.patient for scan in scans}) > 1 else "scans"
            named = ", ".join(source.seriesuid for source in scans[:5])
            raise ScanError(f"it holds {len(scans)} {whose} ({named}); choose one by its id", path)
        return scans[0]

    def stamp(self, path: Path) -> str:
        """Changes when any file at ``path`` does. Reads none of them."""
        if path not in self._stamps:
            self._stamps[path] = hashlib.sha256(repr(file_stamps(files_of(path))).encode()).hexdigest()
        return self._stamps[path]

    def _by_id(self, folder: Path) -> dict[str, list[ScanSource]]:
        by_id = self._shared.get(folder, {})
        if not by_id:
            for source in find_scans([folder]):
                by_id.setdefault(source.seriesuid, []).append(source)
            if len(by_id) > 1:
                self._shared[folder] = by_id
        return by_id


def _may_hold_several(path: Path) -> bool:
    """A data list may give a single file an id of its own."""
    return is_zip(path) or is_dicomdir(path) or not is_file(path)
