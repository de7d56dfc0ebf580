"""Training patches: where they are cut, and the dataset and sampler that deliver them.

A patch is a dictionary. ``image`` carries its affine, and ``nodules`` and ``ignore`` stay in patient
coordinates, so a transform that moves voxels has only the affine to keep true. ``lungs`` is the scan's.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from ignite.engine import Engine, Events
from monai.transforms import Compose, Randomizable

from ..geometry import Array, Nodules, spacing_mm
from ..io.locating import Locator
from ..ranks import shared_out
from ..tables.datalists import Item, item_nodules
from .cache import ScanCache
from .images import as_image
from .resampling import cut_grid

# The DeepEM authors': nodules above these diameters are drawn this many times as often.
SIZE_BOOSTS = ((10.0, 3.0), (20.0, 7.0))
IN_LUNG_SHARE = 2 / 3  # ours: of patches cut anywhere, since lung is under half of what is searched


class Draw(NamedTuple):
    """One patch to make. Its seed fixes every random choice, whichever worker makes it."""

    scan: int  # or the number of a sample, where a dataset has several for each scan
    seed: int
    source: int = 0  # which dataset ``scan`` counts in, where a sampler mixes several


def draw_weights(nodules: Nodules) -> Array:
    weights = np.ones(len(nodules))
    for above_mm, boost in SIZE_BOOSTS:
        weights[nodules.diameter_mm > above_mm] = boost
    return weights


class PatchDataset(torch.utils.data.Dataset[Item]):
    """Makes a patch of a data list's item for each ``Draw``. Builds the cache first, with progress."""

    def __init__(self, data: Sequence[Item], cache: ScanCache, transform: Compose) -> None:
        self.data, self.transform = data, transform
        self.entries = shared_out(partial(cache.entry, locator=Locator()), data, "Caching scans")

    def __len__(self) -> int:
        return len(self.data)

    def priors(self) -> Array:
        """How much each sample counts before anything is known of it."""
        return np.ones(len(self))

    def chances(self) -> Array:
        """For a plain sampler: half evenly, half by the scans' nodules, large ones counting more."""
        weights = np.array([draw_weights(item_nodules(item, "box")).sum() for item in self.data])
        weights += weights.mean() or 1.0
        return weights / weights.sum()

    def item(self, draw: Draw) -> Item:
        """What the first transform is given."""
        return {**self._opened(draw.scan), "draw": draw}

    def _opened(self, number: int) -> Item:
        scan, lungs = self.entries[number].open()
        nodules, ignore = (item_nodules(self.data[number], key) for key in ("box", "ignore"))
        return {"scan": scan, "lungs": lungs, "nodules": nodules, "ignore": ignore}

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
    ``turn_share`` of the patches are turned about the body's axis, by any angle.
    """

    zoom: Sequence[float] = (0.75, 1.25)
    stretch: float = 0.0
    turn_share: float = 0.0

    def draw(self, rng: np.random.RandomState) -> tuple[Array, float]:
        """The zoom along each axis, and the angle."""
        zoom = rng.uniform(self.zoom[0], self.zoom[1]) * rng.uniform(1 - self.stretch, 1 + self.stretch, 3)
        return zoom, rng.uniform(-np.pi, np.pi) if rng.rand() < self.turn_share else 0.0


@dataclass
class RandPatchd(Randomizable):
    """Cuts a cube of ``size`` voxels from ``scan``: ``nodule_share`` round a nodule, the rest anywhere.

    An item with a ``focus_lps_mm`` is cut round that.
    """

    size: int
    spacing_mm: float
    view: RandomView
    nodule_share: float = 0.7

    def __call__(self, item: Mapping[str, Any]) -> Item:
        scan, nodules = item["scan"], item["nodules"]
        zoom, angle = self.view.draw(self.R)
        step_mm = self.spacing_mm / zoom
        focus = item.get("focus_lps_mm")
        if focus is None and len(nodules) and self.R.rand() < self.nodule_share:
            weights = draw_weights(nodules) * nodules.score
            focus = nodules.center_lps_mm[self.R.choice(len(nodules), p=weights / weights.sum())]
        if focus is None:
            center = item["lungs"].random_point(self.R, in_lung=self.R.rand() < IN_LUNG_SHARE)
        else:
            center = focus + self.R.uniform(-0.25, 0.25, 3) * self.size * step_mm
        image = as_image(*cut_grid(scan.hu, scan.affine, center, (self.size,) * 3, step_mm, angle))
        rest = {key: value for key, value in item.items() if key != "scan"}
        return {**rest, "image": image, "slice_mm": spacing_mm(scan.affine)[2]}
