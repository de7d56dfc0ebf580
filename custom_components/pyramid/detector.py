"""Proposals, then each trained reducer in turn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from monai.networks import eval_mode
from scipy.special import expit, logit
from torch import nn

from ..anatomy import Lungs
from ..detection import Detector
from ..detection.detector import Proposals
from ..detection.runtimes import Forward, device_of
from ..detection.second_look import SCORE_RANGE
from ..errors import InputError
from ..geometry import Array, Nodules
from ..io import Scan
from ..metrics.hits import MAX_MARKS
from .cubes import ImagePyramid

CUBES_AT_ONCE = {"cpu": 4, "gpu": 100}
REJECTED_LOGIT = -10.0  # ours: what a trained reducer gives plain lung
MIRRORS: tuple[list[int], ...] = ([], [2, 3, 4], [2, 4], [3], [2], [3, 4], [4], [2, 3])


class TwoStageDetector(Detector):
    """Reducer ``n`` rescores the best ``candidates[n]`` of what came before it; the rest are dropped.

    A new logit keeps ``carry_over`` of the one before. In the paper the reducer alone decides, which is 0.
    Each cube's logit is the mean over ``views`` of its mirror images, from 1 to 8. With ``every_spacing`` it is
    also the mean over the image pyramid's spacings, where the paper takes only that of the proposal's level.
    A proposal that scores under ``reduce_from`` is taken as rejected, which saves looking at it.
    """

    def __init__(
        self,
        pyramid: ImagePyramid,
        candidates: Sequence[int] = (MAX_MARKS,),
        carry_over: float = 0.0,
        views: int = 1,
        every_spacing: bool = False,
        reduce_from: float = 0.0,
        **detector: Any,
    ) -> None:
        super().__init__(**detector)
        self.pyramid, self.candidates, self.carry_over, self.views = pyramid, candidates, carry_over, views
        self.every_spacing, self.reduce_from = every_spacing, reduce_from
        if len(candidates) != len(self.reducers):
            raise InputError(f"candidates needs one entry for each of {len(self.reducers)} reducers, not {candidates}")

    @property
    def reducers(self) -> list[nn.Module]:
        network: Any = self.network
        return list(network.reducers.children())

    def find_nodules(self, scan: Scan, lungs: Lungs) -> Nodules:
        return self.reduce(scan, self.propose(scan, lungs)).nodules

    def reduce(self, scan: Scan, proposals: Proposals, stop: int | None = None) -> Proposals:
        """Apply the reducers before number ``stop``, or all of them. The result is best first."""
        for reducer, count in zip(self.reducers[:stop], self.candidates, strict=False):
            if reducer.trained and len(proposals.nodules):
                proposals = self._rescored(reducer, scan, proposals[:count])
        return proposals

    def _rescored(self, reducer: nn.Module, scan: Scan, proposals: Proposals) -> Proposals:
        worth = proposals.nodules.score >= self.reduce_from
        centers, logits = proposals.nodules.center_lps_mm[worth], np.full(len(worth), REJECTED_LOGIT)
        distinct = np.unique(self.pyramid.spacings_mm, return_index=True)[1]
        passes = (
            [np.full(len(centers), level) for level in distinct] if self.every_spacing else [proposals.level[worth]]
        )
        with eval_mode(reducer):
            forward = self.runtime.prepare(reducer, [torch.zeros(1, 1, *[self.pyramid.size] * 3)], any_size=False)
            logits[worth] = np.mean(
                [self._logits(forward, device_of(reducer), scan, centers, one) for one in passes], axis=0
            )
        before = logit(np.clip(proposals.nodules.score, *SCORE_RANGE))
        score = expit(self.carry_over * before + (1 - self.carry_over) * logits)
        return Proposals(replace(proposals.nodules, score=score), proposals.level)[np.argsort(-score, kind="stable")]

    def _logits(self, forward: Forward, device: torch.device, scan: Scan, centers: Array, levels: Array) -> Array:
        logits, at_once = [np.empty(0)], CUBES_AT_ONCE["cpu" if device.type == "cpu" else "gpu"]
        for start in range(0, len(centers), at_once):
            places = zip(centers[start : start + at_once], levels[start:], strict=False)
            cubes = torch.stack([self.pyramid.cut(scan, center, level, device=device)[0] for center, level in places])
            images = self.window(cubes, in_place=True)[:, None]
            views = [forward(images.flip(axes)).cpu().double().numpy() for axes in MIRRORS[: self.views]]
            logits.append(np.mean(views, axis=0))
        return np.concatenate(logits)
