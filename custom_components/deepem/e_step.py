"""The E-step: which of a scan's proposals each weak label speaks of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..anatomy import LobeModel, Locations, Lungs
from ..detection import Detector
from ..detection.merging import MASS_FROM_MM
from ..errors import InputError
from ..geometry import Array, Nodules, spacing_mm
from ..io import Scan
from ..weak_labels import WeakLabel
from .appearance import SizeLikelihood, TypeLikelihood
from .likelihoods import SliceLikelihood, choose_map, choose_sampled, posterior

# Ours: an anchor may point this far off, and a proposal just outside a slab may suppress one inside.
SLAB_MARGIN_MM = 8.0


@dataclass(frozen=True, eq=False)
class Expectation:
    labels: Sequence[WeakLabel]
    proposals: Nodules
    locations: Locations  # of the proposals
    evidence: Array  # [label, proposal]: the numerator of Eq. 5, and 0 for no candidate
    posterior: Array  # [label, proposal]


@dataclass(frozen=True)
class EStep:
    """Finds the proposals within ``reach_mm`` of each reported slice and not in the other lung, and their posterior.

    The detector's ``min_logit`` and ``nms_iou`` are the paper's two filters. ``inference`` is ``map`` (Eq. 6) or
    ``sampling`` (Eq. 7), with ``draws`` for each label. The rest is not in the paper.

    With ``posterior_from_odds`` a proposal counts by its odds, or a few hundred at 0.08 would outweigh one at 0.99.
    The odds level off at ``max_odds``, since even a certain nodule may be one that the report leaves out.

    With ``wrong_label_odds`` above 0 a label may be wrong, or speak of a nodule that has no proposal. That explanation
    competes as a proposal of those odds would that lay on the reported slice, and of which nothing else was known.
    """

    detector: Detector
    slice_likelihood: SliceLikelihood
    lobe_model: LobeModel
    size_likelihood: SizeLikelihood | None = None
    type_likelihood: TypeLikelihood | None = None
    inference: str = "sampling"
    draws: int = 2
    reach_mm: float = 13.0
    posterior_from_odds: bool = True
    max_odds: float = 100.0
    wrong_label_odds: float = 0.0
    assign_jointly: bool = True

    def __post_init__(self) -> None:
        if self.inference not in ("map", "sampling"):
            raise InputError(f"inference must be map or sampling, not {self.inference!r}")

    def __call__(self, scan: Scan, lungs: Lungs, labels: Sequence[WeakLabel], whole_scan: bool = False) -> Expectation:
        """Without ``whole_scan``, nodules are sought only in slabs round the reported slices."""
        heights = np.array([label.z_mm for label in labels])

        def in_a_slab(points_lps_mm: Array) -> Array:
            return (np.abs(points_lps_mm[..., 2:] - heights) <= self.reach_mm + SLAB_MARGIN_MM).any(axis=-1)

        found = self.detector.propose(scan, lungs, None if whole_scan else in_a_slab).nodules
        found = replace(found, score=self.detector.calibration(found.score))
        return self.explain(self.detector.with_masses(found, scan, lungs), scan, lungs, labels)

    def explain(self, proposals: Nodules, scan: Scan, lungs: Lungs, labels: Sequence[WeakLabel]) -> Expectation:
        locations = lungs.locate(proposals.center_lps_mm)
        prior = proposals.score
        if self.posterior_from_odds:
            prior = prior / (1 - prior + prior / self.max_odds)
        evidence = np.zeros((len(labels), len(proposals)))
        for row, label in zip(evidence, labels, strict=True):
            row[:] = prior * np.exp(self._log_likelihood(label, proposals, locations, scan))
        probabilities = posterior(evidence, self.wrong_label_odds, self.assign_jointly)
        return Expectation(labels, proposals, locations, evidence, probabilities)

    def _log_likelihood(self, label: WeakLabel, proposals: Nodules, locations: Locations, scan: Scan) -> Array:
        """Eq. 3 with the size and the type. Any slice through the middle half of a mass may be cited for it."""
        middle_mm = np.where(proposals.diameter_mm >= MASS_FROM_MM, proposals.diameter_mm / 4, 0.0)
        distance_mm = (np.abs(proposals.center_lps_mm[:, 2] - label.z_mm) - middle_mm).clip(min=0)
        logs = self.slice_likelihood(distance_mm, spacing_mm(scan.affine)[2])
        logs += self.lobe_model.log_likelihood(locations, label.lobes)
        logs -= self.lobe_model.log_likelihood(Locations.unknown(1), label.lobes)
        if self.size_likelihood is not None:
            logs += self.size_likelihood(label.diameter_mm, proposals)
        if self.type_likelihood is not None:
            logs += self.type_likelihood(label.type, proposals, scan)
        return np.where(distance_mm <= self.reach_mm, logs, -np.inf)

    def weights(self, expectation: Expectation, rng: np.random.Generator) -> Array:
        """``[label, proposal]``: how much each label's choice counts in the M-step."""
        if self.inference == "map":
            return choose_map(expectation.evidence, self.wrong_label_odds, self.assign_jointly)
        return choose_sampled(expectation.evidence, self.draws, rng, self.wrong_label_odds, self.assign_jointly)
