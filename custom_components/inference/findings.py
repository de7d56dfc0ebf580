"""From a scan's detections to what a reader needs: lobe, image number, pictures, and verdicts against truth."""

import itertools
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ..anatomy import LobeModel, Lungs
from ..errors import InputError, counted, without_names
from ..geometry import Nodules, indices_from_lps
from ..geometry.frames import inside_volume
from ..io import Scan, ScanSource
from ..io.dicom import Frame, nearest_frame
from ..io.files import as_path
from ..labels.given import GivenNodules
from ..metrics.hits import Verdicts, judge_marks, match_marks
from ..outputs.report import LOWEST_SHOWN, crop_round, overview_of, voxels_digest, with_outline_in_view
from ..outputs.results import Finding, ScanResult, as_nodules
from ..tables import read_text
from .measurer import FAILED, Assessment, category_of_scan

THICK_ABOVE_MM = 3.0  # the papers' limit; the shipped weights saw no real slice thicker than 2.5 mm


def lobe_model_beside(weights: str | Path | None) -> LobeModel:
    """The ``lobes.json`` that a training left beside its weights, or else the model from anatomy."""
    model = LobeModel()
    path = None if weights is None else as_path(weights).with_name("lobes.json")
    if path is not None and path.is_file():
        try:
            model.load_state_dict(json.loads(read_text(path)))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a lobe model") from error
    return model


@dataclass(frozen=True, eq=False)
class Searched:
    """One scan, just searched. ``scan`` and ``lungs`` are None if it could not be, and ``message`` says why."""

    source: ScanSource
    found: Nodules
    scan: Scan | None = None
    lungs: Lungs | None = None
    message: str = ""
    measurements: Mapping[int, Assessment] | None = None  # as ``Measurer`` gives them, if there is one
    given: GivenNodules | None = None  # where ``found`` are a user's nodules, and no detector's


@dataclass(frozen=True)
class Describe:
    """Findings from ``display_threshold`` up get a picture, and so do a scan's ``pictured`` best."""

    lobe_model: LobeModel
    display_threshold: float
    pictured: int = 12

    def __call__(
        self, searched: Searched, frames: list[Frame], truth: tuple[Nodules, Nodules, bool] | None = None
    ) -> ScanResult:
        """``truth`` is the labelled nodules, the findings to ignore, and whether every nodule is labelled."""
        source = searched.source
        scan = searched.scan
        found = searched.found
        is_among_best = (np.arange(len(found)) < self.pictured) & (found.score >= LOWEST_SHOWN)
        drawn = (found.score >= self.display_threshold) | is_among_best
        findings = self._findings(searched, frames, found, drawn.tolist())
        findings = _measured(_numbered(findings, self.display_threshold), searched)
        findings = [with_outline_in_view(one, scan, frames) if scan else one for one in findings]
        labelled = []
        if truth is not None:
            findings = _judged(findings, judge_marks(found, *truth))
            best = replace(truth[0], score=match_marks(found, *truth).nodule_score.clip(min=0))
            described = self._findings(searched, frames, best, [True] * len(best))
            labelled = [replace(nodule, verdict="missed") for nodule in described]
        return ScanResult(
            seriesuid=source.seriesuid,
            status=_status(searched),
            message="; ".join(filter(None, _notes(searched, labelled))),
            patient_id=source.facts.patient,
            series_number=source.facts.number,
            searched_instead=source.stand_in,
            study_uid=source.facts.study_uid,
            study_date=source.facts.study_date,
            accession_number=source.facts.accession_number,
            lung_rads=_lung_rads(searched),
            findings=findings,
            labelled=labelled,
            overview=overview_of(scan, searched.lungs) if scan and searched.lungs else None,
            voxels_digest=voxels_digest(scan) if scan else "",
            complete=None if truth is None else truth[2],
        )

    def _findings(self, searched: Searched, frames: list[Frame], nodules: Nodules, drawn: list[bool]) -> list[Finding]:
        scan = searched.scan
        lobes = [""] * len(nodules)
        if searched.lungs is not None:
            lobes = self.lobe_model.names(searched.lungs.locate(nodules.center_lps_mm))
        return [
            Finding(
                center,
                diameter,
                score,
                lobe,
                image_number=nearest_frame(frames, center).number if frames else None,
                crop=crop_round(scan, center, diameter, frames) if draw and scan is not None else None,
            )
            for (center, diameter, score), lobe, draw in zip(nodules.rows(), lobes, drawn, strict=True)
        ]


def _numbered(findings: list[Finding], threshold: float) -> list[Finding]:
    numbers = itertools.count(1)
    return [replace(one, number=next(numbers)) if one.score >= threshold else one for one in findings]


def _measured(findings: list[Finding], searched: Searched) -> list[Finding]:
    assessed = searched.measurements or {}
    findings = [replace(one, **vars(assessed[at])) if at in assessed else one for at, one in enumerate(findings)]
    if searched.given is None:
        return findings
    return [replace(one, given_row=row) for one, row in zip(findings, searched.given.rows, strict=True)]


def _lung_rads(searched: Searched) -> str:
    if searched.measurements is None or searched.lungs is None:
        return ""
    if searched.given and not (searched.given.complete or searched.measurements):
        return ""  # Nobody has said that the scan is clear.
    return category_of_scan(searched.measurements, searched.lungs)


def _judged(findings: list[Finding], verdicts: Verdicts) -> list[Finding]:
    return [replace(finding, verdict=name) for finding, name in zip(findings, verdicts.names.tolist(), strict=True)]


def _notes(searched: Searched, labelled: list[Finding]) -> list[str]:
    """What a reader must know of the scan."""
    source = searched.source
    notes = [without_names(searched.message), without_names(source.note)]
    if searched.scan is None or searched.lungs is None:
        return notes
    notes.extend(searched.scan.notes)
    failed = sum(one.caution.startswith(FAILED) for one in (searched.measurements or {}).values())
    if failed:
        notes.append(f"{FAILED} for {counted(failed, 'finding')}")
    slice_mm = max(searched.scan.slice_mm, source.coverage.thickness_mm if source.coverage else 0)
    if slice_mm > THICK_ABOVE_MM + 0.01 and searched.given is None:
        notes.append(f"slices of {slice_mm:.3g} mm are thicker than the detector's {THICK_ABOVE_MM:g} mm limit")
    indices = indices_from_lps(searched.scan.affine, as_nodules(labelled).center_lps_mm)
    outside = np.count_nonzero(~inside_volume(indices, searched.scan.hu.shape))
    if outside:
        nodules = counted(outside, "labelled nodule lies", "labelled nodules lie")
        notes.append(f"{nodules} outside the scan; check the labels with `nodules prepare`")
    return [*notes, *searched.lungs.notes]


def _status(searched: Searched) -> Literal["ok", "failed", "skipped"]:
    if searched.scan is not None:
        return "ok"
    return "skipped" if searched.source.skipped and not searched.source.fault else "failed"
