"""The dataset that makes training patches from cached scans."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from monai.transforms import Compose

from ..anatomy.lungs import Lungs
from ..errors import counted
from ..geometry import Array, Nodules
from ..io import Scan
from ..io.locating import Locator
from ..ranks import shared_out
from ..tables.datalists import Item, item_is_complete, item_nodules
from .cache import ScanCache
from .patch_mix import PatchMix, negative_volume

logger = logging.getLogger(__name__)

ALL_HEIGHTS = np.array([[-np.inf, np.inf]])


class Draw(NamedTuple):
    """One patch to make. Its seed fixes every random choice, whichever worker makes it."""

    scan: int  # or the number of a sample, where a dataset has several for each scan
    seed: int
    source: int = 0  # which dataset ``scan`` counts in, where a sampler mixes several


class PatchDataset(torch.utils.data.Dataset[Item]):
    """Makes a patch of a data list's item for each ``Draw``. Builds the cache first, with progress.

    An item that is not ``complete`` may hold unlabelled nodules, so it gives no negatives but its ``negative`` boxes.
    Those count among any scan's false positives, whatever is mined.
    """

    def __init__(self, data: Sequence[Item], cache: ScanCache, transform: Compose, mix: PatchMix) -> None:
        self.data = data
        self.transform = transform
        self.mix = mix
        self.entries = shared_out(partial(cache.entry, locator=Locator()), data, "Caching scans")
        self.nodules = [item_nodules(item, "box") for item in data]
        self.ignore = [item_nodules(item, "ignore") for item in data]
        self.negatives = [item_nodules(item, "negative") for item in data]
        self.complete = [item_is_complete(item) for item in data]
        self._volumes = [
            negative_volume(entry.open()[1]) if complete else 0.0
            for entry, complete in zip(self.entries, self.complete, strict=True)
        ]
        self.set_false_positives(self.negatives)

    def __len__(self) -> int:
        return len(self.data)

    def set_false_positives(self, false_positives: Sequence[Nodules]) -> None:
        if len(false_positives) != len(self.data):
            raise ValueError("They are the false positives of another set")
        self.false_positives = false_positives
        self._by_kind = self.mix.probabilities(self.nodules, false_positives, self._volumes)

    def mine(self, propose: Callable[[Scan, Lungs], Nodules]) -> None:
        """Keep those proposals in the complete scans that lie on no nodule and no ignored finding."""

        def false_positives(number: int) -> Nodules:
            if not self.complete[number]:
                return self.negatives[number]
            found = propose(*self.entries[number].open())
            known = Nodules.join([self.nodules[number], self.ignore[number], self.negatives[number]])
            return Nodules.join([self.negatives[number], found[~known.cover(found.center_lps_mm)]])

        self.set_false_positives(shared_out(false_positives, range(len(self.data)), "Mining false positives"))
        scores = Nodules.join(self.false_positives).score
        logger.info(
            "Mined %s from %s; %d scored 0.5 or more.",
            counted(len(scores), "false positive"),
            counted(sum(self.complete), "training scan"),
            (scores >= 0.5).sum(),
        )

    def probabilities(self) -> Array:
        """How likely each sample is to be drawn, before anything is known of its loss."""
        return self._by_kind.sum(axis=1)

    def item(self, draw: Draw) -> Item:
        """What the first transform is given."""
        item = self._opened(draw.scan)
        focus = self.mix.draw(
            np.random.default_rng(draw.seed),
            self._by_kind[draw.scan],
            item["nodules"],
            self.false_positives[draw.scan],
            item["ignore"],
            item["lungs"],
        )
        return {**item, "focus": focus, "draw": draw}

    def _opened(self, number: int) -> Item:
        scan, lungs = self.entries[number].open()
        item = {"scan": scan, "lungs": lungs, "nodules": self.nodules[number], "ignore": self.ignore[number]}
        if self.complete[number]:
            return item
        return {**item, "unknown_z_mm": ALL_HEIGHTS, "negatives": self.negatives[number]}

    def __getitem__(self, draw: Draw) -> Item:
        return self.transform.set_random_state(draw.seed)(self.item(draw))
