"""Turning a case's slice numbers into heights in the patient, under the paper's cleaning rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import InputError
from ..io import ScanSource
from ..tables.numbering import SliceNumbers, cited_point
from .cases import Case
from .records import Mention, WeakLabel, WeakScan


@dataclass(frozen=True)
class Rules:
    """The two limits are the paper's."""

    slice_order: str = "instance"
    max_slice_mm: float = 3.0
    min_diameter_mm: float = 3.0


@dataclass(frozen=True)
class Placed:
    scan: ScanSource | None
    weak: WeakScan
    heights: list[float]  # of each label, from 0 at the scan's lowest slice to 1 at its highest
    left_out: list[Mention]


def place(case: Case, rules: Rules) -> Placed:
    try:
        if not any(not mention.reason for mention in case.mentions):
            return Placed(None, WeakScan(()), [], list(case.mentions))
        numberings = _numberings(case.scans, rules)
        own = min(numberings, key=lambda one: (bool(one.source.skipped), one.thickness_mm))
        if own.thickness_mm > rules.max_slice_mm + 0.01:
            raise InputError(f"the scan's slices are {own.thickness_mm:g} mm thick, over {rules.max_slice_mm:g} mm")
        if len({one.source.facts.frame_of_reference for one in numberings}) > 1:
            raise InputError("the exam has more than one acquisition; choose a series with --series")
    except InputError as error:
        return Placed(None, WeakScan(()), [], [replace(one, reason=one.reason or str(error)) for one in case.mentions])

    cited = {mention.series_number for mention in case.mentions if not mention.reason} - {None}
    labels, small, left_out, unlocated = [], [], [], False
    for mention in case.mentions:
        try:
            if mention.reason:
                raise InputError(mention.reason)
            z_mm = _height_mm(mention, numberings, several_cited=len(cited) > 1)
        except InputError as error:
            left_out.append(replace(mention, reason=str(error)))
            unlocated |= mention.is_nodule
            continue
        if mention.diameter_mm is not None and mention.diameter_mm < rules.min_diameter_mm:
            left_out.append(replace(mention, reason=f"the nodule is under {rules.min_diameter_mm:g} mm"))
            small.append(z_mm)
        else:
            labels.append(WeakLabel(mention.lobes, z_mm))
    weak = WeakScan(tuple(labels), tuple(small), unlocated)
    return Placed(own.source if labels else None, weak, [own.height(label.z_mm) for label in labels], left_out)


def _numberings(scans: Sequence[ScanSource], rules: Rules) -> list[SliceNumbers]:
    """A reconstruction that cannot be read may be the one that was meant, so it spoils the exam."""
    if not scans:
        raise InputError("no scan among the images matches it")
    usable = [scan for scan in scans if not scan.coverage or scan.coverage.axial] or scans
    if chosen_against := [scan.skipped for scan in usable if scan.skipped and not scan.stand_in]:
        raise InputError(f"its scan is skipped: {chosen_against[0]}")
    try:
        return [SliceNumbers.of(scan, rules.slice_order) for scan in usable]
    except InputError as error:
        advice = "" if usable[0].dicom_files or rules.slice_order != "instance" else "; say which with --slice-order"
        raise InputError(f"{error}{advice}") from error


def _height_mm(mention: Mention, numberings: Sequence[SliceNumbers], several_cited: bool) -> float:
    assert mention.slice_number is not None
    if several_cited and any(one.source.facts.number is None for one in numberings):
        raise InputError("more than one series is cited, and the scan has no series number to tell which it is")
    return round(float(cited_point(numberings, mention.series_number, mention.slice_number)[2]), 4)
