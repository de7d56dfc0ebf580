"""MONAI's edge: images as MetaTensors that carry an LPS affine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from monai.data import MetaTensor
from monai.utils import MetaKeys, SpaceKeys

from ..geometry import Array
from ..geometry.frames import LPS_FROM_RAS
from ..io import Scan, ScanSource, read_scan
from ..io.scan import turned_to_lps
from ..tables.datalists import Item


def as_image(values: torch.Tensor, affine: Array) -> MetaTensor:
    """Add the channel axis. MONAI's own flips and turns then keep the affine true."""
    return MetaTensor(values[None], affine=torch.from_numpy(affine), meta={MetaKeys.SPACE: SpaceKeys.LPS})


def affine_of(image: MetaTensor) -> Array:
    """The affine to LPS mm, also for an image that one of MONAI's readers gave in RAS."""
    affine = image.affine.cpu().numpy()
    return affine if image.meta.get(MetaKeys.SPACE) == SpaceKeys.LPS else LPS_FROM_RAS @ affine


def as_scan(image: MetaTensor) -> Scan:
    return Scan(*turned_to_lps(image.as_tensor()[0].cpu().numpy(), affine_of(image)))


class LoadScand:
    """Replaces ``image``, a path or a found scan, with its Hounsfield units at its own spacing."""

    def __call__(self, item: Mapping[str, Any]) -> Item:
        source = item["image"]
        scan = source.read() if isinstance(source, ScanSource) else read_scan(source, item.get("seriesuid"))
        image = as_image(torch.from_numpy(scan.hu), scan.affine)
        return {**item, "image": image, "frames": scan.frames, "notes": scan.notes}


@dataclass(frozen=True)
class Window:
    """Maps Hounsfield units to the network's input: ``lower_hu`` to -1 and ``upper_hu`` to 1, clipped."""

    lower_hu: float
    upper_hu: float

    def __call__(self, hu: torch.Tensor, in_place: bool = False) -> torch.Tensor:
        middle = (self.upper_hu + self.lower_hu) / 2
        half_width = (self.upper_hu - self.lower_hu) / 2
        centred = hu.sub_(middle) if in_place else hu - middle
        return centred.div_(half_width).clamp_(-1, 1)
