"""The three sources of weak labels, each read into cases: what is said of one exam, and that exam's scans."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..anatomy import LOBES
from ..errors import InputError
from ..io import ScanSource
from ..io.finding import files_in
from ..tables import Table, read_table, read_text
from ..tables.ids import ID_ALIASES, ScanIndex, loose
from .lobe_names import lobes_named, merged, side_named
from .records import Mention
from .report_text import read_report

NLST_FIRST_YEAR = 1999  # its made-up study dates go with study_yr 0, 1 and 2
NLST_PLACED, NLST_UNPLACED = 51, (52, 53, 62)  # sct_ab_desc
NLST_NO_SLICE = 999
UNKNOWN = ("", "8", "other", "unknown", "na", "nan", "n/a", "?", "-", ".", ".n", ".m", ".s")
MAX_REPORT_CHARACTERS = 100_000  # ours
NO_SLICE = "it gives no slice number"


@dataclass(frozen=True)
class Case:
    name: str
    scans: Sequence[ScanSource]  # those that a slice number may refer to; none if the name fits no scan
    mentions: Sequence[Mention]


def nlst_cases(path: Path, scans: Sequence[ScanSource]) -> Iterator[Case]:
    """The table names a patient and a year, but no series, so every CT volume of the exam is a candidate."""
    table = read_table(path, ["pid", "study_yr", "sct_ab_desc", "sct_epi_loc", "sct_slice_num"])
    exams, mentions = defaultdict(list), defaultdict(list)
    for scan in scans:
        if scan.fault or (scan.coverage and scan.coverage.axial and not scan.unwanted):
            exams[loose(scan.facts.patient), scan.facts.study_date[:4]].append(scan)
    columns = [table.optional_numbers(name) for name in ("sct_ab_desc", "sct_epi_loc", "sct_slice_num")]
    sizes, years = _optional(table, "sct_long_dia"), table.numbers("study_yr")
    for row, (patient, kind, location, number) in enumerate(zip(table.ids("pid"), *columns, strict=True)):
        reason = "" if number >= 0 and number != NLST_NO_SLICE and number == np.rint(number) else NO_SLICE
        if kind != NLST_PLACED:
            reason = f"sct_ab_desc {kind:g} is {'a nodule with no position' if kind in NLST_UNPLACED else 'no nodule'}"
        mention = Mention(
            where=table.place(row),
            text=f"sct_ab_desc {kind:g}, sct_epi_loc {location:g}, sct_slice_num {number:g}",
            lobes=(LOBES[int(location) - 1],) if location in range(1, 7) else (),
            slice_number=None if reason else int(number),
            diameter_mm=sizes[row],
            reason=reason,
            is_nodule=kind in (NLST_PLACED, *NLST_UNPLACED),
        )
        mentions[loose(patient), str(NLST_FIRST_YEAR + int(years[row]))].append(mention)
    for (patient, year), found in mentions.items():
        yield Case(f"{patient} in {year}", exams[patient, year], found)


def table_cases(path: Path, scans: Sequence[ScanSource]) -> Iterator[Case]:
    """``id, lobe, slice``, and optionally ``series`` and ``diameter_mm``."""
    aliases = {
        "seriesuid": ID_ALIASES,
        "lobe": ("lobes", "location"),
        "slice": ("slice number", "instance number", "image number", "image"),
        "series": ("series number",),
        "diameter_mm": ("diameter", "size mm", "size"),
    }
    table = read_table(path, ["seriesuid", "lobe", "slice"], aliases)
    numbers, sizes, series = (
        table.optional_numbers("slice"),
        _optional(table, "diameter_mm"),
        _optional(table, "series"),
    )
    mentions = defaultdict(list)
    for row, (name, lobe, cell) in enumerate(zip(table.ids(), table.texts("lobe"), table.texts("slice"), strict=True)):
        lobes, whole = _typed_lobes(lobe.lower()), numbers[row] == np.rint(numbers[row]) and np.isfinite(numbers[row])
        reason = "" if whole else f"the slice {cell!r} is not one whole number" if cell else NO_SLICE
        if lobes is None:
            reason = f"{lobe!r} is no lobe; use {', '.join(LOBES)}, their names, or 1 to 6"
        number, cited = int(numbers[row]) if whole else None, series[row]
        text = f"lobe {lobe}, slice {cell}"
        mentions[name].append(
            Mention(table.place(row), text, lobes or (), number, int(cited) if cited else None, sizes[row], reason)
        )
    return _cases(mentions, scans)


def report_cases(path: Path, scans: Sequence[ScanSource]) -> Iterator[Case]:
    """A folder of ``ID.txt``, one such file, or a table of ``seriesuid, report``."""
    reports: Iterable[tuple[str, str, str | Path]]
    if path.is_dir() or path.suffix.lower() == ".txt":
        reports = [(file.stem, file.name, file) for file in files_in(path) if file.suffix.lower() == ".txt"]
        if not reports:
            raise InputError(f"{path} holds no report; name each ID.txt, after its scan")
    else:
        table = read_table(path, ["seriesuid", "report"], {"seriesuid": ID_ALIASES, "report": ("report text", "text")})
        reports = zip(table.ids(), map(table.place, range(len(table.rows))), table.texts("report"), strict=True)
    mentions: dict[str, list[Mention]] = defaultdict(list)
    reports_of: Counter[str] = Counter()
    for name, where, report in reports:
        try:
            text = read_text(report) if isinstance(report, Path) else report
            if len(text) > MAX_REPORT_CHARACTERS:
                raise InputError(f"it is over the limit of {MAX_REPORT_CHARACTERS:,} characters")
            mentions[name] += read_report(text, where) or [Mention(where, "", reason="it is empty", is_nodule=False)]
        except InputError as error:
            mentions[name].append(Mention(where, "", reason=str(error).replace(str(report), where)))
        reports_of[name] += 1
    return _cases(mentions, scans, {name for name, count in reports_of.items() if count > 1})


def _cases(
    mentions: Mapping[str, Sequence[Mention]], scans: Sequence[ScanSource], repeated: Container[str] = ()
) -> Iterator[Case]:
    """``repeated`` are the ids that have several reports, which only a series' own id ties to one exam."""
    index = ScanIndex(scans)
    for name, found in mentions.items():
        try:
            meant = index.meant_by(name, any(mention.series_number is not None for mention in found))
            if name in repeated and meant and loose(name) not in [loose(scan.seriesuid) for scan in meant]:
                raise InputError("the patient has several reports, perhaps of other exams; give each its series' id")
        except InputError as error:
            meant, found = [], [replace(mention, reason=mention.reason or str(error)) for mention in found]
        yield Case(name, meant, found)


def _optional(table: Table, column: str) -> list[float | None]:
    if not table.has(column):
        return [None] * len(table.rows)
    values, unknown = table.optional_numbers(column), [cell.lower() in UNKNOWN for cell in table.texts(column)]
    table.require(np.isfinite(values) | np.array(unknown, dtype=bool), column, "a plain number, or empty")
    return [float(value) if value > 0 else None for value in values]


def _typed_lobes(cell: str) -> tuple[str, ...] | None:
    """None for a cell that makes no sense as a lobe."""
    if cell in UNKNOWN:
        return ()
    if code := re.fullmatch(r"([1-6])(\.0)?", cell):
        return (LOBES[int(code[1]) - 1],)
    words = cell.replace("_", " ")
    return merged(lobes_named(words) or lobes_named(f"{words} lobe")) or side_named(f"{words} lung") or None
