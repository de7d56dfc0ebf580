"""From patches to the network's input and the loss's truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from ..detection import Anchors
from ..detection.losses import PatchTruth
from ..detection.tiling import BLOCK
from ..errors import InputError
from ..geometry import Array, lps_from_indices
from ..ranks import rank_count
from ..tables.datalists import Item
from ..transforms.images import Window, affine_of
from ..transforms.patches import Draw
from .mosaics import assemble, layout_for, random_roll, take_apart


@dataclass(frozen=True, eq=False)
class PatchBatch:
    hu: Tensor  # (B, 1, X, Y, Z)
    placement: Tensor  # (B, 3, 4)
    truths: list[PatchTruth]
    draws: list[Draw]

    def pin_memory(self) -> Self:
        """The loader's call, after which the copy to a GPU need not wait."""
        return replace(self, hu=self.hu.pin_memory(), placement=self.placement.pin_memory())


def collate_patches(patches: Sequence[Item]) -> PatchBatch:
    """Labels leave patient coordinates only here, through each patch's final affine."""
    placed = [(patch, affine_of(patch["image"])) for patch in patches]
    return PatchBatch(
        hu=torch.stack([patch["image"].as_tensor() for patch in patches]),
        placement=torch.from_numpy(np.stack([patch["lungs"].placement(affine) for patch, affine in placed])),
        truths=[_truth(patch, affine) for patch, affine in placed],
        draws=[patch["draw"] for patch in patches],
    )


def _truth(patch: Item, affine: Array) -> PatchTruth:
    """A weakly or partly labelled patch also has ``unknown_z_mm``: ranges of height that give no negatives."""
    nodules, ranges = patch["nodules"], patch.get("unknown_z_mm")
    return PatchTruth(
        shape=tuple(patch["image"].shape[1:]),
        nodules=nodules.cubes(affine),
        ignore=patch["ignore"].cubes(affine),
        weights=nodules.score,
        learn_boxes=patch.get("learn_boxes", True),
        unknown=None if ranges is None else partial(_within_heights, affine, ranges),
    )


def _within_heights(affine: Array, ranges_mm: Array, indices: Array) -> Array:
    z = lps_from_indices(affine, indices)[:, 2:]
    return np.any((z >= ranges_mm[:, 0]) & (z <= ranges_mm[:, 1]), axis=1)


@dataclass(frozen=True)
class PreparePatches:
    """The trainer's ``prepare_batch``. Windows on the device, with the window that the detector uses."""

    window: Window

    def __call__(self, batch: PatchBatch, device: torch.device, non_blocking: bool = False) -> tuple[Any, ...]:
        image = self.window(batch.hu.to(device, non_blocking=non_blocking))
        return image, batch.truths, (batch.placement.to(device, non_blocking=non_blocking),), {}


@dataclass(frozen=True)
class PatchInferer:
    """The forward pass in training. With ``mixed_precision`` it uses bfloat16 where hardware has it.

    With ``fixed_statistics`` batch norm keeps those that it has, which a few scans would only spoil.
    With the network's ``mosaic_anchors`` the patches go through it as mosaics, which have no place in the lungs.
    """

    mixed_precision: bool = True
    fixed_statistics: bool = False
    mosaic_anchors: Anchors | None = None

    def __call__(self, image: Tensor, network: nn.Module, *others: Tensor) -> Tensor:
        if self.mosaic_anchors is None:
            return self._forward(image, network, *others)
        layout = layout_for(len(image))
        roll = random_roll(image.shape[2:], self.mosaic_anchors)
        output = self._forward(assemble(image, layout, roll), network)
        return take_apart(output, layout, roll, image.shape[2:], self.mosaic_anchors)

    def _forward(self, image: Tensor, network: nn.Module, *others: Tensor) -> Tensor:
        if rank_count() > 1 and not isinstance(network, nn.parallel.DistributedDataParallel):
            raise InputError("Under torchrun, add multi_gpu_train.json to --config_file, or each process trains alone")
        if self.fixed_statistics:
            for layer in network.modules():
                if isinstance(layer, nn.BatchNorm3d):
                    layer.eval()
        if image.is_cuda:
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            # On maps under 3 voxels a side, the CPU's bfloat16 convolutions give garbage weight gradients.
            native = torch.cpu._is_avx512_bf16_supported() and min(image.shape[2:]) >= 3 * BLOCK
        with torch.autocast(image.device.type, torch.bfloat16, enabled=self.mixed_precision and native):
            return network(image, *others)
