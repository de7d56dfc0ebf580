"""The image pyramid: cubes cut from the original CT at the spacing that a proposal's level calls for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable
from torch import Tensor

from ..detection import Anchors
from ..errors import InputError
from ..geometry import Array, Nodules, grid_affine, indices_from_lps, spacing_mm
from ..geometry.frames import slices_between
from ..io import Scan
from ..tables.datalists import Item
from ..transforms import RandGraftd
from ..transforms.images import as_image, as_scan
from ..transforms.patches import RandomView
from ..transforms.resampling import cut_grid

# All ours.
GRAFT_ROOM_MM = 56.0  # half the side of the piece of scan that receives a graft
NEIGHBOUR_SHARE = 0.2  # of the other cubes get a graft nearby, which must not change their score
OTHER_LEVEL_SHARE = 0.15  # of cubes are cut for another level, since the proposal network errs too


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


@dataclass
class RandCubed(Randomizable):
    """Cuts one cube round the item's ``focus``, as far off centre as a proposal may be.

    ``label`` follows LUNA16's hit rule. With a ``graft``, a focus that is a random place gets a nodule, which is
    grafted into the scan at its own spacing.
    """

    pyramid: ImagePyramid
    view: RandomView
    graft: RandGraftd | None = None

    def __call__(self, item: Mapping[str, Any]) -> Item:
        scan = item["scan"]
        nodules = item["nodules"]
        focus = item["focus"]
        is_random = not focus.score[0]
        if self.graft and (is_random or self.R.rand() < NEIGHBOUR_SHARE):
            scan, grafts = self._grafted(self.graft, item, focus.center_lps_mm[0])
            nodules = Nodules.join([nodules, grafts])
            if is_random and len(grafts):
                focus = grafts

        diameter = focus.diameter_mm[0]
        center = focus.center_lps_mm[0] + self.R.uniform(-1, 1, 3) * min(0.2 * diameter, 0.6 + 0.1 * diameter)
        level = self.pyramid.level_for(diameter * np.exp(self.R.normal(0, 0.2)))
        if self.R.rand() < OTHER_LEVEL_SHARE:
            level = np.clip(level + self.R.choice([-1, 1]), 0, len(self.pyramid.spacings_mm) - 1)
        zoom, angle = self.view.draw(self.R)
        image = as_image(*self.pyramid.cut(scan, center, level, zoom, angle))
        return {"image": image, "nodules": nodules, "label": bool(nodules.cover(center[None])[0])}

    def _grafted(self, graft: RandGraftd, item: Mapping[str, Any], near_lps_mm: Array) -> tuple[Scan, Nodules]:
        """The piece of the scan round a point, and the grafts that it took."""
        scan = item["scan"]
        middle = indices_from_lps(scan.affine, near_lps_mm)
        reach = GRAFT_ROOM_MM / spacing_mm(scan.affine)
        low = np.maximum(middle - reach, 0).astype(int)
        high = np.ceil(middle + reach).astype(int)
        piece = np.array(scan.hu[slices_between(low, high)])
        image = as_image(torch.from_numpy(piece), scan.affine @ grid_affine(low, 1))
        grafted = graft.set_random_state(state=self.R)({**item, "image": image})
        return as_scan(grafted["image"]), grafted["nodules"][len(item["nodules"]) :]


def collate_cubes(cubes: Sequence[Item]) -> tuple[Tensor, Tensor]:
    labels = torch.tensor([cube["label"] for cube in cubes], dtype=torch.float32)
    return torch.stack([cube["image"].as_tensor() for cube in cubes]), labels
