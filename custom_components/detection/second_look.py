"""Scoring the best proposals again from several sides."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit

from ..geometry import Array, Nodules
from .anchors import Anchors
from .calibration import finite_logit

# All ours.
ANCHORS_READ = 64  # of each view, the best are decoded
SAME_WITHIN_MM = 3.0  # a view's finding is the proposal if it is centred within this, or within the proposal
OFF_CENTRE = np.array([(0, 0, 0), (2, -2, 2), (-1, 1, -1), (1, 1, 1), (0, 2, -2), (-2, 0, 1), (1, -1, 0), (2, 2, -1)])

# (centres in LPS mm, shape, angles) -> the network's (B, N, 5) on a grid round each centre, and the grids' affines
Score = Callable[[Array, list[int], Array], tuple[torch.Tensor, list[Array]]]


@dataclass(frozen=True)
class SecondLook:
    """Runs the network on ``views`` turned and shifted cubes of ``size`` voxels round each of the best proposals.

    One pass over a scan scores a nodule as it happens to fall on the grid. The mean of the passes' logits,
    centres and diameters is steadier. At most ``candidates`` are looked at, and none under ``from_score``.
    """

    candidates: int = 16
    from_score: float = 0.3
    views: int = 3
    size: int = 48

    def __call__(self, nodules: Nodules, score: Score, anchors: Anchors, spacing_mm: float) -> Nodules:
        """``nodules`` come best first, and keep their order."""
        count = int((nodules.score[: self.candidates] >= self.from_score).sum())
        looked = [self._look(nodules[[number]], score, anchors, spacing_mm) for number in range(count)]
        return Nodules.join([*looked, nodules[count:]])

    def _look(self, first: Nodules, score: Score, anchors: Anchors, spacing_mm: float) -> Nodules:
        """The mean of one proposal and of what each view makes of it."""
        shape = [self.size] * 3
        turns = np.arange(self.views)
        centers = first.center_lps_mm + OFF_CENTRE[turns % len(OFF_CENTRE)] * spacing_mm
        angles = 2 * np.pi * (turns + 1) / (self.views + 1)
        outputs, affines = score(centers, shape, angles)

        seen = [first]
        for output, affine in zip(outputs, affines, strict=True):
            best = output[:, 0].topk(ANCHORS_READ).indices
            found = anchors.nodules(shape, best.cpu().numpy(), output[best].cpu().numpy(), affine)
            seen.append(_seen_again(first, found))

        views = Nodules.join(seen)
        center = np.average(views.center_lps_mm, axis=0, weights=views.score)
        diameter = np.average(views.diameter_mm, axis=0, weights=views.score)
        mean_logit = finite_logit(views.score).mean()
        return Nodules.of(center, diameter, expit(mean_logit))


def _seen_again(proposal: Nodules, found: Nodules) -> Nodules:
    """The best of ``found`` that is the proposal. If none is, the proposal with the lowest score that was read."""
    target = Nodules.of(proposal.center_lps_mm, max(proposal.diameter_mm[0], 2 * SAME_WITHIN_MM))
    same = found[target.cover(found.center_lps_mm)]
    if len(same):
        return same[:1]
    return Nodules.of(proposal.center_lps_mm, proposal.diameter_mm, found.score[-1])
