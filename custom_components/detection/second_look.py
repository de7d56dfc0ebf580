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
        shape, turns = [self.size] * 3, np.arange(self.views)
        centers = first.center_lps_mm + OFF_CENTRE[turns % len(OFF_CENTRE)] * spacing_mm
        target, seen = Nodules.of(first.center_lps_mm, max(first.diameter_mm[0], 2 * SAME_WITHIN_MM)), [first]
        angles = 2 * np.pi * (turns + 1) / (self.views + 1)
        for output, affine in zip(*score(centers, shape, angles), strict=True):
            best = output[:, 0].topk(ANCHORS_READ).indices
            found = anchors.nodules(shape, best.cpu().numpy(), output[best].cpu().numpy(), affine)
            same = found[target.cover(found.center_lps_mm)]
            seen.append(same[:1] if len(same) else Nodules.of(first.center_lps_mm, first.diameter_mm, found.score[-1]))
        views = Nodules.join(seen)
        mean_logit = finite_logit(views.score).mean()
        center, diameter = (np.average(part, 0, views.score) for part in (views.center_lps_mm, views.diameter_mm))
        return Nodules.of(center, diameter, expit(mean_logit))
