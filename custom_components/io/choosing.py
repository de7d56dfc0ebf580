"""Which of an exam's series to use."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..errors import InputError
from .sources import Coverage, ScanSource

# All ours.
SAME_ACQUISITION_S = 20.0
MIN_LENGTH_SHARE = 0.8  # a series stands in for another only if it covers this much of its length,
MIN_WIDTH_SHARE = 0.6  # and this much of its width, which a targeted or cardiac reconstruction does not


def choose_series(
    sources: Sequence[ScanSource], wanted: Sequence[str] = (), break_ties: bool = True
) -> list[ScanSource]:
    """Marks as skipped all but the thinnest axial reconstruction of each acquisition.

    ``wanted`` overrides that with ids or series numbers, or with ``all``. Of equally thin series the
    lowest-numbered is used, or without ``break_ties`` all of them stay.
    """
    if wanted:
        return list(sources) if "all" in wanted else _only(sources, wanted)
    changed: dict[str, ScanSource] = {}
    for exam in _exams(sources):
        used: list[tuple[ScanSource, Coverage]] = []
        for source, coverage in exam:
            for better, covers in used:
                tie = _coarseness(covers) == _coarseness(coverage)
                if _stands_in_for(covers, coverage) and (break_ties or not tie):
                    which = "an equally thin" if tie else "the thinnest axial"
                    reason = f"{_name(better)} is {which} reconstruction of the same acquisition; --series chooses"
                    changed[source.seriesuid] = replace(source, skipped=reason, stand_in=better.seriesuid)
                    if tie:
                        changed[better.seriesuid] = replace(better, note=f"{_name(source)} is as thin, and was skipped")
                    break
            else:
                used.append((source, coverage))
    return [changed.get(source.seriesuid, source) if source.coverage else source for source in sources]


def _exams(sources: Sequence[ScanSource]) -> list[list[tuple[ScanSource, Coverage]]]:
    """The series that share patient coordinates, thinnest first."""
    exams: dict[tuple[str, ...], list[tuple[ScanSource, Coverage]]] = defaultdict(list)
    for source in sources:
        if source.coverage and source.facts.study_uid and not source.fault:
            exams[source.facts.patient, source.facts.study_uid, source.facts.frame_of_reference].append(
                (source, source.coverage)
            )
    return [
        sorted(exam, key=lambda pair: (*_coarseness(pair[1]), pair[0].facts.number or 0)) for exam in exams.values()
    ]


def _coarseness(coverage: Coverage) -> tuple[bool, float, float]:
    return not coverage.axial, round(coverage.thickness_mm + 0.01, 1), round(coverage.spacing_mm + 0.01, 1)


def _stands_in_for(better: Coverage, other: Coverage) -> bool:
    if not other.axial:  # A reformat is made later, and its extent says little.
        return better.axial and better.z_mm[0] < other.z_mm[1] and other.z_mm[0] < better.z_mm[1]
    times = better.acquired_s, other.acquired_s
    if times[0] is not None and times[1] is not None and abs(times[0] - times[1]) > SAME_ACQUISITION_S:
        return False
    shared = min(better.z_mm[1], other.z_mm[1]) - max(better.z_mm[0], other.z_mm[0])
    long_enough = shared >= MIN_LENGTH_SHARE * (other.z_mm[1] - other.z_mm[0])
    return long_enough and better.width_mm >= MIN_WIDTH_SHARE * other.width_mm


def _only(sources: Sequence[ScanSource], wanted: Sequence[str]) -> list[ScanSource]:
    names = [{source.seriesuid, str(source.facts.number)} for source in sources]
    if unknown := set(wanted).difference(*names):
        raise InputError(f"--series {min(unknown)} is neither the id nor the number of a series in the input")
    chosen = {source.seriesuid for source, known in zip(sources, names, strict=True) if known & set(wanted)}
    stand_ins = {
        source.seriesuid: named.seriesuid
        for exam in _exams(sources)
        for named, covers in reversed(exam)
        if named.seriesuid in chosen
        for source, coverage in exam
        if _stands_in_for(covers, coverage) or _stands_in_for(coverage, covers)
    }
    return [
        source
        if source.skipped or source.seriesuid in chosen
        else replace(
            source, skipped="--series does not name it", unwanted=True, stand_in=stand_ins.get(source.seriesuid, "")
        )
        for source in sources
    ]


def _name(source: ScanSource) -> str:
    return source.seriesuid if source.facts.number is None else f"series {source.facts.number} ({source.seriesuid})"
