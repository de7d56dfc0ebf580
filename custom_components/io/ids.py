"""Matching the ids that people type, and that spreadsheets alter, to scans."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from ..errors import InputError
from .sources import ScanSource
from .volume_files import volume_id

logger = logging.getLogger(__name__)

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


def match_ids(ids: Iterable[str], scans: Sequence[ScanSource]) -> dict[str, ScanSource]:
    """The scan that each id names: by its own id, or else by its PatientID or its folder's name.

    Ids that name none are absent from the result. One that names several is an error.
    """
    ids, exact = list(dict.fromkeys(ids)), {scan.seriesuid: scan for scan in scans}
    matched = {name: exact[name] for name in ids if name in exact}
    by_id, by_patient, by_folder = indexes = [defaultdict[str, list[ScanSource]](list) for _ in range(3)]
    for scan in scans:
        by_id[loose(scan.seriesuid)].append(scan)
        if not scan.skipped:
            by_patient[loose(scan.facts.patient)].append(scan)
            by_folder[loose(scan.path.name if scan.dicom_files else "")].append(scan)
    taken = {scan.seriesuid: name for name, scan in matched.items()}
    for name in (name for name in ids if name not in exact):
        found = next((index[loose(name)] for index in indexes if index.get(loose(name))), [])
        if len(found) > 1:
            named = ", ".join(scan.seriesuid for scan in found[:3])
            raise InputError(f"The id {name!r} fits {len(found)} scans ({named}); give the scan's own id")
        if found and (other := taken.setdefault(found[0].seriesuid, name)) != name:
            raise InputError(f"The ids {other!r} and {name!r} both fit the scan {found[0].seriesuid}; use one")
        if found:
            matched[name] = found[0]
    return matched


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
    name = quote(seriesuid, safe=" ()+,=@", errors="replace")
    return "%2E" + name[1:] if name.startswith(".") else name
