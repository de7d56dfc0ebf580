"""Turning a case's slice numbers into heights in the patient, under the paper's cleaning rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..io import ScanSource
from ..io.numbering import SliceNumbers
from .readers import Case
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
        scan, own = min(numberings, key=lambda pair: (bool(pair[0].skipped), pair[1].thickness_mm))
        if own.thickness_mm > rules.max_slice_mm + 0.01:
            raise InputError(f"the scan's slices are {own.thickness_mm:g} mm thick, over {rules.max_slice_mm:g} mm")
        if len({source.facts.frame_of_reference for source, _ in numberings}) > 1:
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
    return Placed(scan if labels else None, weak, [own.height(label.z_mm) for label in labels], left_out)


def _numberings(scans: Sequence[ScanSource], rules: Rules) -> list[tuple[ScanSource, SliceNumbers]]:
    """A reconstruction that cannot be read may be the one that was meant, so it spoils the exam."""
    if not scans:
        raise InputError("no scan among the images matches it")
    usable = [scan for scan in scans if not scan.coverage or scan.coverage.axial] or scans
    if chosen_against := [scan.skipped for scan in usable if scan.skipped and not scan.stand_in]:
        raise InputError(f"its scan is skipped: {chosen_against[0]}")
    try:
        return [(scan, SliceNumbers.of(scan, rules.slice_order)) for scan in usable]
    except InputError as error:
        advice = "" if usable[0].dicom_files or rules.slice_order != "instance" else "; say which with --slice-order"
        raise InputError(f"{error}{advice}") from error


def _height_mm(mention: Mention, numberings: Sequence[tuple[ScanSource, SliceNumbers]], several_cited: bool) -> float:
    """The slice's z, if every series that the mention may refer to puts it at one height."""
    assert mention.slice_number is not None
    if mention.series_number is not None:
        numbers = [scan.facts.number for scan, _ in numberings]
        if mention.series_number in numbers:
            numberings = [pair for pair in numberings if pair[0].facts.number == mention.series_number]
        elif None not in numbers or several_cited:
            have = ", ".join(str(number or "unnumbered") for number in numbers)
            raise InputError(f"it cites series {mention.series_number}, but the scan's series is {have}")
    holding = [numbering for _, numbering in numberings if mention.slice_number in numbering.by_number]
    heights = [numbering.z_mm(mention.slice_number) for numbering in holding or [numberings[0][1]]]
    if np.ptp(heights) > max(numbering.thickness_mm for numbering in holding) / 2:
        raise InputError(
            f"the exam is ambiguous: its {len(heights)} series put slice {mention.slice_number} "
            f"{np.ptp(heights):.0f} mm apart; choose one with --series"
        )
    return round(float(np.median(heights)), 4)
