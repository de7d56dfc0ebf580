"""Training patches: where they are cut, and the dataset and sampler that deliver them.

A patch is a dictionary. ``image`` carries its affine, and ``nodules`` and ``ignore`` stay in patient
coordinates, so a transform that moves voxels has only the affine to keep true. ``lungs`` is the scan's.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from monai.transforms import Compose, Randomizable
from tqdm import tqdm

from ..errors import InputError
from ..geometry import Array, Nodules, lps_from_indices
from ..io.datalists import Item, item_nodules
from .cache import ScanCache
from .images import as_image
from .lungs import Lungs
from .resampling import cut_grid

# The DeepEM authors': nodules above these diameters are drawn this many times as often.
SIZE_BOOSTS = ((10.0, 3.0), (20.0, 7.0))


class Draw(NamedTuple):
    """One patch to make. Its seed fixes every random choice, whichever worker makes it."""

    scan: int
    seed: int


def draw_weights(nodules: Nodules) -> Array:
    weights = np.ones(len(nodules))
    for above_mm, boost in SIZE_BOOSTS:
        weights[nodules.diameter_mm > above_mm] = boost
    return weights


class PatchDataset(torch.utils.data.Dataset[Item]):
    """Makes a patch of a data list's item for each ``Draw``. Builds the cache first, with progress."""

    def __init__(self, data: Sequence[Item], cache: ScanCache, transform: Compose) -> None:
        self.data, self.transform = data, transform
        self._entries = [cache.entry(item) for item in tqdm(data, "Caching scans", unit="scan", delay=1)]

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, draw: Draw) -> Item:
        scan, lungs = self._entries[draw.scan].open()
        item = self.data[draw.scan]
        labels = {"nodules": item_nodules(item, "box"), "ignore": item_nodules(item, "ignore")}
        self.transform.set_random_state(draw.seed)
        return self.transform({"scan": scan, "lungs": lungs, "draw": draw, **labels})


class PatchSampler(torch.utils.data.Sampler[Draw]):
    """Draws scans for an epoch: half evenly, half by their nodules, large ones counting more."""

    def __init__(self, dataset: PatchDataset, patches_per_epoch: int, seed: int) -> None:
        if not len(dataset):
            raise InputError("The data list has no training scans")
        self.patches_per_epoch, self.seed, self._epoch = patches_per_epoch, seed, 0
        weights = np.array([draw_weights(item_nodules(item, "box")).sum() for item in dataset.data])
        weights += weights.mean() or 1.0
        self._chances = weights / weights.sum()

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return self.patches_per_epoch

    def __iter__(self) -> Iterator[Draw]:
        rng = np.random.default_rng([self.seed, self._epoch])
        scans = rng.choice(len(self._chances), len(self), p=self._chances)
        return map(Draw, scans.tolist(), rng.integers(2**31, size=len(self)).tolist())


@dataclass
class RandPatchd(Randomizable):
    """Cuts a cube of ``size`` voxels from ``scan``: round a nodule, or anywhere in the searched region.

    ``zoom`` is the range of magnification, and ``stretch`` how far each axis may depart from it.
    """

    size: int
    spacing_mm: float
    anywhere_share: float = 0.3
    zoom: Sequence[float] = (0.75, 1.25)
    stretch: float = 0.0
    turn_share: float = 0.0

    def __call__(self, item: Mapping[str, Any]) -> Item:
        scan, nodules = item["scan"], item["nodules"]
        zoom = self.R.uniform(*self.zoom) * self.R.uniform(1 - self.stretch, 1 + self.stretch, 3)
        step_mm = self.spacing_mm / zoom
        angle = self.R.uniform(-np.pi, np.pi) if self.R.rand() < self.turn_share else 0.0
        if len(nodules) and self.R.rand() >= self.anywhere_share:
            weights = draw_weights(nodules)
            center = nodules.center_lps_mm[self.R.choice(len(nodules), p=weights / weights.sum())]
            center = center + self.R.uniform(-0.25, 0.25, 3) * self.size * step_mm
        else:
            center = self._anywhere(item["lungs"])
        image = as_image(*cut_grid(scan.hu, scan.affine, center, (self.size,) * 3, step_mm, angle))
        return {**{key: value for key, value in item.items() if key != "scan"}, "image": image}

    def _anywhere(self, lungs: Lungs) -> Array:
        """Two thirds of the time in the lung itself, which is well under half of what is searched."""
        mask = lungs.aerated if self.R.rand() < 2 / 3 and lungs.aerated.any() else lungs.searched
        index = np.unravel_index(self.R.choice(np.flatnonzero(mask)), mask.shape)
        return lps_from_indices(lungs.affine, index + self.R.uniform(-0.5, 0.5, 3))
