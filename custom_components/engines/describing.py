"""From a scan's detections to what a reader needs: lobe, image number, pictures, and verdicts against truth."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..anatomy import LobeModel, Lungs
from ..errors import InputError, without_names
from ..geometry import Nodules, indices_from_lps, spacing_mm
from ..geometry.frames import inside_volume
from ..io import Scan, ScanSource
from ..io.dicom import Frame, nearest_frame
from ..io.files import as_path
from ..metrics import match_marks
from ..outputs.planes import as_base64_webp, three_planes
from ..outputs.report import LOWEST_SHOWN
from ..outputs.results import Finding, ScanResult, as_nodules
from ..tables import read_text

THICK_ABOVE_MM = 3.0  # the papers' limit; the shipped weights saw nothing thicker than 2.5 mm


def lobe_model_beside(weights: str | Path | None) -> LobeModel:
    """The ``lobes.json`` that a training left beside its weights, or else the model from anatomy."""
    model = LobeModel()
    if weights is not None and (path := as_path(weights).with_name("lobes.json")).is_file():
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
        source, found = searched.source, searched.found
        ranks = np.arange(len(found))
        drawn = (found.score >= self.display_threshold) | ((ranks < self.pictured) & (found.score >= LOWEST_SHOWN))
        findings, labelled = self._findings(searched, frames, found, drawn.tolist()), []
        if truth is not None:
            findings = list(map(_judged, findings, *_verdicts(found, *truth)))
            best = replace(truth[0], score=match_marks(found, *truth).nodule_score.clip(min=0))
            labelled = [
                replace(one, verdict="missed") for one in self._findings(searched, frames, best, [True] * len(best))
            ]
        notes = [without_names(searched.message), without_names(source.note)]
        if searched.scan is not None and searched.lungs is not None:
            notes.extend(searched.scan.notes)
            slice_mm = max(
                spacing_mm(searched.scan.affine).max(), source.coverage.thickness_mm if source.coverage else 0
            )
            if slice_mm > THICK_ABOVE_MM + 0.01:
                notes.append(f"slices of {slice_mm:.3g} mm are thicker than the detector's {THICK_ABOVE_MM:g} mm limit")
            indices = indices_from_lps(searched.scan.affine, as_nodules(labelled).center_lps_mm)
            if outside := int((~inside_volume(indices, searched.scan.hu.shape)).sum()):
                notes.append(f"{outside} labelled nodules lie outside the scan; check them with `nodules prepare`")
            notes += searched.lungs.notes
        return ScanResult(
            seriesuid=source.seriesuid,
            status="ok" if searched.scan is not None else "failed" if source.fault or not source.skipped else "skipped",
            message="; ".join(filter(None, notes)),
            patient_id=source.facts.patient,
            series_number=source.facts.number,
            searched_instead=source.stand_in,
            study_uid=source.facts.study_uid,
            study_date=source.facts.study_date,
            accession_number=source.facts.accession_number,
            findings=findings,
            labelled=labelled,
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
                picture=as_base64_webp(three_planes(scan, center, diameter)) if draw and scan is not None else "",
            )
            for (center, diameter, score), lobe, draw in zip(nodules.rows(), lobes, drawn, strict=True)
        ]


def _verdicts(found: Nodules, nodules: Nodules, ignore: Nodules, complete: bool) -> tuple[list[str], list[list[int]]]:
    hits = nodules.contain(found.center_lps_mm)
    first = (hits & (hits.cumsum(axis=1) == 1)).any(axis=0)
    cases = [first, hits.any(axis=0), ignore.cover(found.center_lps_mm)]
    verdicts = np.select(
        cases, ["hit", "repeat hit", "excluded"], "false positive" if complete else "unlabelled"
    ).tolist()
    return verdicts, [np.flatnonzero(column).tolist() for column in hits.T]


def _judged(finding: Finding, verdict: str, nodules_hit: list[int]) -> Finding:
    return replace(finding, verdict=verdict, nodules_hit=nodules_hit)
