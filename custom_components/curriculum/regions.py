"""Samples finer than a scan, which give a sampler something to choose from where scans are few."""

from collections.abc import Sequence

import numpy as np
from monai.transforms import Compose

from ..anatomy import Lungs
from ..geometry import Array, lps_from_indices
from ..tables.datalists import Item, item_nodules
from ..transforms import PatchDataset, ScanCache
from ..transforms.patches import Draw, draw_weights

MIN_FILLED_SHARE = 0.1  # ours: a cell with less of the searched region in it is no sample


class RegionDataset(PatchDataset):
    """A sample is one labelled nodule, or one cell of ``region_mm`` in a scan's searched region.

    Before any loss is known, the nodules together get ``nodule_share`` of the draws.
    """

    def __init__(
        self,
        data: Sequence[Item],
        cache: ScanCache,
        transform: Compose,
        nodule_share: float = 0.7,
        region_mm: float = 56.0,
    ) -> None:
        super().__init__(data, cache, transform)
        nodules = [item_nodules(item, "box") for item in data]
        cells = [_cells(entry.open()[1], region_mm) for entry in self.entries]
        places = [*(some.center_lps_mm for some in nodules), *(centers for centers, _ in cells)]
        self._scans = np.repeat(np.tile(np.arange(len(data)), 2), list(map(len, places)))
        self._places = np.vstack([np.empty((0, 3)), *places])
        groups = [np.concatenate([[], *parts]) for parts in (map(draw_weights, nodules), (size for _, size in cells))]
        shares = nodule_share, 1 - nodule_share
        self._priors = np.concatenate(
            [share * part / (part.sum() or 1) for share, part in zip(shares, groups, strict=True)]
        )

    def __len__(self) -> int:
        return len(self._scans)

    def priors(self) -> Array:
        return self._priors

    def chances(self) -> Array:
        return self._priors / self._priors.sum()

    def item(self, draw: Draw) -> Item:
        return {**self._opened(self._scans[draw.scan]), "focus_lps_mm": self._places[draw.scan], "draw": draw}


def _cells(lungs: Lungs, side_mm: float) -> tuple[Array, Array]:
    """The centre of what each cell holds of the searched region, and how much that is, lung counting double."""
    points = lps_from_indices(lungs.affine, np.argwhere(lungs.searched))
    if not len(points):
        return points, np.empty(0)
    corner = ((points - points.min(axis=0)) // side_mm).astype(int)
    cell = np.ravel_multi_index(tuple(corner.T), corner.max(axis=0) + 1)
    counts, sizes = np.bincount(cell), np.bincount(cell, 1 + lungs.aerated[lungs.searched])
    kept = counts >= MIN_FILLED_SHARE * counts.max()
    return np.column_stack([np.bincount(cell, axis) for axis in points.T])[kept] / counts[kept, None], sizes[kept]
