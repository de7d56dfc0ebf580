"""From patches to the network's input and the loss's truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ..detection.losses import PatchTruth
from ..geometry import Array, Nodules, lps_from_indices
from ..tables.datalists import Item
from ..transforms.images import Window, affine_of
from .patch_dataset import Draw

MIN_NEGATIVE_MM = 8.0  # ours: a ball this wide holds an anchor's centre wherever it lies on a grid of 4 mm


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
    """A weakly or partly labelled patch also has ``unknown_z_mm``: ranges of height that give no negatives.

    Within those, its ``negatives`` are the places that a reader has rejected.
    """
    nodules = patch["nodules"]
    ranges = patch.get("unknown_z_mm")
    negatives = patch.get("negatives", Nodules.of())
    return PatchTruth(
        shape=tuple(patch["image"].shape[1:]),
        nodules=nodules.cubes(affine),
        ignore=patch["ignore"].cubes(affine),
        weights=nodules.score,
        learn_boxes=patch.get("learn_boxes", True),
        unknown=None if ranges is None else partial(_is_unknown, affine, ranges, negatives),
    )


def _is_unknown(affine: Array, ranges_mm: Array, negatives: Nodules, indices: Array) -> Array:
    points = lps_from_indices(affine, indices)
    known = replace(negatives, diameter_mm=negatives.diameter_mm.clip(min=MIN_NEGATIVE_MM))
    return within_heights(points, ranges_mm) & ~known.cover(points)


def within_heights(points_lps_mm: Array, ranges_mm: Array) -> Array:
    z = points_lps_mm[:, 2:]
    return np.any((z >= ranges_mm[:, 0]) & (z <= ranges_mm[:, 1]), axis=1)


@dataclass(frozen=True)
class PreparePatches:
    """The trainer's ``prepare_batch``. Windows on the device, with the window that the detector uses."""

    window: Window

    def __call__(self, batch: PatchBatch, device: torch.device, non_blocking: bool = False) -> tuple[Any, ...]:
        image = self.window(batch.hu.to(device, non_blocking=non_blocking))
        return image, batch.truths, (batch.placement.to(device, non_blocking=non_blocking),), {}
