"""The three sources of weak labels, each read into cases: what is said of one exam, and that exam's scans."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..anatomy import LOBES
from ..errors import InputError
from ..io import ScanSource
from ..io.naming import is_code
from ..io.walking import files_in
from ..tables import Table, read_table, read_text
from ..tables.columns import Aliases, column_choices
from ..tables.exam_columns import EXAM_ALIASES, IDENTIFYING, NUMBER, exam_keys
from ..tables.exams import ExamKey, ScanIndex
from ..tables.file_names import FileLinker
from ..tables.ids import loose, shape_of
from ..tables.rows import UNCLOSED
from ..tables.values import plain
from .cases import Case, linked_cases
from .lobe_names import lobes_named, merged, side_named
from .records import Mention
from .report_text import read_report

logger = logging.getLogger(__name__)

NLST_FIRST_YEAR = 1999  # its made-up study dates go with study_yr 0, 1 and 2
NLST_PLACED, NLST_UNPLACED = 51, (52, 53, 62)  # sct_ab_desc
NLST_NO_SLICE = 999
UNKNOWN = ("", "8", "other", "unknown", "na", "nan", "n/a", "?", "-", ".", ".n", ".m", ".s")
MAX_REPORT_CHARACTERS = 100_000  # ours
REPORT_ALIASES = {"report": ("(?:radiology)?report(?:text|body)?", "text|findings")}
NO_SLICE = "it gives no slice number"


def nlst_cases(path: Path, scans: Sequence[ScanSource], columns: Sequence[str] = ()) -> Iterator[Case]:
    """The table names a patient and a year, but no series, so every CT volume of the exam is a candidate."""
    needed = ["pid", "study_yr", "sct_ab_desc", "sct_epi_loc", "sct_slice_num"]
    table = read_table(path, needed, chosen=column_choices(columns, [*needed, "sct_long_dia"]))
    exams, mentions = defaultdict(list), defaultdict(list)
    for scan in scans:
        if scan.fault or (scan.coverage and scan.coverage.axial and not scan.unwanted):
            exams[loose(scan.facts.patient), scan.facts.study_date[:4]].append(scan)
    codes = [table.optional_numbers(name) for name in ("sct_ab_desc", "sct_epi_loc", "sct_slice_num")]
    sizes, years = _optional(table, "sct_long_dia"), table.numbers("study_yr")
    for row, (patient, kind, location, number) in enumerate(zip(table.ids("pid"), *codes, strict=True)):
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


def table_cases(path: Path, scans: Sequence[ScanSource], columns: Sequence[str] = ()) -> Iterator[Case]:
    """An exam, ``lobe`` and ``slice``, and optionally ``diameter_mm``."""
    aliases = {
        "lobe": ("lobes", "location"),
        "slice": (f"(?:slice|instance|image){NUMBER}", "image|instance"),
        "diameter_mm": ("diam(?:eter)?", "size"),
    }
    index = ScanIndex(scans)
    table, keys = _exam_table(path, ["lobe", "slice"], aliases, columns, index)
    numbers, sizes = table.optional_numbers("slice"), _optional(table, "diameter_mm")
    mentions, seen = defaultdict(list), set[tuple[str, ...]]()
    for row, (key, lobe, cell) in enumerate(zip(keys, table.texts("lobe"), table.texts("slice"), strict=True)):
        lobes, whole = _typed_lobes(lobe.lower()), numbers[row] == np.rint(numbers[row]) and np.isfinite(numbers[row])
        reason = "" if whole else f"the slice {cell!r} is not one whole number" if cell else NO_SLICE
        if lobes is None:
            reason = f"{lobe!r} is no lobe; use {', '.join(LOBES)}, their names, or 1 to 6"
        number = int(numbers[row]) if whole else None
        text = f"lobe {lobe}, slice {cell}"
        mention = Mention(table.place(row), text, lobes or (), number, key.series_number, sizes[row], reason)
        if tuple(table.rows[row][1]) in seen:
            mention = replace(mention, reason="it repeats an earlier row", is_nodule=False)
        seen.add(tuple(table.rows[row][1]))
        mentions[replace(key, series_number=None)].append(mention)
    return linked_cases(mentions, index)


def report_cases(path: Path, scans: Sequence[ScanSource], columns: Sequence[str] = ()) -> Iterator[Case]:
    """A folder of text files that are named after their exams, one such file, or a table of exam and ``report``."""
    index = ScanIndex(scans)
    reports: Iterable[tuple[ExamKey, str, str | Path]]
    private: set[ExamKey] = set()
    if path.is_dir() or (path.suffix.lower() == ".txt" and not _is_table(path)):
        linker = FileLinker(path, scans, words=("report", "addendum", "ct", "chest"))
        files = [file for file in files_in(path) if file.suffix.lower() == ".txt"]
        reports = [(linker.key(file, file.stem), _shown(file, at, index), file) for at, file in enumerate(files)]
        private = {key for key, _, _ in reports if not _is_an_id(key.name, index)}
        if not reports:
            raise InputError(f"{path} holds no report; name each ID.txt, after its scan")
    else:
        table, keys = _exam_table(path, ["report"], REPORT_ALIASES, columns, index)
        _refuse_swallowed_rows(table, index)
        reports = zip(keys, map(table.place, range(len(table.rows))), table.texts("report"), strict=True)
    mentions: dict[ExamKey, list[Mention]] = defaultdict(list)
    texts_of: dict[ExamKey, set[str]] = defaultdict(set)
    for key, where, report in reports:
        text = where
        try:
            text = read_text(report) if isinstance(report, Path) else report
            if len(text) > MAX_REPORT_CHARACTERS:
                raise InputError(f"it is over the limit of {MAX_REPORT_CHARACTERS:,} characters")
            if text in texts_of[key]:
                mentions[key].append(Mention(where, "", reason="it repeats an earlier report", is_nodule=False))
                continue
            mentions[key] += read_report(text, where) or [Mention(where, "", reason="it is empty", is_nodule=False)]
        except InputError as error:
            mentions[key].append(Mention(where, "", reason=str(error).replace(str(report), where)))
        texts_of[key].add(text)
    cases = linked_cases(mentions, index, {key for key, texts in texts_of.items() if len(texts) > 1})
    return (_nameless(case) if key in private else case for key, case in zip(mentions, cases, strict=True))


def _is_an_id(name: str, index: ScanIndex) -> bool:
    return is_code(name) or any(index.knows(kind, name) for kind in ("id", "patient", "accession_number", "study_uid"))


def _shown(file: Path, position: int, index: ScanIndex) -> str:
    """What the table of skipped labels calls a report, whose file may be named after its patient."""
    if _is_an_id(file.stem, index):
        return file.name
    logger.info("Report %d is %r.", position + 1, str(file))
    return f"report {position + 1}"


def _nameless(case: Case) -> Case:
    mentions = [replace(one, reason=one.reason.replace(repr(case.name), "in its name")) for one in case.mentions]
    return Case(case.scans[0].seriesuid if case.scans else "", case.scans, mentions)


def _is_table(path: Path) -> bool:
    """Excel saves "Unicode text" as .txt, with tabs between the cells."""
    first = read_text(path).partition("\n")[0].split("\t")
    return len(first) > 1 and any(re.fullmatch("|".join(REPORT_ALIASES["report"]), plain(name)) for name in first)


def _exam_table(
    path: Path, needed: Sequence[str], aliases: Aliases, columns: Sequence[str], index: ScanIndex
) -> tuple[Table, list[ExamKey]]:
    aliases = {**EXAM_ALIASES, **aliases}
    chosen = column_choices(columns, list(aliases))
    table = read_table(path, [IDENTIFYING, *needed], aliases, chosen)
    return table, exam_keys(table, index, chosen)


def _refuse_swallowed_rows(table: Table, index: ScanIndex) -> None:
    """Two stray quotation marks pair up, and make the rows between them lines of one patient's report."""
    at = table.header.index(plain(next(filter(table.has, IDENTIFYING))))
    for row, (_, cells) in enumerate(table.rows if table.separator else []):
        for line in (line for cell in cells for line in cell.split("\n")[1:]):
            inner = [cell.strip(' "') for cell in line.split(table.separator)]
            if len(inner) > max(at, 1) and inner[at]:
                numbered = len(inner[at]) > 1 and shape_of(inner[at]) == shape_of(cells[at])
                if numbered or index.candidates(ExamKey(inner[at])):
                    raise InputError(f"{table.place(row)}: {UNCLOSED}")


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
