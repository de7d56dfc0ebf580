"""Samples finer than a scan, which give a sampler something to choose from where scans are few."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from monai.transforms import Compose

from ..anatomy import Lungs
from ..geometry import Array, Nodules, lps_from_indices
from ..tables.datalists import Item
from ..training import Draw, PatchDataset, PatchMix, ScanCache

MIN_FILLED_SHARE = 0.1  # ours: a cell with less of the searched region in it is no sample


class RegionDataset(PatchDataset):
    """A sample is one labelled nodule, or one cell of ``region_mm`` in a scan's searched region.

    Before any loss is known, the nodules together get the ``mix``'s fraction of the draws. A sampler that finds the
    hard cells takes the place of mining.
    """

    def __init__(
        self, data: Sequence[Item], cache: ScanCache, transform: Compose, mix: PatchMix, region_mm: float = 56.0
    ) -> None:
        super().__init__(data, cache, transform, replace(mix, false_positive_fraction=0.0))
        cells = [
            _cells(entry.open()[1], region_mm) if complete else Nodules.of()
            for entry, complete in zip(self.entries, self.complete, strict=True)
        ]
        # The samples are all the scans' nodules, and then all their cells.
        groups = [*self.nodules, *cells]
        scan_of_group = np.tile(np.arange(len(data)), 2)
        self._scans = np.repeat(scan_of_group, [len(group) for group in groups])
        self._places = Nodules.join(groups)
        of_nodules = _summing_to(mix.own_nodule_share, mix.nodule_weights(Nodules.join(self.nodules)))
        of_cells = _summing_to(1 - mix.own_nodule_share, Nodules.join(cells).score)
        self._priors = np.concatenate([of_nodules, of_cells])

    def __len__(self) -> int:
        return len(self._scans)

    def probabilities(self) -> Array:
        return self._priors / self._priors.sum()

    def item(self, draw: Draw) -> Item:
        return {**self._opened(self._scans[draw.scan]), "focus": self._places[[draw.scan]], "draw": draw}


def _summing_to(total: float, weights: Array) -> Array:
    return total * weights / (weights.sum() or 1)


def _cells(lungs: Lungs, side_mm: float) -> Nodules:
    """The centre of what each cell holds of the searched region, scored by how much that is, lung counting double."""
    points = lps_from_indices(lungs.affine, np.argwhere(lungs.searched))
    if not len(points):
        return Nodules.of()
    corner = ((points - points.min(axis=0)) // side_mm).astype(int)
    cell = np.ravel_multi_index(tuple(corner.T), corner.max(axis=0) + 1)
    counts = np.bincount(cell)
    sizes = np.bincount(cell, 1 + lungs.aerated[lungs.searched])
    kept = counts >= MIN_FILLED_SHARE * counts.max()
    centers = np.column_stack([np.bincount(cell, axis) for axis in points.T])[kept] / counts[kept, None]
    return Nodules.of(centers, side_mm, sizes[kept])
