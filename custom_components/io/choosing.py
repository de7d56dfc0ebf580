"""Which of an exam's series to use."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tqdm import tqdm

from ..errors import InputError, ScanError
from .dicom.acquisitions import Evidence
from .dicom.kinds import Fidelity
from .likeness import likeness_of
from .scan import Scan
from .sources import Coverage, KeptScan, ScanSource

# Ours. A series that covers less of another's length or width cannot stand in for it; for one that covers more,
# their pixels decide.
MIN_LENGTH_FRACTION = 0.8
MIN_WIDTH_FRACTION = 0.6
MAX_KEPT_BYTES = 1_000_000_000  # ours: of the series that were read to be compared, and wait to be used


@dataclass(frozen=True, eq=False)
class _Candidate:
    source: ScanSource
    coverage: Coverage
    rank: tuple[float, ...]  # the least is the best


@dataclass
class _KeepingReader:
    """Keeps what it reads of the series that may be used, as far as memory allows, so that they are read once."""

    usable: set[str]
    kept: dict[str, Scan] = field(default_factory=dict)

    def __call__(self, source: ScanSource) -> Scan:
        scan = source.read()
        fits = not self.kept or sum(one.hu.nbytes for one in (scan, *self.kept.values())) <= MAX_KEPT_BYTES
        if fits and source.seriesuid in self.usable:
            self.kept[source.seriesuid] = scan
        return scan

    def with_its_scan(self, source: ScanSource) -> ScanSource:
        scan = self.kept.get(source.seriesuid)
        return replace(source, kept=KeptScan(scan)) if scan else source


def choose_series(
    sources: Sequence[ScanSource], wanted: Sequence[str] = (), break_ties: bool = True
) -> list[ScanSource]:
    """Marks as skipped each series whose lungs a better reconstruction of the same acquisition shows.

    A series takes another's place only once it has been read, and their pixels have been compared.
    ``wanted`` overrides the choice with ids or series numbers, or with ``all``. Of equally good series the
    lowest-numbered is used, or without ``break_ties`` all of them stay.
    """
    if "all" in wanted:
        return list(sources)
    exams = tqdm(_exams(sources), "Comparing series", unit=" exams", delay=2, leave=False)
    named = _named(sources, wanted)
    read = _KeepingReader(named or {source.seriesuid for source in sources})
    if not wanted:
        changed: dict[str, ScanSource] = {}
        for exam in exams:
            changed |= _chosen(exam, break_ties, read)
        return [read.with_its_scan(changed.get(one.seriesuid, one)) if one.coverage else one for one in sources]
    stand_ins = {other: one for exam in exams for other, one in _stand_ins(exam, named, read).items()}
    return [
        read.with_its_scan(source)
        if source.skipped or source.seriesuid in named
        else replace(
            source,
            skipped="--series does not name it",
            fault="",
            unwanted=True,
            stand_in=stand_ins.get(source.seriesuid, ""),
        )
        for source in sources
    ]


def _exams(sources: Sequence[ScanSource]) -> list[list[_Candidate]]:
    """Each group of several series that share patient coordinates, best first."""
    exams: dict[tuple[str, ...], list[tuple[ScanSource, Coverage]]] = defaultdict(list)
    for source in sources:
        if source.coverage and source.facts.study_uid and not source.skipped:
            key = source.facts.patient, source.facts.study_uid, source.facts.frame_of_reference
            exams[key].append((source, source.coverage))
    ranked = []
    for exam in exams.values():
        largest = max(coverage.field_mm2 for _, coverage in exam) or 1.0
        candidates = [_Candidate(source, coverage, _rank(coverage, largest)) for source, coverage in exam]
        ranked.append(sorted(candidates, key=lambda one: (one.rank, one.source.facts.number or 0)))
    return [exam for exam in ranked if len(exam) > 1]


def _rank(coverage: Coverage, largest_field_mm2: float) -> tuple[float, ...]:
    return (
        not coverage.axial,
        coverage.fidelity is Fidelity.ALTERED,
        round(coverage.thickness_mm + 0.01, 1),
        round(coverage.spacing_mm + 0.01, 1),
        coverage.fidelity,
        -round(coverage.field_mm2 / largest_field_mm2, 1),
    )


def _chosen(exam: list[_Candidate], break_ties: bool, read: _KeepingReader) -> dict[str, ScanSource]:
    """The series of one exam whose state the choice changes."""
    changed: dict[str, ScanSource] = {}
    used: list[_Candidate] = []
    unreadable = [(one, one.source.fault) for one in exam if one.source.fault]
    waiting = [one for one in exam if not one.source.fault]
    while waiting:
        best = waiting.pop(0)
        rivals = [other for other in waiting if _may_displace(best.coverage, other.coverage)]
        try:
            scan = read(best.source) if rivals else None
        except ScanError as error:
            unreadable.append((best, error.cause))
            continue
        used.append(best)
        for other in rivals:
            tie = other.rank == best.rank
            if scan and (break_ties or not tie) and _shows(scan, best, other, whole=True):
                waiting.remove(other)
                which = "an equally good" if tie else "the best axial"
                reason = f"{_name(best)} is {which} reconstruction of the same acquisition; --series chooses"
                changed[other.source.seriesuid] = replace(other.source, skipped=reason, stand_in=best.source.seriesuid)
                if tie:
                    _add_note(changed, best, f"{_name(other)} is as thin, and was skipped")
    for failed, fault in unreadable:
        changed[failed.source.seriesuid] = replace(failed.source, fault=fault)
        spare = next((one for one in used if _replaces_unseen(one.coverage, failed.coverage)), None)
        if spare:
            reason = f"{fault}; {_name(spare)} of the same acquisition is used instead"
            changed[failed.source.seriesuid] = replace(
                failed.source, fault=fault, skipped=reason, stand_in=spare.source.seriesuid
            )
            _add_note(changed, spare, f"{_name(failed)} of the same acquisition cannot be read")
    return changed


def _add_note(changed: dict[str, ScanSource], one: _Candidate, note: str) -> None:
    changed[one.source.seriesuid] = changed.get(one.source.seriesuid, one.source).with_note(note)


def _evidence(first: Coverage, second: Coverage) -> Evidence:
    """A reformat may bear the time at which it was made, so it is presumed to come from an axial series beside it."""
    return Evidence.SAME if first.axial != second.axial else first.acquisition.compared_with(second.acquisition)


def _spans(first: Coverage, second: Coverage) -> bool:
    """Whether by their headers the first may show all the lung that the second does."""
    shared_mm = min(first.z_mm[1], second.z_mm[1]) - max(first.z_mm[0], second.z_mm[0])
    if first.axial != second.axial:  # A reformat's extent says little.
        return first.axial and shared_mm > 0
    long_enough = shared_mm >= MIN_LENGTH_FRACTION * (second.z_mm[1] - second.z_mm[0])
    return long_enough and first.width_mm >= MIN_WIDTH_FRACTION * second.width_mm


def _may_displace(better: Coverage, other: Coverage) -> bool:
    faithful = better.fidelity <= (other.fidelity if other.axial else max(other.fidelity, Fidelity.DERIVED))
    return faithful and _spans(better, other) and _evidence(better, other) is not Evidence.DIFFERENT


def _replaces_unseen(used: Coverage, failed: Coverage) -> bool:
    """With no pixels to compare, only the headers can say that labels may move."""
    return used.acquisition.compared_with(failed.acquisition) is Evidence.SAME and _spans(used, failed)


def _shows(scan: Scan, one: _Candidate, other: _Candidate, whole: bool) -> bool:
    """Whether ``scan``, read from ``one``, has the other's anatomy at its coordinates; with ``whole``, all its lung."""
    stated = _evidence(one.coverage, other.coverage) is Evidence.SAME
    try:
        frames = [copies[0] for copies in other.source.frames()]
        likeness = likeness_of(frames, other.coverage.thickness_mm, scan, to_confirm=not stated)
    except ScanError:
        return _replaces_unseen(one.coverage, other.coverage)
    if whole and not likeness.covers:
        return False
    if not stated:
        return likeness.agrees
    return not likeness.differs or (other.coverage.axial and other.coverage.fidelity is Fidelity.ALTERED)


def _named(sources: Sequence[ScanSource], wanted: Sequence[str]) -> set[str]:
    names = [{source.seriesuid, str(source.facts.number)} for source in sources]
    unknown = set(wanted).difference(*names)
    if unknown:
        raise InputError(f"--series {min(unknown)} is neither the id nor the number of a series in the input")
    return {source.seriesuid for source, known in zip(sources, names, strict=True) if known & set(wanted)}


def _stand_ins(exam: list[_Candidate], named: set[str], read: _KeepingReader) -> dict[str, str]:
    """For each series that the user passed over, the named one of the same acquisition, to which its labels move."""
    stand_ins: dict[str, str] = {}
    for place, finer in enumerate(exam):
        pairs = []
        for coarser in exam[place + 1 :]:
            one, other = (finer, coarser) if finer.source.seriesuid in named else (coarser, finer)
            overlap = _spans(finer.coverage, coarser.coverage) or _spans(coarser.coverage, finer.coverage)
            related = overlap and _evidence(finer.coverage, coarser.coverage) is not Evidence.DIFFERENT
            if related and one.source.seriesuid in named and other.source.seriesuid not in named:
                pairs.append((coarser, one.source.seriesuid, other.source.seriesuid))
        try:
            scan = read(finer.source) if pairs else None
        except ScanError:
            scan = None
        for coarser, one_id, other_id in pairs:
            if (
                _shows(scan, finer, coarser, whole=False)
                if scan
                else _replaces_unseen(coarser.coverage, finer.coverage)
            ):
                stand_ins.setdefault(other_id, one_id)
    return stand_ins


def _name(one: _Candidate) -> str:
    source = one.source
    return source.seriesuid if source.facts.number is None else f"series {source.facts.number} ({source.seriesuid})"
