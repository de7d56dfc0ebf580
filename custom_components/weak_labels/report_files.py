"""Cases from reports: a folder of text files that are named after their exams, one such file, or a table."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from ..io import ScanSource
from ..io.naming import is_code
from ..io.walking import files_in
from ..tables import Table, read_text
from ..tables.exam_columns import IDENTIFYING
from ..tables.exams import ExamKey, ScanIndex
from ..tables.file_names import FileLinker
from ..tables.ids import shape_of
from ..tables.rows import UNCLOSED
from ..tables.values import plain
from .cases import Case, linked_cases, read_exam_table
from .records import Mention
from .reports import read_report

logger = logging.getLogger(__name__)

MAX_REPORT_CHARACTERS = 100_000  # ours
ALIASES = {"report": ("(?:radiology)?report(?:text|body)?", "text|findings")}


@dataclass(frozen=True)
class _Report:
    key: ExamKey
    where: str  # what the table of skipped labels calls it
    content: str | Path
    is_private: bool = False  # its key may hold the patient's name


def report_cases(path: Path, scans: Sequence[ScanSource], columns: Sequence[str] = ()) -> Iterator[Case]:
    index = ScanIndex(scans)
    if path.is_dir() or (path.suffix.lower() == ".txt" and not _is_table(path)):
        reports = _from_files(path, scans, index)
    else:
        reports = _from_table(path, columns, index)
    mentions: dict[ExamKey, list[Mention]] = defaultdict(list)
    texts: dict[ExamKey, set[str]] = defaultdict(set)
    for report in reports:
        try:
            text = _text_of(report)
        except InputError as error:
            text = report.where
            reason = str(error).replace(str(report.content), report.where)
            mentions[report.key].append(Mention(report.where, "", reason=reason))
        else:
            mentions[report.key] += _mentions(text, report.where, earlier=texts[report.key])
        texts[report.key].add(text)
    with_several_reports = {key for key, found in texts.items() if len(found) > 1}
    private = {report.key for report in reports if report.is_private}
    cases = linked_cases(mentions, index, with_several_reports)
    return (_nameless(case) if key in private else case for key, case in zip(mentions, cases, strict=True))


def _from_files(path: Path, scans: Sequence[ScanSource], index: ScanIndex) -> list[_Report]:
    linker = FileLinker(path, scans, words=("report", "addendum", "ct", "chest"))
    files = [file for file in files_in(path) if file.suffix.lower() == ".txt"]
    if not files:
        raise InputError(f"{path} holds no report; name each ID.txt, after its scan")
    reports = []
    for number, file in enumerate(files, start=1):
        key = linker.key(file, file.stem)
        where = file.name
        if not _is_an_id(file.stem, index):  # The file may be named after its patient.
            where = f"report {number}"
            logger.info("Report %d is %r.", number, str(file))
        reports.append(_Report(key, where, file, is_private=not _is_an_id(key.name, index)))
    return reports


def _from_table(path: Path, columns: Sequence[str], index: ScanIndex) -> list[_Report]:
    table, keys = read_exam_table(path, ["report"], ALIASES, columns, index)
    _refuse_swallowed_rows(table, index)
    return [_Report(keys[row], table.place(row), text) for row, text in enumerate(table.texts("report"))]


def _text_of(report: _Report) -> str:
    text = read_text(report.content) if isinstance(report.content, Path) else report.content
    if len(text) > MAX_REPORT_CHARACTERS:
        raise InputError(f"it is over the limit of {MAX_REPORT_CHARACTERS:,} characters")
    return text


def _mentions(text: str, where: str, earlier: set[str]) -> list[Mention]:
    if text in earlier:
        return [Mention(where, "", reason="it repeats an earlier report", is_nodule=False)]
    if not text.strip():
        return [Mention(where, "", reason="it is empty", is_nodule=False)]
    return read_report(text, where)


def _is_an_id(name: str, index: ScanIndex) -> bool:
    return is_code(name) or any(index.knows(kind, name) for kind in ("id", "patient", "accession_number", "study_uid"))


def _nameless(case: Case) -> Case:
    mentions = [replace(one, reason=one.reason.replace(repr(case.name), "in its name")) for one in case.mentions]
    return Case(case.scans[0].seriesuid if case.scans else "", case.scans, mentions)


def _is_table(path: Path) -> bool:
    """Excel saves "Unicode text" as .txt, with tabs between the cells."""
    first = read_text(path).partition("\n")[0].split("\t")
    return len(first) > 1 and any(re.fullmatch("|".join(ALIASES["report"]), plain(name)) for name in first)


def _refuse_swallowed_rows(table: Table, index: ScanIndex) -> None:
    """Two stray quotation marks pair up, and make the rows between them lines of one patient's report."""
    if not table.separator:
        return
    id_column = table.header.index(plain(next(filter(table.has, IDENTIFYING))))
    for row, (_, cells) in enumerate(table.rows):
        for line in (line for cell in cells for line in cell.split("\n")[1:]):
            inner_cells = [cell.strip(' "') for cell in line.split(table.separator)]
            if len(inner_cells) <= max(id_column, 1) or not inner_cells[id_column]:
                continue
            name = inner_cells[id_column]
            looks_like_an_id = len(name) > 1 and shape_of(name) == shape_of(cells[id_column])
            if looks_like_an_id or index.candidates(ExamKey(name)):
                raise InputError(f"{table.place(row)}: {UNCLOSED}")
