"""Scoring tables of detections against labels."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from ..geometry import Nodules
from ..geometry.frames import lps_from_frame
from ..io import ScanSource
from ..metrics import Froc, match_item
from ..tables.annotations import each_id_once, read_detections, read_scan_list
from ..tables.datalists import Item, item_nodules
from ..tables.exams import ExamKey, ScanIndex
from ..tables.ids import report_unmatched
from ..tables.typos import refuse_typos
from .items import labelled_items
from .options import LabelOptions
from .submissions import Submission

logger = logging.getLogger(__name__)

MIRRORED_FRACTION = 0.2  # ours: of the nodules; far more than marks hit by chance


@dataclass(frozen=True)
class _Search:
    """What one submission made of the listed scans, by their ids."""

    submission: Submission
    marks: Mapping[str, Nodules]
    rows: Mapping[str, ScanSource]  # of its own list, if it has one

    def knows(self, seriesuid: str) -> bool:
        return seriesuid in self.marks or seriesuid in self.rows

    def failed(self, seriesuid: str) -> bool:
        return seriesuid not in self.marks and seriesuid in self.rows and bool(self.rows[seriesuid].fault)

    def froc(self, items: Sequence[Item]) -> Froc:
        names = [item["seriesuid"] for item in items]
        marks = [self.marks.get(name, Nodules.of()) for name in names]
        return Froc(list(map(match_item, marks, items, map(self.failed, names), strict=True)))


def frocs_of_submissions(
    submissions: Sequence[Submission],
    annotations: Path,
    excluded: Path | None = None,
    scans: Path | None = None,
    options: LabelOptions | None = None,
    images: Sequence[ScanSource] = (),
    partial: bool = False,
    shared_scans: bool = False,
) -> list[Froc]:
    """A curve for each submission, all on the same scans: those of the list ``scans``, or else of their own lists.

    Every listed scan that is labelled counts, with or without marks; the rows of all others are left out.
    With ``shared_scans`` only those count that every submission has searched.
    ``images`` are needed only for labels that are given in pixels, and to size those that are points.
    Without ``partial``, an id that looks mistyped is refused.
    """
    lists = " and ".join(str(path) for path in ([scans] if scans else [one.scan_list for one in submissions]) if path)
    listed = _with_images(read_scan_list(scans) if scans else _own_scans(submissions), images)
    searches = [_search(submission, listed, lists, partial) for submission in submissions]
    items = labelled_items(listed, annotations, excluded, partial, options, subset=True)
    if not items:
        raise InputError(f"None of the scans in {lists} has labels in {annotations}")
    items = [_with_patient(item, searches) for item in items]
    if shared_scans:
        items = _shared(items, searches)
    for search in searches:
        _account_for_scans(search, [item["seriesuid"] for item in items], is_compared=len(searches) > 1)
        if not (options and options.frame):
            _require_one_frame(items, search)
    if excluded is None and not any(item["ignore"] for item in items):
        logger.info("No excluded findings were given with --excluded. On LUNA16 that lowers the CPM by about 0.1.")
    return [search.froc(items) for search in searches]


def _own_scans(submissions: Sequence[Submission]) -> list[ScanSource]:
    """A series that one run searched and the other skipped counts as searched."""
    scans = [scan for submission in submissions for scan in submission.scans]
    if not scans:
        raise InputError(
            f"{submissions[0].table} has no scans.csv of its own run beside it, so list with --scans which scans "
            "count, including those in which nothing was found"
        )
    return each_id_once(scans)


def _search(submission: Submission, listed: list[ScanSource], lists: str, partial: bool) -> _Search:
    index = ScanIndex([scan for scan in listed if not scan.skipped])
    table = submission.table
    submitted = {ExamKey(name): marks for name, marks in read_detections(table).items()}
    matched = index.match(submitted)
    if submitted and not matched:
        raise InputError(f"No id in {table} (such as {next(iter(submitted)).name!r}) is listed in {lists}")
    if not partial:
        refuse_typos(submitted, listed, f"detections of {table}")
    unmatched = [key.name for key in submitted if key not in matched]
    report_unmatched(unmatched, len(submitted), f"detections of {table}", partial=True)
    marks = {scan.seriesuid: submitted[key] for key, scan in matched.items()}
    own = {ExamKey(scan.seriesuid): scan for scan in submission.scans if not scan.skipped}
    return _Search(submission, marks, {scan.seriesuid: own[key] for key, scan in index.match(own).items()})


def _with_patient(item: Item, searches: Sequence[_Search]) -> Item:
    """A bare list of ids names no patients, but a run's own list may, and that outweighs a table of labels."""
    rows = [search.rows[item["seriesuid"]] for search in searches if item["seriesuid"] in search.rows]
    patient = max((row.facts.patient for row in rows), default="")
    return item | {"patient": patient} if patient else item


def _shared(items: list[Item], searches: Sequence[_Search]) -> list[Item]:
    def is_shared(name: str) -> bool:
        return all(search.knows(name) and not search.failed(name) for search in searches)

    shared = [item for item in items if is_shared(item["seriesuid"])]
    if not shared:
        raise InputError(f"None of the {len(items)} labelled scans was searched for both sets of detections")
    logger.info(
        "Left out %d of the %d scans, because only one run or neither searched them.",
        len(items) - len(shared),
        len(items),
    )
    return shared


def _account_for_scans(search: _Search, names: Sequence[str], is_compared: bool) -> None:
    """Scans that a run never saw would pass for its misses, and decide a comparison."""
    table = search.submission.table
    own_list = search.submission.scan_list
    unknown = [name for name in names if not search.knows(name)]
    if unknown and own_list and is_compared:
        raise InputError(
            f"The run of {own_list} did not search {len(unknown)} of the {len(names)} scans, such as {unknown[0]}. "
            "Search them, or pass --shared-scans to compare on the others"
        )
    remedy = " --shared-scans leaves them out." if is_compared else ""
    failed = sum(map(search.failed, names))
    if failed:
        logger.warning(
            "%s: %d of the %d scans failed; any nodules in them count as missed.%s", table, failed, len(names), remedy
        )
    if unknown:
        logger.warning(
            "%s: %d of the %d scans have no candidates; any nodules in them count as missed.%s",
            table,
            len(unknown),
            len(names),
            remedy,
        )


def _require_one_frame(items: list[Item], search: _Search) -> None:
    """Marks that hit the nodules only once x and y change sign are in another frame than the labels."""
    total = 0
    as_given = 0
    mirrored = 0
    for item in items:
        nodules = item_nodules(item, "box")
        centers = search.marks.get(item["seriesuid"], Nodules.of()).center_lps_mm
        total += len(nodules)
        as_given += int(nodules.contain(centers).any(axis=1).sum())
        mirrored += int(nodules.contain(lps_from_frame("RAS", centers)).any(axis=1).sum())
    if mirrored > 2 * as_given and mirrored >= MIRRORED_FRACTION * total:
        raise InputError(
            f"The candidates in {search.submission.table} hit {as_given} of {total} nodules, but {mirrored} if x and y "
            "change sign, so one side may be RAS. Pass --frame ras if the table of labels is, convert the "
            "detections to LPS if they are, or pass --frame lps if both are right"
        )


def _with_images(listed: list[ScanSource], images: Sequence[ScanSource]) -> list[ScanSource]:
    """The list still says which series were searched. A scan that failed in a run may yet be readable."""
    found = {image.seriesuid: image for image in images}
    scans = [found.get(scan.seriesuid, replace(scan, fault="")) for scan in listed]
    return [replace(scan, skipped=row.skipped, stand_in=row.stand_in) for scan, row in zip(scans, listed, strict=True)]
