"""What the M-step may learn from a weak scan: which places are nodules, which are not, and which are unknown."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from ..detection import Calibration
from ..detection.merging import MASS_FROM_MM, REACH
from ..geometry import Array, Nodules
from ..training.batches import within_heights
from ..training.patch_dataset import ALL_HEIGHTS
from ..weak_labels import WeakScan
from .appearance import LOG_LONG_AXIS_OVER_DIAMETER
from .e_step import Expectation

# All ours.
EXPLAINED_FROM = 0.9  # with a lower posterior for its pick, a label's nodule may be one that has no proposal
RIVAL_FROM = 0.05  # a proposal with this much of a label's posterior may be its nodule
UNEXPLAINED_WITHIN_MM = 13.0  # of a reported slice that has no nodule to show for it
MAX_LOG_SIZE_RATIO = 0.7  # A size that is off by more than a factor of two may be a slip, or another nodule's.


@dataclass(frozen=True, eq=False)
class PseudoLabels:
    nodules: Nodules  # each scored by its weight in the loss
    ignore: Nodules
    false_positives: Nodules
    unknown_z_mm: Array  # (K, 2): the heights between which no anchor is a negative

    def as_tensors(self) -> dict[str, Tensor]:
        arrays = {
            "nodules": self.nodules.as_table(),
            "ignore": self.ignore.as_table(),
            "false_positives": self.false_positives.as_table(),
            "unknown_z_mm": self.unknown_z_mm,
        }
        return {name: torch.tensor(array) for name, array in arrays.items()}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        return cls(
            Nodules.from_table(tensors["nodules"].numpy()),
            Nodules.from_table(tensors["ignore"].numpy()),
            Nodules.from_table(tensors["false_positives"].numpy()),
            tensors["unknown_z_mm"].numpy(),
        )


@dataclass(frozen=True)
class PseudoLabeller:
    """Reports leave out about half of all nodules, so a place that no label chose is not always a negative.

    Unknown are: every other proposal with a raw logit of ``unknown_from_logit`` or more, for which the whole scan must
    be searched; the labels' other likely candidates; masses; the slices round each label that has no sure pick, and
    round whatever else is reported; all within ``no_negatives_within_mm`` of a reported slice; and the whole of a scan
    that has a nodule of unknown height. With None, as in the paper, no proposal is unknown for its score or is mined.

    A detector that learns only its own boxes keeps their errors. So a nodule's diameter moves towards its reported
    size, by ``reported_size_weight`` in the logarithm.

    ``calibration`` is the one that the proposals' scores have been through.
    """

    calibration: Calibration
    unknown_from_logit: float | None = -0.8
    no_negatives_within_mm: float = 0.0
    reported_size_weight: float = 0.0

    @property
    def needs_whole_scan(self) -> bool:
        return self.unknown_from_logit is not None

    def __call__(self, weak: WeakScan, expectation: Expectation, weights: Array, ignore: Nodules) -> PseudoLabels:
        """``weights`` are ``[label, proposal]``. Labels that choose one proposal make one nodule."""
        proposals = expectation.proposals
        weight = weights.sum(axis=0).clip(max=1)
        is_mass = proposals.diameter_mm >= MASS_FROM_MM
        is_nodule = (weight > 0) & ~is_mass
        reported = expectation.posterior.sum(axis=0)
        is_likely = (weight > 0) | (reported >= RIVAL_FROM)
        if self.unknown_from_logit is not None:
            is_likely |= proposals.score >= self.calibration(expit(self.unknown_from_logit))
        with_lobules = replace(proposals, diameter_mm=proposals.diameter_mm * np.where(is_mass, REACH, 1))
        ignore = Nodules.join([ignore, with_lobules[is_likely & ~is_nodule]])
        nodules = replace(proposals, diameter_mm=self._diameters_mm(expectation, weights), score=weight)[is_nodule]

        heights = self._unknown_heights(weak, weights @ reported)
        is_unknown = within_heights(proposals.center_lps_mm, heights)
        is_covered = Nodules.join([nodules, ignore]).cover(proposals.center_lps_mm)
        is_false = ~is_unknown & ~is_covered & ~is_mass & self.needs_whole_scan
        return PseudoLabels(nodules, ignore, proposals[is_false], heights)

    def _diameters_mm(self, expectation: Expectation, weights: Array) -> Array:
        proposed_mm = expectation.proposals.diameter_mm
        long_axes_mm = np.array([label.diameter_mm or np.nan for label in expectation.labels])
        log_ratios = np.log(long_axes_mm[:, None] / proposed_mm) - LOG_LONG_AXIS_OVER_DIAMETER
        believed = np.nan_to_num(log_ratios).clip(-MAX_LOG_SIZE_RATIO, MAX_LOG_SIZE_RATIO)
        mean = (weights * believed).sum(axis=0) / weights.sum(axis=0).clip(min=1e-9)
        return proposed_mm * np.exp(self.reported_size_weight * mean)

    def _unknown_heights(self, weak: WeakScan, sureness: Array) -> Array:
        """``sureness`` is the posterior of each label's picks, averaged over its draws."""
        if weak.unlocated:
            return ALL_HEIGHTS
        reaches = [(z_mm, UNEXPLAINED_WITHIN_MM) for z_mm in weak.other_z_mm]
        for label, sure in zip(weak.labels, sureness, strict=True):
            size_mm = label.diameter_mm or 0.0
            is_explained = sure >= EXPLAINED_FROM and size_mm < MASS_FROM_MM
            reaches.append((label.z_mm, 0.0 if is_explained else max(UNEXPLAINED_WITHIN_MM, size_mm)))
        z_mm, reach_mm = np.reshape(reaches, (-1, 2)).T
        reach_mm = reach_mm.clip(min=self.no_negatives_within_mm)
        return np.column_stack([z_mm - reach_mm, z_mm + reach_mm])[reach_mm > 0]
