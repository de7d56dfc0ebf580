"""The training loss, with its choice of negatives and its classification term as separate parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..geometry import Array
from .anchors import Anchors
from .matching import Matcher, Matches

# (logits (B, N), which anchors are negatives (B, N)) -> the chosen ones' indices into B * N
ChooseNegatives = Callable[[Tensor, Tensor], Tensor]
# (positives' logits, their weights, negatives' logits) -> each one's share of the batch's loss
Classification = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


@dataclass(frozen=True, eq=False)
class PatchTruth:
    """What a patch holds, as cubes in its voxels."""

    shape: Sequence[int]
    nodules: Array
    ignore: Array
    weights: Array | float = 1.0  # how much each nodule counts
    learn_boxes: bool = True
    unknown: Callable[[Array], Array] | None = None  # which voxel positions may not be negatives


@dataclass(frozen=True)
class HardestNegatives:
    """Hard-negative mining: the batch's ``per_patch`` x B highest scores.

    They come from ``pool_per_patch`` random negatives of each patch, or with None from all of them.
    The defaults are the DeepEM authors'.
    """

    per_patch: int = 2
    pool_per_patch: int | None = 800

    def attach(self, engine: object) -> None:
        """Needs nothing of the trainer; it is listed among the handlers for rules that change with time."""

    def __call__(self, logits: Tensor, negative: Tensor) -> Tensor:
        if self.pool_per_patch is not None:
            lots = torch.rand_like(logits).masked_fill_(~negative, -1)
            drawn = lots.topk(min(self.pool_per_patch, lots.shape[1]), dim=1, sorted=False).indices
            negative = negative & torch.zeros_like(negative).scatter_(1, drawn, True)
        count = min(self.per_patch * len(logits), int(negative.sum()))
        return logits.masked_fill(~negative, -torch.inf).flatten().topk(count, sorted=False).indices


@dataclass(frozen=True)
class BalancedCrossEntropy:
    """DeepEM's Eq. 1: half the mean cross-entropy of the nodules, and half that of the hard negatives."""

    def __call__(self, positives: Tensor, weights: Tensor, negatives: Tensor) -> tuple[Tensor, Tensor]:
        missed = functional.softplus(-positives) * weights / weights.sum().clamp(min=1)
        return missed / 2, functional.softplus(negatives) / max(len(negatives), 1) / 2


@dataclass(frozen=True)
class Focal:
    """Focal loss, summed over the anchors and divided by the number of nodules."""

    gamma: float = 2.0
    alpha: float = 0.25

    def __call__(self, positives: Tensor, weights: Tensor, negatives: Tensor) -> tuple[Tensor, Tensor]:
        def cost(wrongness: Tensor) -> Tensor:
            return wrongness.sigmoid() ** self.gamma * functional.softplus(wrongness) / weights.sum().clamp(min=1)

        return self.alpha * weights * cost(-positives), (1 - self.alpha) * cost(negatives)


@dataclass
class DetectionLoss:
    """Classification, plus ``box_weight`` times smooth L1 (Huber) on the four offsets.

    ``patch_losses`` keeps each patch's own part of the last batch's loss, for each of its nodules (at
    least 1). A sampler can learn from that; the batch's mean would erase the differences.
    """

    anchors: Anchors
    matcher: Matcher
    negatives: ChooseNegatives
    classification: Classification
    box_weight: float = 1.0
    huber_beta: float = 1.0
    patch_losses: list[float] = field(default_factory=list, init=False, repr=False)

    def __call__(self, prediction: Tensor, truths: Sequence[PatchTruth]) -> Tensor:
        """One term for each patch of ``prediction``; their mean is the batch's loss."""
        prediction = prediction.mT
        batch, count = prediction.shape[:2]
        self.anchors.require_count(truths[0].shape, count)
        matches = [
            self.matcher(self.anchors, truth.shape, truth.nodules, truth.ignore, truth.weights) for truth in truths
        ]

        def joined(arrays: list[Array]) -> Tensor:
            return torch.as_tensor(np.concatenate(arrays), device=prediction.device)

        matched = joined([patch * count + match.anchor for patch, match in enumerate(matches)])
        offsets = joined([match.offsets for match in matches]).float()
        class_weight = joined([match.class_weight for match in matches]).float()
        box_weight = joined(
            [match.box_weight * truth.learn_boxes for match, truth in zip(matches, truths, strict=True)]
        ).float()

        negative = np.stack(
            [self._negatives(truth, match, count) for truth, match in zip(truths, matches, strict=True)]
        )
        mined = self.negatives(prediction[..., 0].detach(), torch.as_tensor(negative, device=prediction.device))
        used = torch.cat([matched, mined])
        at_matched, at_mined = prediction.flatten(0, 1).index_select(0, used).split([len(matched), len(mined)])

        missed, false = self.classification(at_matched[:, 0], class_weight, at_mined[:, 0])
        misplaced = functional.smooth_l1_loss(at_matched[:, 1:], offsets, reduction="none", beta=self.huber_beta)
        misplaced = self.box_weight * misplaced.sum(dim=1) * box_weight / box_weight.sum().clamp(min=1)
        shares = prediction.new_zeros(batch).index_add(0, used // count, torch.cat([missed + misplaced, false]))
        nodules = np.array([match.class_weight.sum() for match in matches])
        self.patch_losses = (shares.detach().cpu().numpy() * max(nodules.sum(), 1) / nodules.clip(1)).tolist()
        return shares * batch

    def _negatives(self, truth: PatchTruth, matches: Matches, count: int) -> Array:
        negative = np.ones(count, dtype=bool)
        if truth.unknown is not None:
            negative = ~truth.unknown(self.anchors.cubes(truth.shape, np.arange(count))[:, :3])
        negative[matches.anchor] = False
        return negative
