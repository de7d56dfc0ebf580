"""Turning a case's slice numbers into heights in the patient, under the paper's cleaning rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import InputError
from ..io import ScanSource
from ..tables.numbering import SliceNumbers, cited_point
from .cases import Case, series_cited, with_reason
from .records import NO_SLICE, Mention, WeakLabel, WeakScan
from .reports.lobe_names import may_coincide

SAME_NODULE_MM = 3.0  # ours: two series that are cited this close show one nodule


@dataclass(frozen=True)
class Rules:
    """The two limits are the paper's."""

    slice_order: str = "instance"
    max_slice_mm: float = 3.0
    min_diameter_mm: float = 3.0


@dataclass(frozen=True)
class Placed:
    scan: ScanSource | None  # None where no scan can be used
    weak: WeakScan
    heights: list[float]  # of each label, from 0 at the scan's lowest slice to 1 at its highest
    left_out: list[Mention]


def place(case: Case, rules: Rules) -> Placed:
    """Each mention ends as a label or is left out. One that is left out still gives its height, if it has one."""
    if not any(mention.is_nodule or _has_slice(mention) for mention in case.mentions):
        return Placed(None, WeakScan(()), [], list(case.mentions))
    try:
        numberings = _numberings(case.scans, rules)
        own = _to_learn_from(numberings, rules)
    except InputError as error:
        return Placed(None, WeakScan(()), [], with_reason(case.mentions, str(error)))

    cited = series_cited(case.mentions)
    labelled: list[tuple[Mention, float]] = []
    other_z_mm = []
    left_out = []
    unlocated = False
    for mention in case.mentions:
        try:
            z_mm = _height_mm(mention, numberings, cited)
        except InputError as error:
            left_out += with_reason([mention], str(error))
            unlocated |= mention.is_nodule
            continue
        reason = mention.reason or _why_no_label(mention, z_mm, labelled, rules)
        if reason:
            left_out.append(replace(mention, reason=reason))
            other_z_mm.append(z_mm)
        else:
            labelled.append((mention, z_mm))
    labels = tuple(_label(mention, z_mm) for mention, z_mm in labelled)
    weak = WeakScan(labels, tuple(dict.fromkeys(other_z_mm)), unlocated)
    return Placed(own.source, weak, [own.height(label.z_mm) for label in labels], left_out)


def _has_slice(mention: Mention) -> bool:
    return mention.slice_number is not None and mention.is_on_slice


def _label(mention: Mention, z_mm: float) -> WeakLabel:
    diameter_mm = None if mention.diameter_is_limit else mention.diameter_mm
    return WeakLabel(mention.lobes, z_mm, diameter_mm, mention.type)


def _why_no_label(mention: Mention, z_mm: float, labelled: Sequence[tuple[Mention, float]], rules: Rules) -> str:
    if mention.diameter_mm is not None and mention.diameter_mm < rules.min_diameter_mm:
        return f"the nodule is under {rules.min_diameter_mm:g} mm"
    for earlier, earlier_z_mm in labelled:
        in_another_series = len({earlier.series_number, mention.series_number} - {None}) == 2
        is_near = abs(z_mm - earlier_z_mm) <= SAME_NODULE_MM and may_coincide(earlier.lobes, mention.lobes)
        if in_another_series and is_near:
            return "it repeats an earlier label in another series"
    return ""


def _numberings(scans: Sequence[ScanSource], rules: Rules) -> list[SliceNumbers]:
    """A reconstruction that cannot be read may be the one that was meant, so it spoils the exam."""
    if not scans:
        raise InputError("no scan among the images matches it")
    usable = [scan for scan in scans if not scan.coverage or scan.coverage.axial] or scans
    chosen_against = [scan.skipped for scan in usable if scan.skipped and not scan.stand_in]
    if chosen_against:
        raise InputError(f"its scan is skipped: {chosen_against[0]}")
    try:
        return [SliceNumbers.of(scan, rules.slice_order) for scan in usable]
    except InputError as error:
        advice = "" if usable[0].dicom_files or rules.slice_order != "instance" else "; say which with --slice-order"
        raise InputError(f"{error}{advice}") from error


def _to_learn_from(numberings: Sequence[SliceNumbers], rules: Rules) -> SliceNumbers:
    """The exam's thinnest reconstruction."""
    own = min(numberings, key=lambda one: (bool(one.source.skipped), one.thickness_mm))
    if own.thickness_mm > rules.max_slice_mm + 0.01:
        raise InputError(f"the scan's slices are {own.thickness_mm:g} mm thick, over {rules.max_slice_mm:g} mm")
    if len({one.source.facts.frame_of_reference for one in numberings}) > 1:
        raise InputError("the exam has more than one acquisition; choose a series with --series")
    return own


def _height_mm(mention: Mention, numberings: Sequence[SliceNumbers], cited: set[int]) -> float:
    """``cited`` are the series of the case's labels."""
    if mention.slice_number is None or not mention.is_on_slice:
        raise InputError(NO_SLICE)
    several_cited = len({*cited, mention.series_number} - {None}) > 1
    if several_cited and any(one.source.facts.number is None for one in numberings):
        raise InputError("more than one series is cited, and the scan has no series number to tell which it is")
    return round(float(cited_point(numberings, mention.series_number, mention.slice_number)[2]), 4)
