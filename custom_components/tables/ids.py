"""Matching the ids that people type, and that spreadsheets alter, to scans."""

import hashlib
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from ..errors import InputError
from ..geometry import Nodules
from ..io.sources import ScanSource
from ..io.volume_files import volume_id

logger = logging.getLogger(__name__)

MAX_NAME_BYTES = 200  # leaves room for an extension within the usual 255
ID_ALIASES = (
    "SeriesInstanceUID",
    "series id",
    "scan id",
    "scan",
    "file",
    "filename",
    "case id",
    "case",
    "patient id",
    "patient",
    "id",
)


def loose(name: str) -> str:
    """An id without what a spreadsheet or a typist changes: letter case, an extension, leading zeros."""
    name = unicodedata.normalize("NFKC", volume_id(Path(name)) or name).strip(" \t\0.").casefold()
    return str(int(number[1])) if (number := re.fullmatch(r"(\d+)(\.0)?", name)) else name


class ScanIndex:
    """Finds scans by their own id, or else by their PatientID, or else by their folder's name."""

    def __init__(self, scans: Sequence[ScanSource]) -> None:
        self._exact = {name: scan for scan in scans for name in (unquote(file_name(scan.seriesuid)), scan.seriesuid)}
        self._indexes = by_id, by_patient, by_folder = [defaultdict[str, list[ScanSource]](list) for _ in range(3)]
        self._exams = defaultdict[str, list[ScanSource]](list)
        for scan in scans:
            by_id[loose(scan.seriesuid)].append(scan)
            self._exams[scan.stand_in or scan.seriesuid].append(scan)
            if not scan.skipped:
                by_patient[loose(scan.facts.patient)].append(scan)
                # Exports number their series' folders, and such a number is no patient's.
                if scan.dicom_files and not (scan.path.name.isdigit() and scan.facts.patient):
                    by_folder[loose(scan.path.name)].append(scan)

    def find(self, name: str) -> ScanSource | None:
        """An id that fits several scans is an error."""
        if name in self._exact or not loose(name):
            return self._exact.get(name)
        found = next((index[loose(name)] for index in self._indexes if loose(name) in index), [])
        if len(found) > 1:
            named = ", ".join(scan.seriesuid for scan in found[:3])
            raise InputError(f"The id {name!r} fits {len(found)} scans ({named}); give the scan's own id")
        return found[0] if found else None

    def meant_by(self, name: str, cites_series: bool) -> list[ScanSource]:
        """The series that a slice number given under ``name`` may count in.

        A series' own id means that one. A patient's or a folder's may mean any reconstruction of its scan;
        one that ``--series`` passed over counts only where a series is cited.
        """
        if (scan := self.find(name)) is None:
            return []
        alone = loose(name) == loose(scan.seriesuid) and not cites_series
        exam = self._exams[scan.stand_in or scan.seriesuid]
        return [scan] if alone else [one for one in exam if cites_series or not one.unwanted]


def match_ids(ids: Iterable[str], scans: Sequence[ScanSource]) -> dict[str, ScanSource]:
    """The scan that each id names. Ids that name none are absent, and two for one scan are an error."""
    index, taken = ScanIndex(scans), dict[str, str]()
    matched = {name: scan for name in dict.fromkeys(ids) if (scan := index.find(name))}
    for name, scan in matched.items():
        if (other := taken.setdefault(scan.seriesuid, name)) != name:
            raise InputError(f"The ids {other!r} and {name!r} both fit the scan {scan.seriesuid}; use one")
    return matched


def by_used_scan(labels: Mapping[str, Nodules], scans: Sequence[ScanSource], ras: bool = False) -> dict[str, Nodules]:
    """Labels in LPS, by the id of the scan that is searched. With ``ras`` they were given in RAS.

    Those drawn on a skipped reconstruction move to the one that is used, which shares its coordinates.
    """
    found, by_id = dict[str, Nodules](), {scan.seriesuid: scan for scan in scans}
    for name, scan in match_ids(labels, scans).items():
        if scan.skipped and not scan.stand_in:
            logger.warning("The labels of %s are left out, as the scan is: %s", name, scan.skipped)
            continue
        nodules = replace(labels[name], center_lps_mm=labels[name].center_lps_mm * ((-1, -1, 1) if ras else 1))
        if scan.unwanted and not (held := by_id[scan.stand_in].holds(nodules.center_lps_mm)).all():
            logger.warning("%d labels of %s lie outside the series that --series names.", (~held).sum(), name)
            nodules = nodules[held]
        earlier = found.get(target := scan.stand_in or scan.seriesuid, Nodules.of())
        found[target] = Nodules.join([earlier, nodules[~earlier.cover(nodules.center_lps_mm)]])
    return found


def report_unmatched(ids: Iterable[str], matched: Iterable[str], what: str, partial: bool) -> None:
    """A mistyped id would make its scan count as free of nodules, so it is an error.

    It is not with ``partial``, nor for a DICOM UID, which nobody types: LUNA16's tables name 888 scans.
    """
    ids, matched = list(dict.fromkeys(ids)), set(matched)
    others = [name for name in ids if name not in matched]
    typed = [name for name in others if not re.fullmatch(r"\d+(\.\d+){5,}", name)]
    if typed and not partial:
        raise InputError(
            f"{len(typed)} ids in the {what} match no scan: {', '.join(map(repr, typed[:8]))}. "
            "Correct them, or pass --partial if those scans are left out on purpose"
        )
    if others:
        logger.warning("%d of the %d ids in the %s match no scan, such as %s.", len(others), len(ids), what, others[0])


def file_name(seriesuid: str) -> str:
    """An id as one harmless, visible file name, different for each id."""
    name = re.sub(r"^\.|[^\w .()+,=@-]", lambda match: _escaped(match[0]), seriesuid)
    if len(encoded := name.encode()) <= MAX_NAME_BYTES:
        return name
    return f"{encoded[: MAX_NAME_BYTES - 17].decode(errors='ignore')}-{hashlib.sha256(encoded).hexdigest()[:16]}"


def _escaped(letter: str) -> str:
    return "".join(f"%{byte:02X}" for byte in letter.encode(errors="surrogatepass"))
