"""Algorithm 1 round an ordinary trainer: in each epoch an E-step, a weak pass and a supervised pass."""

import json
import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from ignite.engine import Engine, Events
from monai.transforms import Compose

from ..anatomy import LobeModel
from ..errors import InputError, ScanError
from ..geometry import Array, Nodules
from ..io.files import atomic_write
from ..io.locating import Locator
from ..ranks import leading, own_share, shared_out
from ..tables.datalists import Item, item_nodules
from ..training import Draw, PatchDataset, PatchMix, PatchSampler, Run, ScanCache
from ..training.cache import CachedScan
from ..weak_labels import WeakScan
from .e_step import EStep, inferred_nodules
from .likelihoods import fit_lobes

logger = logging.getLogger(__name__)

WEAK = 1  # the ``source`` of a draw from the weak scans


@dataclass(frozen=True, eq=False)
class InferredScan:
    """A weak scan of this epoch. Its own number, cache entry and nodules never travel apart."""

    number: int
    entry: CachedScan
    nodules: Nodules
    ignore: Nodules
    unknown_z_mm: Array  # (K, 2): the heights between which no anchor is a negative


class _Inference(NamedTuple):
    scan: InferredScan | None
    picks: list[tuple[Array, tuple[str, ...], float]]  # what the lobe model learns from: place, lobes and weight
    counts: dict[str, int]


class EMDataset(torch.utils.data.Dataset[Item]):
    """Supervised patches, and patches of the weak scans that the last E-step left in ``inferred``.

    With ``learn_boxes`` the offsets are also trained towards the inferred boxes, as the authors do.
    """

    def __init__(self, supervised: PatchDataset, transform: Compose, mix: PatchMix, learn_boxes: bool = True) -> None:
        self.supervised = supervised
        self.transform = transform
        self.mix = mix
        self.learn_boxes = learn_boxes
        self.inferred: list[InferredScan] = []

    def __getitem__(self, draw: Draw) -> Item:
        if draw.source != WEAK:
            return self.supervised[draw]
        inferred = self.inferred[draw.scan]
        scan, lungs = inferred.entry.open()
        item = {"scan": scan, "lungs": lungs, "nodules": inferred.nodules, "ignore": inferred.ignore, "draw": draw}
        odds = self.mix.own_nodule_share, 0, 1 - self.mix.own_nodule_share
        rng = np.random.default_rng(draw.seed)
        focus = self.mix.draw(rng, odds, inferred.nodules, Nodules.of(), inferred.ignore, lungs)
        weak = {"focus": focus, "unknown_z_mm": inferred.unknown_z_mm, "learn_boxes": self.learn_boxes}
        return self.transform.set_random_state(draw.seed)({**item, **weak})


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
            nodules = np.array([scan.nodules.score.sum() for scan in inferred])
            scans = rng.choice(len(inferred), self.weak_patches_per_epoch, p=nodules / nodules.sum())
            draws = [Draw(int(scan), int(rng.integers(2**31)), WEAK) for scan in scans]
        else:
            draws = list(self.supervised.draws(self.weak_patches_per_epoch, rng))
        draws += self.supervised
        if self.mix_weak_patches and inferred:
            draws = [draws[at] for at in rng.permutation(len(draws))]
        return iter(draws)


class ExpectationMaximisation:
    """From epoch ``supervised_epochs + 1``, begins each epoch with an E-step and the lobe model's M-step.

    Each epoch takes a fresh ``weak_share`` of the weak scans, and at least ``min_scans``. They are read one at
    a time, and only their boxes stay in memory. The list's first ``keep_cached`` scans stay in the cache;
    the others are private to the ``run`` and leave after their epoch, so the disk does not fill either.

    No negative comes from within ``no_negatives_within_mm`` of a reported slice.
    """

    def __init__(
        self,
        data: Sequence[Item],
        run: Run,
        cache: ScanCache,
        e_step: EStep,
        dataset: EMDataset,
        seed: int,
        supervised_epochs: int = 0,
        weak_share: float = 1 / 16,
        min_scans: int = 16,
        lobe_inertia: float = 0.2,
        keep_cached: int = 500,
        no_negatives_within_mm: float = 13.0,
    ) -> None:
        self.data = data
        self.seed = seed
        self.supervised_epochs = supervised_epochs
        self.weak_share = weak_share
        self.min_scans = min_scans
        self.lobe_inertia = lobe_inertia
        self.keep_cached = keep_cached
        self.no_negatives_within_mm = no_negatives_within_mm
        self._run = run
        self._cache = cache
        self._e_step = e_step
        self._dataset = dataset
        self._weak = [WeakScan.of(item) for item in data]
        self._counts: Counter[str] = Counter()

    def attach(self, engine: Engine) -> None:
        if self.data:
            engine.add_event_handler(Events.EPOCH_STARTED, lambda: self.expect(engine.state.epoch))
            engine.add_event_handler(Events.EPOCH_COMPLETED, self._forget)

    def expect(self, epoch: int) -> None:
        if epoch <= self.supervised_epochs:
            if not len(self._dataset.supervised):
                raise InputError("With no boxes for a supervised start, begin from trained weights: pass --finetune")
            return
        count = min(max(math.ceil(self.weak_share * len(self.data)), self.min_scans), len(self.data))
        numbers = np.sort(np.random.default_rng([self.seed, epoch, 2]).choice(len(self.data), count, replace=False))
        results = shared_out(partial(self._infer, epoch, Locator()), numbers.tolist(), "E-step")
        self._dataset.inferred = [result.scan for result in results if result.scan]
        self._counts = Counter()
        for result in results:
            self._counts.update(result.counts)
        picks = [pick for result in results for pick in result.picks]
        if self._counts["unreadable_scans"] == count:
            raise InputError("None of this epoch's weak scans could be read")
        if not self._dataset.inferred and not len(self._dataset.supervised):
            raise InputError("The E-step found no proposal near any reported slice, and there are no boxes to train on")
        places = np.array([pick[0] for pick in picks])
        weights = np.array([pick[2] for pick in picks])
        fit_lobes(self._e_step.lobe_model, places, [pick[1] for pick in picks], weights, self.lobe_inertia)
        logger.info(
            "E-step (%s) on %d weak scans: %d labels, of which %d had no proposal near their slice and on their side.",
            *(self._e_step.inference, count, self._counts["labels"], self._counts["labels_without_proposal"]),
        )

    def _infer(self, epoch: int, locator: Locator, number: int) -> _Inference:
        """Each scan has random numbers of its own, so it does not matter which rank gets it."""
        owner = None if number < self.keep_cached else self._run.folder
        try:
            entry = self._cache.entry(self.data[number], locator, owner)
        except ScanError as error:
            logger.warning("The E-step passed over a scan. %s", error)
            return _Inference(None, [], {"unreadable_scans": 1})
        weak = self._weak[number]
        expectation = self._e_step(*entry.open(), weak.labels)
        weights = self._e_step.weights(expectation, np.random.default_rng([self.seed, epoch, 3, number]))
        nodules = inferred_nodules(expectation.proposals, weights)
        scan = None
        if len(nodules):
            ignore = item_nodules(self.data[number], "ignore")
            scan = InferredScan(number, entry, nodules, ignore, unknown_heights(weak, self.no_negatives_within_mm))
        else:
            entry.release()
        locations = expectation.locations
        chosen = np.argwhere(weights * locations.has_lobe)
        picks = [(locations.places[at], weak.labels[label].lobes, weights[label, at]) for label, at in chosen]
        counts = {"labels": len(weights), "labels_without_proposal": int((~weights.any(axis=1)).sum())}
        return _Inference(scan, picks, counts)

    def _forget(self) -> None:
        """By now every rank has made its last patch, or this one could not have taken its last step."""
        for scan in own_share(self._dataset.inferred):
            scan.entry.release()
        self._dataset.inferred = []

    def log(self, writer: Any, epoch: int) -> None:
        for name, count in self._counts.items():
            writer.add_scalar(f"e_step/{name}", count, epoch)


def unknown_heights(weak: WeakScan, reach_mm: float) -> Array:
    """Negatives come only from beyond ``reach_mm`` of every reported slice, and none if a nodule is unplaced."""
    if weak.unlocated:
        return np.array([[-np.inf, np.inf]])
    return np.array([*(label.z_mm for label in weak.labels), *weak.other_z_mm])[:, None] + (-reach_mm, reach_mm)


@dataclass(frozen=True)
class SaveLobeModel:
    """Writes ``lobes.json`` beside the weights after each epoch, where detection finds it."""

    run: Run
    lobe_model: LobeModel

    def attach(self, engine: Engine) -> None:
        if leading():
            engine.add_event_handler(Events.EPOCH_COMPLETED, self._save)

    def _save(self) -> None:
        with atomic_write(self.run.folder / "lobes.json") as draft:
            draft.write_text(json.dumps(self.lobe_model.state_dict(), indent=1) + "\n")
