"""Algorithm 1 round an ordinary trainer: in each epoch an E-step, a weak pass and a supervised pass."""

import json
import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from ignite.engine import Engine, Events

from ..anatomy import LobeModel
from ..errors import InputError, ScanError, counted
from ..geometry import Array
from ..io.files import atomic_write
from ..io.locating import Locator
from ..ranks import leading, own_share, shared_out
from ..tables.datalists import Item, item_nodules
from ..training import Run, ScanCache
from ..training.cache import CachedScan
from ..training.patch_mix import negative_volume
from ..weak_labels import WeakScan
from .e_step import EStep
from .likelihoods import fit_lobes
from .pseudo_labels import PseudoLabeller, PseudoLabels
from .weak_patches import EMDataset, InferredScan

logger = logging.getLogger(__name__)


class _Inference(NamedTuple):
    scan: InferredScan | None  # none without a nodule
    lobe_picks: Array  # rows of a chosen proposal's place in the lung box, its label's number and its weight
    counts: dict[str, int]


class ExpectationMaximisation:
    """From epoch ``supervised_epochs + 1``, begins each epoch with an E-step and the lobe model's M-step.

    Each epoch takes the next ``weak_share`` of the shuffled weak scans, and at least ``min_scans``. They are read one
    at a time, and only their pseudo-labels stay in memory. The list's first ``keep_cached`` scans stay in the cache,
    and with ``keep_pseudo_labels`` they give patches until their next E-step. The others are private to the ``run`` and
    leave after their epoch, so the disk does not fill. The lobe model learns from every scan's latest choices.
    """

    def __init__(
        self,
        data: Sequence[Item],
        run: Run,
        cache: ScanCache,
        e_step: EStep,
        labeller: PseudoLabeller,
        dataset: EMDataset,
        seed: int,
        supervised_epochs: int = 0,
        weak_share: float = 1 / 16,
        min_scans: int = 16,
        keep_cached: int = 500,
        keep_pseudo_labels: bool = True,
    ) -> None:
        self.data = data
        self.seed = seed
        self.supervised_epochs = supervised_epochs
        self.weak_share = weak_share
        self.min_scans = min_scans
        self.keep_cached = keep_cached
        self.keep_pseudo_labels = keep_pseudo_labels
        self._run = run
        self._cache = cache
        self._e_step = e_step
        self._labeller = labeller
        self._dataset = dataset
        self._weak = [WeakScan.of(item) for item in data]
        self._lobe_start = e_step.lobe_model.weights.copy()
        self._lobe_picks: dict[int, Array] = {}
        self._counts: Counter[str] = Counter()

    def attach(self, engine: Engine) -> None:
        if self.data:
            engine.add_event_handler(Events.STARTED, self._say_if_some_get_no_turn)
            engine.add_event_handler(Events.EPOCH_STARTED, lambda: self.expect(engine.state.epoch))
            engine.add_event_handler(Events.EPOCH_COMPLETED, self._forget)

    @property
    def _scans_per_epoch(self) -> int:
        return min(max(math.ceil(self.weak_share * len(self.data)), self.min_scans), len(self.data))

    def _say_if_some_get_no_turn(self, engine: Engine) -> None:
        turns = max(engine.state.max_epochs - self.supervised_epochs, 0) * self._scans_per_epoch
        if turns < len(self.data):
            message = "This run reads %d of the %d weakly labelled scans. Raise epochs or weak_share to use them all."
            logger.warning(message, turns, len(self.data))

    def expect(self, epoch: int) -> None:
        if epoch <= self.supervised_epochs:
            if not len(self._dataset.supervised):
                raise InputError("With only weak labels, training must start from trained weights: pass --finetune")
            return
        numbers = self._turn(epoch)
        results = shared_out(partial(self._infer, epoch, Locator()), numbers, "E-step")
        inferred = {number: scan for number, scan in self._dataset.inferred.items() if number not in numbers}
        self._counts = Counter()
        for number, result in zip(numbers, results, strict=True):
            self._counts.update(result.counts)
            self._lobe_picks[number] = result.lobe_picks
            if result.scan is not None:
                inferred[number] = result.scan
        if self._counts["unreadable_scans"] == len(numbers):
            raise InputError("None of this epoch's weakly labelled scans could be read")
        if not inferred and not len(self._dataset.supervised):
            inferred = self._dataset.inferred  # With few labels, all of one epoch's draws may choose no proposal.
            if not inferred:
                raise InputError("The E-step found no nodule that fits a report, and there are no boxes to train on")
        self._dataset.set_inferred(inferred)
        self._fit_lobes()
        logger.info(
            "E-step (%s) on %s: %s, of which %d matched no candidate.",
            self._e_step.inference,
            counted(len(numbers), "weakly labelled scan"),
            counted(self._counts["labels"], "label"),
            self._counts["labels_without_proposal"],
        )

    def _turn(self, epoch: int) -> list[int]:
        """The numbers of this epoch's scans. None has a second turn before all have had one."""
        count = self._scans_per_epoch
        order = np.random.default_rng([self.seed, 2]).permutation(len(self.data))
        first = (epoch - self.supervised_epochs - 1) * count
        return sorted(order.take(range(first, first + count), mode="wrap").tolist())

    def _infer(self, epoch: int, locator: Locator, number: int) -> _Inference:
        """Each scan has random numbers of its own, so it does not matter which rank gets it."""
        owner = None if number < self.keep_cached else self._run.folder
        try:
            entry = self._cache.entry(self.data[number], locator, owner)
        except ScanError as error:
            logger.warning("The E-step skipped a scan. %s", error)
            return _Inference(None, np.empty((0, 5)), {"unreadable_scans": 1})
        weak = self._weak[number]
        expectation = self._e_step(*entry.open(), weak.labels, self._labeller.needs_whole_scan)
        weights = self._e_step.weights(expectation, np.random.default_rng([self.seed, epoch, 3, number]))
        labels = self._labeller(weak, expectation, weights, item_nodules(self.data[number], "ignore"))
        scan = None
        if len(labels.nodules):
            scan = self._inferred(number, entry, labels)
        else:
            entry.release()
        label, proposal = np.nonzero(weights * expectation.locations.has_lobe)
        lobe_picks = np.column_stack([expectation.locations.places[proposal], label, weights[label, proposal]])
        counts = {"labels": len(weights), "labels_without_proposal": int((~weights.any(axis=1)).sum())}
        return _Inference(scan, lobe_picks, counts)

    def _inferred(self, number: int, entry: CachedScan, labels: PseudoLabels) -> InferredScan:
        volume = 0.0 if self._weak[number].unlocated else negative_volume(entry.open()[1])
        return InferredScan(entry, labels, volume)

    def _fit_lobes(self) -> None:
        by_scan = sorted(self._lobe_picks.items())
        picks = np.concatenate([rows for _, rows in by_scan])
        lobes = [self._weak[number].labels[int(label)].lobes for number, rows in by_scan for label in rows[:, 3]]
        fit_lobes(self._e_step.lobe_model, self._lobe_start, picks[:, :3], lobes, picks[:, 4])

    def _forget(self) -> None:
        """By now every rank has made its last patch, or this one could not have taken its last step."""
        inferred = self._dataset.inferred
        for scan in own_share(list(inferred.values())):
            scan.entry.release()
        kept = self.keep_cached if self.keep_pseudo_labels else 0
        self._dataset.set_inferred({number: scan for number, scan in inferred.items() if number < kept})

    def log(self, writer: Any, epoch: int) -> None:
        for name, count in self._counts.items():
            writer.add_scalar(f"e_step/{name}", count, epoch)

    def state_dict(self) -> dict[str, Any]:
        return {
            "pseudo_labels": {number: scan.labels.as_tensors() for number, scan in self._dataset.inferred.items()},
            "lobe_picks": {number: torch.tensor(rows) for number, rows in self._lobe_picks.items()},
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if max(state["lobe_picks"], default=-1) >= len(self.data):
            raise ValueError("It is the state of another set")
        self._lobe_picks = {number: rows.numpy() for number, rows in state["lobe_picks"].items()}
        locator = Locator()
        inferred = {}
        for number, tensors in state["pseudo_labels"].items():
            entry = self._cache.entry(self.data[number], locator)
            inferred[number] = self._inferred(number, entry, PseudoLabels.from_tensors(tensors))
        self._dataset.set_inferred(inferred)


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
