"""Training patches: where they are cut, and the dataset and sampler that deliver them.

A patch is a dictionary. ``image`` carries its affine, and ``nodules`` and ``ignore`` stay in patient
coordinates, so a transform that moves voxels has only the affine to keep true. ``lungs`` is the scan's.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from ignite.engine import Engine, Events
from monai.transforms import Compose, Randomizable

from ..anatomy.lungs import Lungs
from ..geometry import Array, Nodules, spacing_mm
from ..io import Scan
from ..io.locating import Locator
from ..ranks import shared_out
from ..tables.datalists import Item, item_is_complete, item_nodules
from .cache import ScanCache
from .focus import PatchMix, negative_volume
from .images import as_image
from .resampling import cut_grid

logger = logging.getLogger(__name__)

ALL_HEIGHTS = np.array([[-np.inf, np.inf]])


class Draw(NamedTuple):
    """One patch to make. Its seed fixes every random choice, whichever worker makes it."""

    scan: int  # or the number of a sample, where a dataset has several for each scan
    seed: int
    source: int = 0  # which dataset ``scan`` counts in, where a sampler mixes several


class PatchDataset(torch.utils.data.Dataset[Item]):
    """Makes a patch of a data list's item for each ``Draw``. Builds the cache first, with progress.

    An item that is not ``complete`` may hold unlabelled nodules, so it gives no negatives.
    """

    def __init__(self, data: Sequence[Item], cache: ScanCache, transform: Compose, mix: PatchMix) -> None:
        self.data = data
        self.transform = transform
        self.mix = mix
        self.entries = shared_out(partial(cache.entry, locator=Locator()), data, "Caching scans")
        self.nodules = [item_nodules(item, "box") for item in data]
        self.ignore = [item_nodules(item, "ignore") for item in data]
        self.complete = [item_is_complete(item) for item in data]
        self._volumes = [
            negative_volume(entry.open()[1]) if complete else 0.0
            for entry, complete in zip(self.entries, self.complete, strict=True)
        ]
        self.set_false_positives([Nodules.of()] * len(data))

    def __len__(self) -> int:
        return len(self.data)

    def set_false_positives(self, false_positives: Sequence[Nodules]) -> None:
        if len(false_positives) != len(self.data):
            raise ValueError("They are the false positives of another set")
        self.false_positives = false_positives
        self._probabilities = self.mix.probabilities(self.nodules, false_positives, self._volumes)

    def mine(self, propose: Callable[[Scan, Lungs], Nodules]) -> None:
        """Keep those proposals in the complete scans that lie on no nodule and no ignored finding."""

        def false_positives(number: int) -> Nodules:
            if not self.complete[number]:
                return Nodules.of()
            found = propose(*self.entries[number].open())
            known = Nodules.join([self.nodules[number], self.ignore[number]])
            return found[~known.cover(found.center_lps_mm)]

        self.set_false_positives(shared_out(false_positives, range(len(self.data)), "Mining false positives"))
        scores = Nodules.join(self.false_positives).score
        logger.info(
            "Mined %d false positives from %d training scans; %d score 0.5 or more.",
            *(len(scores), sum(self.complete), (scores >= 0.5).sum()),
        )

    def chances(self) -> Array:
        """How likely each sample is to be drawn, before anything is known of its loss."""
        return self._probabilities.sum(axis=1)

    def item(self, draw: Draw) -> Item:
        """What the first transform is given."""
        item = self._opened(draw.scan)
        focus = self.mix.draw(
            np.random.default_rng(draw.seed),
            self._probabilities[draw.scan],
            item["nodules"],
            self.false_positives[draw.scan],
            item["ignore"],
            item["lungs"],
        )
        return {**item, "focus": focus, "draw": draw}

    def _opened(self, number: int) -> Item:
        scan, lungs = self.entries[number].open()
        item = {"scan": scan, "lungs": lungs, "nodules": self.nodules[number], "ignore": self.ignore[number]}
        return item if self.complete[number] else {**item, "unknown_z_mm": ALL_HEIGHTS}

    def __getitem__(self, draw: Draw) -> Item:
        return self.transform.set_random_state(draw.seed)(self.item(draw))


class PatchSampler(torch.utils.data.Sampler[Draw]):
    """Draws an epoch's samples by the dataset's own chances.

    It is also a handler: it follows the trainer's epoch, so a resumed run draws what a whole one would.
    """

    def __init__(self, dataset: PatchDataset, patches_per_epoch: int, seed: int) -> None:
        self.patches_per_epoch, self.seed = patches_per_epoch, seed
        self._dataset, self._epoch = dataset, 0

    def chances(self) -> Array:
        return self._dataset.chances()

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED, lambda: self.set_epoch(engine.state.epoch))

    def epoch_rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self._epoch, *stream])

    def draws(self, count: int, rng: np.random.Generator) -> Iterator[Draw]:
        scans = rng.choice(len(self._dataset), count, p=self.chances()).tolist() if count else []
        return map(Draw, scans, rng.integers(2**31, size=count).tolist())

    def __len__(self) -> int:
        return self.patches_per_epoch if len(self._dataset) else 0

    def __iter__(self) -> Iterator[Draw]:
        return self.draws(len(self), self.epoch_rng())


@dataclass(frozen=True)
class RandomView:
    """How a patch's grid may differ from the detector's.

    ``zoom`` is the range of magnification, and ``stretch`` how far each axis may depart from it.
    ``turn_share`` of the patches are turned about the body's axis, by up to ``max_turn`` radians.
    """

    zoom: Sequence[float] = (0.75, 1.25)
    stretch: float = 0.0
    turn_share: float = 0.0
    max_turn: float = np.pi

    def draw(self, rng: np.random.RandomState) -> tuple[Array, float]:
        """The zoom along each axis, and the angle."""
        zoom = rng.uniform(self.zoom[0], self.zoom[1]) * rng.uniform(1 - self.stretch, 1 + self.stretch, 3)
        return zoom, rng.uniform(-self.max_turn, self.max_turn) if rng.rand() < self.turn_share else 0.0


@dataclass
class RandPatchd(Randomizable):
    """Cuts a cube of ``size`` voxels from ``scan``, with its ``focus`` off centre by up to that much of a side."""

    size: int
    spacing_mm: float
    view: RandomView
    off_centre: float = 0.3

    def __call__(self, item: Mapping[str, Any]) -> Item:
        scan = item["scan"]
        zoom, angle = self.view.draw(self.R)
        step_mm = self.spacing_mm / zoom
        shift_mm = self.R.uniform(-self.off_centre, self.off_centre, 3) * self.size * step_mm
        center = item["focus"].center_lps_mm[0] + shift_mm
        image = as_image(*cut_grid(scan.hu, scan.affine, center, (self.size,) * 3, step_mm, angle))
        rest = {key: value for key, value in item.items() if key != "scan"}
        return {**rest, "image": image, "slice_mm": spacing_mm(scan.affine)[2]}
