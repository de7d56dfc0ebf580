"""From a scan to its nodules."""

import copy
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from monai.data import MetaTensor
from monai.networks import eval_mode
from torch import nn

from ..anatomy import FindLungs, Lungs
from ..geometry import (
    Array,
    Nodules,
    grid_affine,
    indices_from_lps,
    lps_from_indices,
    spacing_mm,
    suppress_overlaps,
)
from ..geometry.frames import inside_volume
from ..io import Scan
from ..metrics.hits import MAX_MARKS
from ..transforms.images import Window, as_scan
from ..transforms.resampling import cut_grid
from .anchors import Anchors
from .calibration import Calibration
from .merging import can_show_a_mass, merge_masses
from .network_inputs import network_inputs
from .painted_lung import painted_cubes
from .runtimes import Forward, TorchRuntime, device_of
from .second_look import SecondLook
from .tiling import BLOCK, Tile, Tiling

logger = logging.getLogger(__name__)

ANCHORS_PER_PROPOSAL = 100  # ours: how many of a tile's anchors are decoded, which bounds the work of suppression
SAMPLED_EVERY = 13
PLACES_IN_A_VOXEL = 16
STEP_DECIMALS = 4
CORNER_TO_CORNER = torch.eye(3, 4) / (3 * BLOCK) - torch.tensor([0, 0, 0, 0.5])  # an example that fills the lung box


@dataclass(frozen=True, eq=False)
class Proposals:
    nodules: Nodules
    level: Array  # (N,): the anchor level that each came from

    def __getitem__(self, chosen: Array | slice | list[int]) -> Proposals:
        return Proposals(self.nodules[chosen], self.level[chosen])


class Detector(nn.Module):
    """Finds the lungs, resamples them tile by tile, scores the anchors and suppresses overlaps.

    At most ``per_level`` proposals of each anchor level, above ``min_logit``, go into the suppression across levels.
    ``masses`` is a detector of its own, on a coarser grid, for lesions that are too large for this one to see whole.
    Only a detector that ``finds_masses`` searches the dense regions that lie too far from sound lung for a nodule.
    """

    def __init__(
        self,
        network: nn.Module,
        anchors: Anchors,
        spacing_mm: float,
        window: Window,
        find_lungs: FindLungs,
        tiling: Tiling,
        runtime: TorchRuntime,
        nms_iou: float = 0.1,
        per_level: int = MAX_MARKS,
        min_logit: float = -7.0,
        second_look: SecondLook | None = None,
        masses: Detector | None = None,
        finds_masses: bool = False,
        calibration: Calibration | None = None,
    ) -> None:
        super().__init__()
        self.network = network
        self.anchors = anchors
        self.spacing_mm = spacing_mm
        self.window = window
        self.find_lungs = find_lungs
        self.tiling = tiling
        self.runtime = runtime
        self.nms_iou = nms_iou
        self.per_level = per_level
        self.min_logit = min_logit
        self.second_look = second_look
        self.masses = masses
        self.finds_masses = finds_masses
        self.calibration = calibration or Calibration()

    def for_proposals(self, min_logit: float, per_level: int) -> Self:
        """A detector with the same networks and no second look, to ``propose`` for mining and for the E-step."""
        other = copy.copy(self)
        other.min_logit = min_logit
        other.per_level = per_level
        other.second_look = None
        return other

    def forward(self, images: Iterable[MetaTensor], use_inferer: bool = True) -> list[dict[str, torch.Tensor]]:
        """MONAI Label's call: volumes of HU with their affines, to boxes as centre and size in LPS mm.

        Volumes are always tiled, whatever ``use_inferer`` says.
        """
        found = [self.detect(scan, self.find_lungs(scan)) for scan in map(as_scan, images)]
        return [
            {
                "box": torch.from_numpy(nodules.boxes()).float(),
                "label": torch.zeros(len(nodules), dtype=torch.long),
                "label_scores": torch.from_numpy(nodules.score).float(),
            }
            for nodules in found
        ]

    def detect(self, scan: Scan, lungs: Lungs) -> Nodules:
        """At most 100 nodules, best first."""
        found = self.find_nodules(scan, lungs)
        found = self.with_masses(replace(found, score=self.calibration(found.score)), scan, lungs)
        return found[np.argsort(-found.score, kind="stable")[:MAX_MARKS]]

    def with_masses(self, nodules: Nodules, scan: Scan, lungs: Lungs) -> Nodules:
        """The calibrated ``nodules``, with each mass in the place of its pieces."""
        if self.masses is None or not can_show_a_mass(scan):
            return nodules
        return merge_masses(nodules, self.masses.detect(scan, lungs))

    def find_nodules(self, scan: Scan, lungs: Lungs) -> Nodules:
        """What this detector's own networks find, before calibration."""
        return self.propose(scan, lungs).nodules

    def propose(self, scan: Scan, lungs: Lungs, within: Callable[[Array], Array] | None = None) -> Proposals:
        """With ``within``, only blocks that hold a point (LPS mm) that it accepts are computed."""
        levels = self.propose_by_level(scan, lungs, within)
        numbers = np.repeat(np.arange(len(levels)), list(map(len, levels)))
        proposals = self._apart(Proposals(Nodules.join(levels), numbers))
        if self.second_look is None:
            return proposals
        with self._running() as forward:
            score = partial(self._scored, forward, scan, lungs)
            looked = self.second_look(proposals.nodules, score, self.anchors, self.spacing_mm)
        return self._apart(Proposals(looked, proposals.level)[_in_scan(scan, looked)])

    def propose_by_level(
        self, scan: Scan, lungs: Lungs, within: Callable[[Array], Array] | None = None
    ) -> list[Nodules]:
        """Each anchor level's best, before any is suppressed by another level's."""
        if not self.finds_masses:
            lungs = lungs.for_nodules()
        shape, affine = self._grid(scan, lungs)
        searched = _searched_blocks(shape, affine, lungs, within)
        while True:
            try:
                levels = self._search_tiles(scan, lungs, affine, searched)
                return [nodules[suppress_overlaps(nodules, self.nms_iou, self.per_level)] for nodules in levels]
            except torch.OutOfMemoryError:
                smaller = self.tiling.halved()
                if smaller == self.tiling:
                    raise
                self.tiling = smaller
                logger.warning("The GPU ran out of memory; trying tiles of %d voxels.", smaller.max_voxels)

    def _search_tiles(self, scan: Scan, lungs: Lungs, grid: Array, searched_blocks: Array) -> list[Nodules]:
        found: list[list[Nodules]] = [[] for _ in self.anchors.strides]
        with self._running() as forward:
            for tiles in self.tiling.batches(searched_blocks, self.runtime.tiles_at_once(self.network)):
                for level, nodules in self._search(forward, scan, lungs, grid, tiles):
                    found[level].append(nodules)
        return [Nodules.join(level) for level in found]

    @contextmanager
    def _running(self) -> Iterator[Forward]:
        with eval_mode(self.network):
            yield self.runtime.prepare(self.network, self._example())

    def precision(self) -> str:
        """What the network runs in on this machine."""
        with eval_mode(self.network):
            return self.runtime.precision_of(self.network, self._example())

    def _example(self) -> tuple[torch.Tensor, ...]:
        cubes = self.window(painted_cubes(3 * BLOCK))
        return network_inputs(self.network, cubes, CORNER_TO_CORNER.expand(len(cubes), 3, 4))

    def _apart(self, proposals: Proposals) -> Proposals:
        return proposals[suppress_overlaps(proposals.nodules, self.nms_iou, len(proposals.level))]

    def _grid(self, scan: Scan, lungs: Lungs) -> tuple[Array, Array]:
        """The shape and affine of a grid of whole blocks, centred on the searched region."""
        low, high = lungs.searched_bounds(scan)
        step = self.spacing_mm / spacing_mm(scan.affine)
        shape = np.ceil((high - low + 1) / step / BLOCK).astype(int) * BLOCK
        return shape, scan.affine @ grid_affine((low + high) / 2 - step * (shape - 1) / 2, step)

    def _search(
        self, forward: Forward, scan: Scan, lungs: Lungs, grid: Array, tiles: list[Tile]
    ) -> Iterator[tuple[int, Nodules]]:
        """Each level's candidates in each of some tiles of one shape."""
        shape = (tiles[0].seen[1] - tiles[0].seen[0]).tolist()
        centers = [lps_from_indices(grid, tile.seen.mean(axis=0) - 0.5) for tile in tiles]
        outputs, affines = self._scored(forward, scan, lungs, centers, shape, np.zeros(len(tiles)))
        for tile, output, affine in zip(tiles, outputs, affines, strict=True):
            for level, (start, stop) in enumerate(pairwise(self.anchors.level_starts(shape).tolist())):
                logits = output[start:stop, 0]
                best = start + _highest(logits, ANCHORS_PER_PROPOSAL * self.per_level, self.min_logit)
                numbers = best.cpu().numpy()
                nodules = self.anchors.nodules(shape, numbers, output[best].cpu().numpy(), affine)
                cells = self.anchors.cubes(shape, numbers)[:, :3]
                in_core = inside_volume(cells + tile.seen[0] - tile.core[0], tile.core[1] - tile.core[0])
                yield level, nodules[in_core & _in_scan(scan, nodules) & lungs.is_searched(nodules.center_lps_mm)]

    def _scored(
        self,
        forward: Forward,
        scan: Scan,
        lungs: Lungs,
        centers_lps_mm: Iterable[Array],
        shape: list[int],
        angles: Array,
    ) -> tuple[torch.Tensor, list[Array]]:
        """The network's output for a grid round each centre, and the grids' affines."""
        images = []
        affines = []
        step_mm = np.full(3, self.spacing_mm)
        if self.runtime.may_quantise:
            centers_lps_mm, step_mm = _rounded_in_voxels(scan, np.array(centers_lps_mm), step_mm)
        for center, angle in zip(centers_lps_mm, angles, strict=True):
            hu, affine = cut_grid(scan.hu, scan.affine, center, shape, step_mm, angle, device_of(self.network))
            images.append(self.window(hu, in_place=True)[None, None])
            affines.append(affine)
        placements = torch.from_numpy(np.stack([lungs.placement(affine) for affine in affines]))
        batch = torch.cat(images) if len(images) > 1 else images[0]
        outputs = forward(*network_inputs(self.network, batch, placements)).mT
        self.anchors.require_count(shape, outputs.shape[1])
        if not outputs[..., 0].sum().isfinite():
            raise FloatingPointError("The network's scores are not finite")
        return outputs, affines


def _rounded_in_voxels(scan: Scan, centers_lps_mm: Array, step_mm: Array) -> tuple[Array, Array]:
    """The centres and step of grids that give the network the same image, however a file format rounded the affine.

    Int8 would magnify the least difference. Findings are placed by their grid's own affine, and so lose nothing.
    """
    indices = np.rint(indices_from_lps(scan.affine, centers_lps_mm) * PLACES_IN_A_VOXEL) / PLACES_IN_A_VOXEL
    voxel_mm = spacing_mm(scan.affine)
    return lps_from_indices(scan.affine, indices), voxel_mm * np.round(step_mm / voxel_mm, STEP_DECIMALS)


def _highest(logits: torch.Tensor, limit: int, above: float) -> torch.Tensor:
    """The indices of at most ``limit`` logits. The best of a sample rule out most of a large tile's at little cost."""
    sample = logits[::SAMPLED_EVERY]
    if len(sample) > limit:
        above = max(above, float(sample.topk(limit).values[-1].nextafter(logits.new_tensor(-torch.inf))))
    best = (logits > above).nonzero().flatten()
    return best if len(best) <= limit else best[logits[best].topk(limit, sorted=False).indices]


def _in_scan(scan: Scan, nodules: Nodules) -> Array:
    return inside_volume(indices_from_lps(scan.affine, nodules.center_lps_mm), scan.hu.shape)


def _searched_blocks(
    shape: Array, affine: Array, lungs: Lungs, within: Callable[[Array], Array] | None, probes: int = 4
) -> Array:
    """Which blocks of the grid reach into the searched region, by ``probes`` cubed points in each."""
    x, y, z = shape // BLOCK
    indices = (np.moveaxis(np.indices((x * probes, y * probes, z * probes)), 0, -1) + 0.5) * BLOCK / probes - 0.5
    points = lps_from_indices(affine, indices)
    searched = lungs.is_searched(points) & (within(points) if within else True)
    return np.any(searched.reshape(x, probes, y, probes, z, probes), axis=(1, 3, 5))
