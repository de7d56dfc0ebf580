"""The image pyramid: cubes cut from the original CT at the spacing that a proposal's level calls for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable
from torch import Tensor

from ..detection import Anchors
from ..detection.detector import Proposals
from ..errors import InputError
from ..geometry import Array, Nodules, grid_affine, indices_from_lps, spacing_mm
from ..io import Scan
from ..tables.datalists import Item
from ..transforms import PatchDataset, RandGraftd
from ..transforms.images import as_image, as_scan
from ..transforms.patches import Draw, RandomView
from ..transforms.resampling import cut_grid

# All ours.
GRAFT_ROOM_MM = 56.0  # half the side of the piece of scan that receives a graft
NEIGHBOUR_SHARE = 0.2  # of false positives get a graft nearby, which must not lift them
OTHER_LEVEL_SHARE = 0.15  # of cubes are cut for another level, since the proposal network errs too
RANK_OFFSET = 20  # a scan's k-th false positive is drawn in proportion to 1 / (k + this)


@dataclass(frozen=True)
class ImagePyramid:
    """``spacings_mm`` has one entry for each anchor level; ``size`` is a cube's side in voxels."""

    anchors: Anchors
    anchor_spacing_mm: float
    spacings_mm: Sequence[float]
    size: int = 48

    def __post_init__(self) -> None:
        if len(self.spacings_mm) != len(self.anchors.strides):
            raise InputError(f"The image pyramid needs {len(self.anchors.strides)} spacings, one for each level")

    def cut(
        self,
        scan: Scan,
        center_lps_mm: Array,
        level: int,
        zoom: Array | float = 1.0,
        angle: float = 0.0,
        device: torch.device | str = "cpu",
    ) -> tuple[Tensor, Array]:
        step_mm = self.spacings_mm[level] / zoom
        return cut_grid(scan.hu, scan.affine, center_lps_mm, (self.size,) * 3, step_mm, angle, device)

    def level_for(self, diameter_mm: float) -> int:
        """The level whose anchor is nearest in size."""
        sides_mm = np.array([np.mean(sizes) for sizes in self.anchors.sizes]) * self.anchor_spacing_mm
        return int(np.abs(np.log(sides_mm / diameter_mm)).argmin())


class CubeDataset(PatchDataset):
    """Adds each scan's mined ``proposals`` to its items. It holds the training scans, and no others."""

    proposals: Sequence[Proposals] = ()

    def item(self, draw: Draw) -> Item:
        return {**super().item(draw), "proposals": self.proposals[draw.scan]}


@dataclass
class RandCubed(Randomizable):
    """Cuts one cube, about half of the time round a nodule, and otherwise round a false proposal.

    ``label`` follows LUNA16's hit rule, and proposals on ignored findings are never drawn. With a
    ``graft``, all but ``own_share`` of the nodules are fresh grafts, made in the scan at its own spacing.
    """

    pyramid: ImagePyramid
    view: RandomView
    graft: RandGraftd | None = None
    own_share: float = 0.7

    def __call__(self, item: Mapping[str, Any]) -> Item:
        scan, nodules, proposals = item["scan"], item["nodules"], item["proposals"]
        marks = proposals.nodules.center_lps_mm
        false = np.flatnonzero(~Nodules.join([nodules, item["ignore"]]).cover(marks))
        shown = Nodules.of()
        if not len(false) or self.R.rand() < 0.5:
            if self.graft and (not len(nodules) or self.R.rand() >= self.own_share):
                scan, shown = self._grafted(self.graft, item, item["lungs"].random_point(self.R, in_lung=True))
                nodules = Nodules.join([nodules, shown])
            elif len(nodules):
                shown = nodules[[self.R.randint(len(nodules))]]

        if len(shown):
            diameter = shown.diameter_mm[0]
            center = shown.center_lps_mm[0] + self.R.uniform(-1, 1, 3) * min(0.2 * diameter, 0.6 + 0.1 * diameter)
            level = self.pyramid.level_for(diameter * np.exp(self.R.normal(0, 0.2)))
        elif len(false):
            chances = 1 / (np.arange(len(false)) + RANK_OFFSET)
            chosen = self.R.choice(false, p=chances / chances.sum())
            center, level, scan = (
                marks[chosen] + self.R.uniform(-1, 1, 3),
                proposals.level[chosen],
                item["scan"],
            )
            if self.graft and self.R.rand() < NEIGHBOUR_SHARE:
                scan, neighbours = self._grafted(self.graft, item, center)
                nodules = Nodules.join([nodules, neighbours])
        else:
            center, level, scan = self._plain_point(item), 0, item["scan"]
        if self.R.rand() < OTHER_LEVEL_SHARE:
            level = np.clip(level + self.R.choice([-1, 1]), 0, len(self.pyramid.spacings_mm) - 1)
        image = as_image(*self.pyramid.cut(scan, center, level, *self.view.draw(self.R)))
        return {"image": image, "label": bool(nodules.contain(center[None]).any())}

    def _plain_point(self, item: Mapping[str, Any]) -> Array:
        """For a scan with nothing else to show: a place in its lung, off the ignored findings if it can be."""
        points = np.array([item["lungs"].random_point(self.R, in_lung=True) for _ in range(8)])
        return points[item["ignore"].cover(points).argmin()]

    def _grafted(self, graft: RandGraftd, item: Mapping[str, Any], near_lps_mm: Array) -> tuple[Scan, Nodules]:
        """The piece of the scan round a point, and the grafts that it took."""
        scan = item["scan"]
        middle, reach = indices_from_lps(scan.affine, near_lps_mm), GRAFT_ROOM_MM / spacing_mm(scan.affine)
        low = np.maximum(middle - reach, 0).astype(int)
        piece = np.array(scan.hu[tuple(map(slice, low, np.ceil(middle + reach).astype(int)))])
        image = as_image(torch.from_numpy(piece), scan.affine @ grid_affine(low, 1))
        grafted = graft.set_random_state(state=self.R)({**item, "image": image})
        return as_scan(grafted["image"]), grafted["nodules"][len(item["nodules"]) :]


def collate_cubes(cubes: Sequence[Item]) -> tuple[Tensor, Tensor]:
    labels = torch.tensor([cube["label"] for cube in cubes], dtype=torch.float32)
    return torch.stack([cube["image"].as_tensor() for cube in cubes]), labels
