"""What is known of one searched scan, as plain data, and the tables made from it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, Self, TypedDict

from ..errors import counted
from ..geometry import Nodules
from ..measurement import Measurement
from ..tables import write_table
from ..tables.annotations import POSITION_COLUMNS

DETECTION_COLUMNS = ["seriesuid", *POSITION_COLUMNS, "diameter_mm", "probability"]
MEASUREMENT_COLUMNS = [
    "volume_mm3",
    "long_axis_mm",
    "short_axis_mm",
    "mean_diameter_mm",
    "mean_hu",
    "type",
    "calcification",
    "solid_volume_mm3",
    "solid_diameter_mm",
]
FINDING_COLUMNS = [
    *DETECTION_COLUMNS,
    "estimated_lobe",
    "series_number",
    "image_number",
    "number",
    *MEASUREMENT_COLUMNS,
    "lung_rads",
    "caution",
]
SCAN_COLUMNS = [
    "seriesuid",
    "status",
    "message",
    "patient_id",
    "series_number",
    "searched_instead",
    "study_uid",
    "study_date",
    "accession_number",
    "lung_rads",
    "voxels_digest",
]


class Crop(TypedDict):
    """The voxels round a finding, for the report."""

    field_mm: float  # the side of the square that is shown
    shape: list[int]
    index_from_lps: list[list[float]]  # (3, 4)
    image_numbers: list[int | None]  # of each axial slice; DICOM only
    slices: str  # a base64 JPEG of the axial slices, one below the other


class Overview(TypedDict):
    """A coarse grid over the lungs, and its projections as base64 JPEGs."""

    shape: list[int]
    spacing_mm: list[float]
    index_from_lps: list[list[float]]  # (3, 4)
    frontal: str
    lateral: str


@dataclass(frozen=True)
class Finding:
    """A candidate, or a labelled nodule that was missed."""

    center_lps_mm: list[float]
    diameter_mm: float
    score: float
    estimated_lobe: str = ""  # "RUL", "RUL or RML", the side alone as "R" or "L", or empty
    image_number: int | None = None  # DICOM only
    verdict: str = ""  # with truth: hit, repeat hit, excluded, false positive, unlabelled or missed
    crop: Crop | None = None
    number: int | None = None  # from 1, for the findings that are shown; their value in the label map
    measurement: Measurement | None = None
    lung_rads: str = ""  # the suggested category, where measuring was tried
    caution: str = ""  # why the measurement cannot be trusted, or is missing
    given_row: int | None = None  # where a user gave it, its place among the labels; its score of 1 is then no model's

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        measurement = stored["measurement"] and Measurement.from_stored(stored["measurement"])
        return cls(**{**stored, "measurement": measurement})

    def as_stored(self) -> dict[str, Any]:
        return {**vars(self), "measurement": self.measurement and self.measurement.as_stored()}

    @property
    def site(self) -> str:
        """The estimated lobe in words."""
        return {"": "", "R": "right lung", "L": "left lung"}.get(self.estimated_lobe, f"likely {self.estimated_lobe}")


@dataclass(frozen=True)
class ScanResult:
    """It holds no patient's name or birth date, and no folder's name."""

    seriesuid: str
    status: Literal["ok", "failed", "skipped"]
    message: str = ""
    patient_id: str = ""
    series_number: int | None = None
    searched_instead: str = ""  # the id of the reconstruction that stands in for a skipped one
    study_uid: str = ""
    study_date: str = ""  # YYYYMMDD
    accession_number: str = ""
    lung_rads: str = ""  # the suggested category, where the findings were measured
    findings: list[Finding] = field(default_factory=list)  # best first
    labelled: list[Finding] = field(default_factory=list)  # with truth: each nodule, scored by its best hit or 0
    overview: Overview | None = None
    voxels_digest: str = ""
    complete: bool | None = None  # whether every nodule is labelled; None for a scan with no labels

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        lists = {name: list(map(Finding.from_stored, stored[name])) for name in ("findings", "labelled")}
        return cls(**{**stored, **lists})

    def as_stored(self) -> dict[str, Any]:
        """Plain data for JSON."""
        lists = {name: [one.as_stored() for one in vars(self)[name]] for name in ("findings", "labelled")}
        return {**vars(self), **lists}

    @property
    def nodules(self) -> Nodules:
        return as_nodules(self.findings)

    def shown(self, threshold: float) -> list[Finding]:
        return [finding for finding in self.findings if finding.score >= threshold]


def as_nodules(findings: list[Finding]) -> Nodules:
    centers = [one.center_lps_mm for one in findings]
    diameters = [one.diameter_mm for one in findings]
    scores = [one.score for one in findings]
    return Nodules.of(centers, diameters, scores)


def write_tables(folder: Path, results: Iterable[ScanResult], given: bool = False) -> None:
    """``results`` is gone through once for each table. Nodules that were ``given`` keep the order of their labels."""

    def rows(row_of: Callable[[ScanResult, Finding], list[object]]) -> Iterator[list[object]]:
        placed = ((one.given_row or 0, row_of(result, one)) for result in results for one in result.findings)
        return (row for _, row in (sorted(placed, key=itemgetter(0)) if given else placed))

    write_table(folder / "detections.csv", DETECTION_COLUMNS, rows(_detection_row))
    write_table(folder / "findings.csv", FINDING_COLUMNS, rows(_finding_row))
    scans = ([getattr(result, name) for name in SCAN_COLUMNS] for result in results)
    write_table(folder / "scans.csv", SCAN_COLUMNS, scans)


def _detection_row(result: ScanResult, finding: Finding) -> list[object]:
    return [result.seriesuid, *finding.center_lps_mm, finding.diameter_mm, finding.score]


def _finding_row(result: ScanResult, finding: Finding) -> list[object]:
    place = [finding.estimated_lobe, result.series_number, finding.image_number]
    figures = [finding.measurement and getattr(finding.measurement, name) for name in MEASUREMENT_COLUMNS]
    rounded = [round(figure, 2) if isinstance(figure, float) else figure for figure in figures]
    return [*_detection_row(result, finding), *place, finding.number, *rounded, finding.lung_rads, finding.caution]


def describe_result(result: ScanResult, threshold: float, given: bool = False) -> str:
    """For a terminal, so control characters from headers and file names are made harmless."""
    shown = result.shown(threshold)
    if result.status == "ok":
        searched = f"{len(shown)} of {len(result.findings)} candidates score {threshold} or more"
        head = f"{result.seriesuid}: {counted(len(shown), 'given nodule') if given else searched}"
        if result.message:
            head += f" ({result.message})"
    else:
        head = f"{result.seriesuid}: {result.status}: {result.message}"
    printable = "".join(letter if letter.isprintable() else "?" for letter in head)
    return "\n".join([printable, *map(_describe_finding, shown)])


def _describe_finding(finding: Finding) -> str:
    position = "".join(f"{at:8.1f}" for at in finding.center_lps_mm)
    score = f"{finding.score:.3f}" if finding.given_row is None else f"{finding.number:5}"
    line = f"    {score}  {finding.diameter_mm:4.1f} mm  at LPS{position}"
    if finding.image_number is not None:
        line += f"  image {finding.image_number}"
    if finding.site:
        line += f"  {finding.site}"
    remarks = "; ".join(filter(None, [_describe_measurement(finding), finding.caution]))
    return f"{line}\n           {remarks}" if remarks else line


def _describe_measurement(finding: Finding) -> str:
    measured = finding.measurement
    if measured is None:
        return ""
    kind = measured.type if measured.calcification == "none" else f"{measured.type}, calcified"
    size = f"{measured.long_axis_mm:.1f} x {measured.short_axis_mm:.1f} mm, {measured.volume_mm3:.0f} mm3"
    return f"{kind}, {size}, suggested Lung-RADS {finding.lung_rads}"
