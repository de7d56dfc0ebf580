"""The M-step's patches: supervised ones, and those of the weak scans that have pseudo-labels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from monai.transforms import Compose

from ..errors import InputError
from ..tables.datalists import Item
from ..training import Draw, PatchDataset, PatchMix, PatchSampler
from ..training.cache import CachedScan
from .pseudo_labels import PseudoLabels

WEAK = 1  # the ``source`` of a draw from the weak scans


@dataclass(frozen=True, eq=False)
class InferredScan:
    entry: CachedScan
    labels: PseudoLabels
    negative_volume: float  # what it has to offer to random places


class EMDataset(torch.utils.data.Dataset[Item]):
    """With ``learn_boxes`` the offsets are also trained towards the inferred boxes, as the authors do."""

    def __init__(self, supervised: PatchDataset, transform: Compose, mix: PatchMix, learn_boxes: bool = True) -> None:
        self.supervised = supervised
        self.transform = transform
        self.mix = mix
        self.learn_boxes = learn_boxes
        self.set_inferred({})

    def set_inferred(self, inferred: Mapping[int, InferredScan]) -> None:
        """The keys are the scans' numbers in the weak list."""
        self.inferred = dict(sorted(inferred.items()))
        scans = self.inferred.values()
        by_kind = self.mix.probabilities(
            [scan.labels.nodules for scan in scans],
            [scan.labels.false_positives for scan in scans],
            [scan.negative_volume for scan in scans],
        )
        self._by_kind = dict(zip(self.inferred, by_kind, strict=True))

    def weak_draws(self, count: int, rng: np.random.Generator) -> list[Draw]:
        numbers = rng.choice(list(self.inferred), count, p=[odds.sum() for odds in self._by_kind.values()])
        return [Draw(number, int(rng.integers(2**31)), WEAK) for number in numbers.tolist()]

    def __getitem__(self, draw: Draw) -> Item:
        if draw.source != WEAK:
            return self.supervised[draw]
        scan, lungs = self.inferred[draw.scan].entry.open()
        labels = self.inferred[draw.scan].labels
        rng = np.random.default_rng(draw.seed)
        odds = self._by_kind[draw.scan]
        item = {
            "scan": scan,
            "lungs": lungs,
            "nodules": labels.nodules,
            "ignore": labels.ignore,
            "unknown_z_mm": labels.unknown_z_mm,
            "learn_boxes": self.learn_boxes,
            "focus": self.mix.draw(rng, odds, labels.nodules, labels.false_positives, labels.ignore, lungs),
            "draw": draw,
        }
        return self.transform.set_random_state(draw.seed)(item)


class EMSampler(torch.utils.data.Sampler[Draw]):
    """An epoch's draws: ``weak_patches_per_epoch`` from the inferred scans, then the supervised sampler's.

    With ``mix_weak_patches`` the two passes are shuffled together, so that every batch holds both. Until there are
    inferred scans, the weak pass is filled with supervised patches.
    """

    def __init__(
        self, dataset: EMDataset, supervised: PatchSampler, weak_patches_per_epoch: int, mix_weak_patches: bool = False
    ) -> None:
        self.supervised = supervised
        self.weak_patches_per_epoch = weak_patches_per_epoch
        self.mix_weak_patches = mix_weak_patches
        self._dataset = dataset
        if not len(self):
            raise InputError("The data list has no training scans")

    def __len__(self) -> int:
        return self.weak_patches_per_epoch + len(self.supervised)

    def __iter__(self) -> Iterator[Draw]:
        rng = self.supervised.epoch_rng(WEAK)
        inferred = self._dataset.inferred
        if inferred:
            draws = self._dataset.weak_draws(self.weak_patches_per_epoch, rng)
        else:
            draws = list(self.supervised.draws(self.weak_patches_per_epoch, rng))
        draws += self.supervised
        if self.mix_weak_patches and inferred:
            draws = [draws[at] for at in rng.permutation(len(draws))]
        return iter(draws)
