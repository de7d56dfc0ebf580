"""Proposals, then each trained reducer in turn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from monai.networks import eval_mode
from scipy.special import expit
from torch import nn

from ..anatomy import Lungs
from ..detection import Detector
from ..detection.calibration import finite_logit
from ..detection.detector import Proposals
from ..detection.painted_lung import painted_cubes
from ..detection.runtimes import Forward, device_of
from ..errors import InputError
from ..geometry import Array, Nodules
from ..io import Scan
from ..metrics.hits import MAX_MARKS
from .cubes import ImagePyramid

CUBES_AT_ONCE = {"cpu": 8, "gpu": 100}
MIRRORS: tuple[list[int], ...] = ([], [2, 3, 4], [2, 4], [3], [2], [3, 4], [4], [2, 3])


class TwoStageDetector(Detector):
    """Reducer ``n`` rescores the best ``candidates[n]`` of what came before it; the rest are dropped.

    A reducer's logit is its mean over ``views`` cubes, from 1 to 8, each another mirror image. The first has the
    spacing of the proposal's level, as in the paper, and every second one that of the next coarser level. With
    ``average_stages`` the final logit is the mean of the proposal network's and the reducers'. In the paper the last
    reducer alone decides. Without ``use_reducer`` the proposals are the result.
    """

    def __init__(
        self,
        pyramid: ImagePyramid,
        candidates: Sequence[int] = (MAX_MARKS,),
        views: int = 1,
        average_stages: bool = False,
        use_reducer: bool = True,
        **detector: Any,
    ) -> None:
        super().__init__(**detector)
        self.pyramid = pyramid
        self.candidates = candidates
        self.views = views
        self.average_stages = average_stages
        self.use_reducer = use_reducer
        if self.reducers and len(candidates) != len(self.reducers):
            raise InputError(f"candidates needs one entry for each of {len(self.reducers)} reducers, not {candidates}")

    @property
    def reducers(self) -> list[nn.Module]:
        """None where the network is a proposal network alone."""
        return list(getattr(self.network, "reducers", nn.ModuleList()).children())

    def find_nodules(self, scan: Scan, lungs: Lungs) -> Nodules:
        proposals = self.propose(scan, lungs)
        return (self.reduce(scan, proposals) if self.use_reducer else proposals).nodules

    def reduce(self, scan: Scan, proposals: Proposals, stop: int | None = None) -> Proposals:
        """Apply the reducers before number ``stop``, or all of them. The result is best first."""
        stages = 1
        for reducer, count in zip(self.reducers[:stop], self.candidates, strict=False):
            if reducer.trained and len(proposals.nodules):
                stages += 1
                weight = 1 / stages if self.average_stages else 1
                proposals = self._rescored(reducer, scan, proposals[:count], weight)
        return proposals

    def _rescored(self, reducer: nn.Module, scan: Scan, proposals: Proposals, weight: float) -> Proposals:
        """``weight`` is the reducer's part in the new logit."""
        with eval_mode(reducer):
            forward = self.runtime.prepare(reducer, [self.window(painted_cubes(self.pyramid.size))], any_size=False)
            views = [self._logits(forward, device_of(reducer), scan, proposals, view) for view in range(self.views)]
        before = finite_logit(proposals.nodules.score)
        score = expit((1 - weight) * before + weight * np.mean(views, axis=0))
        rescored = Proposals(replace(proposals.nodules, score=score), proposals.level)
        return rescored[np.argsort(-score, kind="stable")]

    def _logits(self, forward: Forward, device: torch.device, scan: Scan, proposals: Proposals, view: int) -> Array:
        levels = np.minimum(proposals.level + view % 2, len(self.pyramid.spacings_mm) - 1)
        at_once = CUBES_AT_ONCE["cpu" if device.type == "cpu" else "gpu"]
        logits = []
        for start in range(0, len(levels), at_once):
            places = zip(proposals.nodules.center_lps_mm[start : start + at_once], levels[start:], strict=False)
            cubes = torch.stack([self.pyramid.cut(scan, center, level, device=device)[0] for center, level in places])
            images = self.window(cubes, in_place=True)[:, None]
            logits.append(forward(images.flip(MIRRORS[view])).cpu().double().numpy())
        return np.concatenate(logits)
