"""Which anchors of a patch answer for which nodule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry import Array
from ..geometry.frames import inside_volume
from .anchors import Anchors, encode


@dataclass(frozen=True, eq=False)
class Matches:
    """Anchors that are not negatives. Every other anchor is one."""

    anchor: Array  # (K,) numbers; one may repeat where findings touch
    offsets: Array  # (K, 4) to the nodule
    class_weight: Array  # (K,) above 0 for positives; each nodule's sum to its weight
    box_weight: Array  # (K,) above 0 where the offsets are learnt; each nodule's sum to its weight


@dataclass(frozen=True)
class Matcher:
    """Anchors are positive from IoU ``positive_from`` and negative below ``negative_below``.

    Few nodules reach ``positive_from``, so anchors with ``near_best`` times a nodule's best IoU are
    positive too. With ``regress_neutral`` the anchors in between also learn the offsets, so that one
    which fires points at the nodule. The defaults are the DeepEM authors'.
    """

    positive_from: float = 0.5
    negative_below: float = 0.02
    near_best: float = 1.0
    regress_neutral: bool = False

    def __call__(
        self, anchors: Anchors, shape: Sequence[int], nodules: Array, ignore: Array, weights: Array | float = 1.0
    ) -> Matches:
        """``nodules`` and ``ignore`` are cubes. A nodule centred outside the patch is ignored."""
        inside = inside_volume(nodules[:, :3], shape)
        counted = zip(nodules[inside], np.full(len(nodules), weights)[inside], strict=True)
        parts = [self._nodule(anchors, shape, cube, weight) for cube, weight in counted]
        ignore = np.vstack([ignore, nodules[~inside]])
        reach = ignore[:, 3:] / 2 + max(map(max, anchors.sizes)) / 2
        nearest_in_patch = np.clip(ignore[:, :3], 0, np.array(shape) - 1)
        near = (np.abs(ignore[:, :3] - nearest_in_patch) < reach).all(axis=1)
        neutral = np.concatenate([np.empty(0, int), *(self._ignored(anchors, shape, cube) for cube in ignore[near])])
        parts.append((neutral, np.zeros((len(neutral), 4)), np.zeros(len(neutral)), np.zeros(len(neutral))))
        return Matches(*map(np.concatenate, zip(*parts, strict=True)))

    def _nodule(self, anchors: Anchors, shape: Sequence[int], cube: Array, weight: float) -> tuple[Array, ...]:
        numbers, iou = anchors.touching(shape, cube)
        best = iou.max(initial=0)
        # Half the best keeps a tiny nodule's runner-up anchors from being taught the opposite.
        related = iou >= min(self.negative_below, best * min(self.near_best, 0.5))
        numbers = numbers[related]
        iou = iou[related]
        positive = iou >= min(self.positive_from, best * self.near_best)
        regressed = iou if self.regress_neutral else positive
        offsets = encode(cube[None], anchors.cubes(shape, numbers))
        return numbers, offsets, weight * positive / positive.sum(), weight * regressed / regressed.sum()

    def _ignored(self, anchors: Anchors, shape: Sequence[int], cube: Array) -> Array:
        """An ignored finding's size is often a guess, so anchors of any size centred in it are neutral."""
        numbers, iou = anchors.touching(shape, cube)
        centred = (np.abs(anchors.cubes(shape, numbers)[:, :3] - cube[:3]) <= cube[3] / 2).all(axis=1)
        return numbers[centred | (iou >= self.negative_below)]
