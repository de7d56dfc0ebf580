"""The E-step: which of a scan's proposals each weak label speaks of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..anatomy import LobeModel, Locations, Lungs
from ..detection import Detector
from ..errors import InputError
from ..geometry import Array, Nodules, spacing_mm
from ..io import Scan
from ..weak_labels import WeakLabel
from .likelihoods import SliceLikelihood, choose_map, choose_sampled, label_belief, log_joint, posterior

# Ours: an anchor may point this far off, and a proposal just outside a slab may suppress one inside.
SLAB_MARGIN_MM = 8.0


@dataclass(frozen=True, eq=False)
class Explanation:
    """One label's candidates, and the posterior over them. There may be none."""

    label: WeakLabel
    candidates: Array  # indices into the scan's proposals
    probabilities: Array
    belief: float = 1.0  # that the label speaks of any of them


@dataclass(frozen=True, eq=False)
class Expectation:
    proposals: Nodules
    locations: Locations  # of the proposals
    explanations: list[Explanation]


@dataclass(frozen=True)
class EStep:
    """Finds the proposals within ``reach_mm`` of each reported slice and not in the other lung, and their posterior.

    The detector's ``min_logit`` and ``nms_iou`` are the paper's two filters. ``inference`` is ``map``
    (Eq. 6) or ``sampling`` (Eq. 7), with ``draws`` for each label.
    Without ``posterior_from_odds`` it is the paper's Eq. 5.

    Some reports are wrong. With ``wrong_label_odds`` above 0 a label may also speak of none of the proposals.
    That explanation competes with them as a proposal of those odds would that fitted the label perfectly.
    """

    detector: Detector
    slice_likelihood: SliceLikelihood
    lobe_model: LobeModel
    inference: str = "sampling"
    draws: int = 2
    reach_mm: float = 13.0
    posterior_from_odds: bool = True
    wrong_label_odds: float = 0.0

    def __post_init__(self) -> None:
        if self.inference not in ("map", "sampling"):
            raise InputError(f"inference must be map or sampling, not {self.inference!r}")

    def __call__(self, scan: Scan, lungs: Lungs, labels: Sequence[WeakLabel]) -> Expectation:
        """Computes only slabs round the reported slices."""
        heights = np.array([label.z_mm for label in labels])

        def in_a_slab(points_lps_mm: Array) -> Array:
            return (np.abs(points_lps_mm[..., 2:] - heights) <= self.reach_mm + SLAB_MARGIN_MM).any(axis=-1)

        proposals = self.detector.propose(scan, lungs, in_a_slab).nodules
        return self.explain(replace(proposals, score=self.detector.calibration(proposals.score)), scan, lungs, labels)

    def explain(self, proposals: Nodules, scan: Scan, lungs: Lungs, labels: Sequence[WeakLabel]) -> Expectation:
        locations = lungs.locate(proposals.center_lps_mm)
        explanations = []
        for label in labels:
            distance = proposals.center_lps_mm[:, 2] - label.z_mm
            by_lobe = self.lobe_model.log_likelihood(locations, label.lobes)
            near = np.flatnonzero((np.abs(distance) <= self.reach_mm) & np.isfinite(by_lobe))
            if not len(near):
                explanations.append(Explanation(label, near, np.empty(0)))
                continue
            by_slice = self.slice_likelihood(distance[near], spacing_mm(scan.affine)[2])
            evidence = proposals.score[near], by_slice, by_lobe[near], self.posterior_from_odds
            belief = label_belief(log_joint(*evidence), self.wrong_label_odds)
            explanations.append(Explanation(label, near, posterior(*evidence), belief))
        return Expectation(proposals, locations, explanations)

    def weights(self, expectation: Expectation, rng: np.random.Generator) -> Array:
        """``[label, proposal]``: how much each label's choice counts in the M-step."""
        weights = np.zeros((len(expectation.explanations), len(expectation.proposals)))
        for row, one in zip(weights, expectation.explanations, strict=True):
            if len(one.candidates):
                sampled = self.inference == "sampling"
                row[one.candidates] = one.belief * (
                    choose_sampled(one.probabilities, self.draws, rng) if sampled else choose_map(one.probabilities)
                )
        return weights


def inferred_nodules(proposals: Nodules, weights: Array) -> Nodules:
    """The chosen proposals, scored by their weight. Labels that choose one proposal make one nodule."""
    total = weights.sum(axis=0).clip(max=1)
    return replace(proposals, score=total)[total > 0]
