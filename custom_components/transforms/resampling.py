"""The one resampler, shared by training and detection so that both see the same image."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn import functional

from ..geometry import Array, grid_affine, indices_from_lps, spacing_mm

SLICES_AT_ONCE = 32  # bounds the float32 copy of the source


def cut_grid(
    values: Array,
    affine: Array,
    center_lps_mm: ArrayLike,
    shape: Sequence[int],
    step_mm: ArrayLike,
    angle: float = 0.0,
) -> tuple[torch.Tensor, Array]:
    """Sample a grid of ``shape`` along the source's axes, turned by ``angle`` radians about the third.

    Returns float32 values and the grid's affine. Only the source voxels that the grid covers are
    read, so ``values`` may be a memory map. Beyond the source its outermost voxels repeat.
    """
    if angle:
        return _cut_turned(values, affine, center_lps_mm, shape, step_mm, angle)
    step = np.asarray(step_mm) / spacing_mm(affine)
    first = indices_from_lps(affine, center_lps_mm) - step * (np.array(shape) - 1) / 2
    (along_x, xs), (along_y, ys), (along_z, zs) = map(_weights, first, step, shape, values.shape)
    block = values[xs, ys, zs].T
    planes = torch.empty(len(block), shape[0], shape[1])
    for start in range(0, len(block), SLICES_AT_ONCE):
        chosen = slice(start, start + SLICES_AT_ONCE)
        slab = torch.from_numpy(np.array(block[chosen], dtype=np.float32, order="C"))
        planes[chosen] = (slab @ along_x.T).mT @ along_y.T
    return (planes.flatten(1).T @ along_z.T).reshape(*shape), affine @ grid_affine(first, step)


def _weights(first: float, step: float, count: int, length: int) -> tuple[torch.Tensor, slice]:
    """Linear interpolation along one axis as a matrix, widened when shrinking so that noise cannot alias."""
    wanted = np.clip(first + step * np.arange(count), 0, length - 1)
    reach = max(step, 1.0)
    used = slice(max(math.ceil(wanted[0] - reach), 0), min(math.floor(wanted[-1] + reach) + 1, length))
    weights = np.maximum(1 - np.abs(wanted[:, None] - np.arange(used.start, used.stop)) / reach, 0)
    return torch.from_numpy((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)), used


def _cut_turned(
    values: Array,
    affine: Array,
    center_lps_mm: ArrayLike,
    shape: Sequence[int],
    step_mm: ArrayLike,
    angle: float,
) -> tuple[torch.Tensor, Array]:
    cos, sin = math.cos(angle), math.sin(angle)
    side = math.ceil(max(shape[:2]) * (abs(cos) + abs(sin))) + 2
    wide, wide_affine = cut_grid(values, affine, center_lps_mm, (side, side, shape[2]), step_mm)

    turn = np.eye(4)
    turn[:2, :2] = [[cos, -sin], [sin, cos]]
    centred = turn @ grid_affine(-(np.array(shape) - 1) / 2, 1)
    offsets = np.moveaxis(np.indices(shape[:2]), 0, -1) @ centred[:2, :2].T + centred[:2, 3]
    # grid_sample wants the last axis first. Its 2D form, with slices as channels, is the fast one.
    grid = torch.from_numpy(offsets[None, ..., ::-1] * 2 / (side - 1)).float()
    turned = functional.grid_sample(wide.permute(2, 0, 1)[None], grid, "bicubic", "border", align_corners=True)
    to_wide = grid_affine((np.array(wide.shape) - 1) / 2, 1) @ centred
    return turned[0].permute(1, 2, 0).contiguous(), wide_affine @ to_wide
