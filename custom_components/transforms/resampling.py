"""The one resampler, shared by training and detection so that both see the same image."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn import functional

from ..geometry import Array, grid_affine, indices_from_lps, spacing_mm

SLICES_AT_ONCE = 16  # bounds the float32 copy of the source
BAND = 16  # A long axis is resampled this many outputs at a time, which skips most of its matrix's zeros.
WIDE_BAND = 64  # The same for a short axis, and for the third, where the slices at a band's ends are read twice.

Bands = list[tuple[slice, torch.Tensor]]  # for each run of outputs, the inputs that it reads and their weights


def cut_grid(
    values: Array,
    affine: Array,
    center_lps_mm: ArrayLike,
    shape: Sequence[int],
    step_mm: ArrayLike,
    angle: float = 0.0,
    device: torch.device | str = "cpu",
) -> tuple[torch.Tensor, Array]:
    """Sample a grid of ``shape`` along the source's axes, turned by ``angle`` radians about the third.

    Returns float32 values on ``device``, and the grid's affine. Only the source voxels that the grid covers
    are read, so ``values`` may be a memory map. Beyond the source its outermost voxels repeat.
    """
    if angle:
        return _cut_turned(values, affine, center_lps_mm, shape, step_mm, angle, device)
    step = np.asarray(step_mm) / spacing_mm(affine)
    first = indices_from_lps(affine, center_lps_mm) - step * (np.array(shape) - 1) / 2
    along_x, xs = _weights(first[0], step[0], shape[0], values.shape[0], device, _band_width(shape[0]))
    along_y, ys = _weights(first[1], step[1], shape[1], values.shape[1], device, _band_width(shape[1]))
    along_z, zs = _weights(first[2], step[2], shape[2], values.shape[2], device, WIDE_BAND)
    block = values[xs, ys, zs].T  # [z, y, x]
    grid = torch.empty(shape[0] * shape[1], shape[2], device=device)
    for part, (read, matrix) in zip(grid.split(WIDE_BAND, dim=1), along_z, strict=True):
        slices = block[read]
        planes = torch.empty(len(slices), shape[0], shape[1], device=device)
        for start in range(0, len(slices), SLICES_AT_ONCE):
            chosen = slice(start, start + SLICES_AT_ONCE)
            slab = torch.from_numpy(np.array(slices[chosen], order="C")).to(device).float()
            rows = _resampled(slab, along_x)
            planes[chosen] = _resampled(rows.mT, along_y)
        part[:] = planes.flatten(1).T @ matrix
    return grid.reshape(*shape), affine @ grid_affine(first, step)


def _band_width(count: int) -> int:
    return BAND if count > WIDE_BAND else count


def _weights(
    first: float, step: float, count: int, length: int, device: torch.device | str, width: int
) -> tuple[Bands, slice]:
    """Linear interpolation along one axis as matrices, widened when shrinking so that noise cannot alias."""
    wanted = np.clip(first + step * np.arange(count), 0, length - 1)
    reach = max(step, 1.0)

    def reached(places: Array) -> slice:
        start = max(math.ceil(places[0] - reach), 0)
        stop = min(math.floor(places[-1] + reach) + 1, length)
        return slice(start, stop)

    used = reached(wanted)
    bands = []
    for start in range(0, count, width):
        places = wanted[start : start + width]
        own = reached(places)
        apart = np.abs(places[:, None] - np.arange(own.start, own.stop))
        weights = np.maximum(1 - apart / reach, 0)
        matrix = torch.from_numpy((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))
        within_used = slice(own.start - used.start, own.stop - used.start)
        bands.append((within_used, matrix.to(device).T))
    return bands, used


def _resampled(values: torch.Tensor, bands: Bands) -> torch.Tensor:
    """Along the last axis."""
    if len(bands) == 1:
        return values @ bands[0][1]
    result = values.new_empty(*values.shape[:-1], sum(matrix.shape[1] for _, matrix in bands))
    for number, (read, matrix) in enumerate(bands):
        result[..., number * BAND : (number + 1) * BAND] = values[..., read] @ matrix
    return result


def _cut_turned(
    values: Array,
    affine: Array,
    center_lps_mm: ArrayLike,
    shape: Sequence[int],
    step_mm: ArrayLike,
    angle: float,
    device: torch.device | str,
) -> tuple[torch.Tensor, Array]:
    """Cuts a straight grid that is wide enough to hold the turned one, and turns that slice by slice."""
    cos = math.cos(angle)
    sin = math.sin(angle)
    side = math.ceil(max(shape[:2]) * (abs(cos) + abs(sin))) + 2
    wide, wide_affine = cut_grid(values, affine, center_lps_mm, (side, side, shape[2]), step_mm, device=device)

    turn = np.eye(4)
    turn[:2, :2] = [[cos, -sin], [sin, cos]]
    centred = turn @ grid_affine(-(np.array(shape) - 1) / 2, 1)
    offsets = np.moveaxis(np.indices(shape[:2]), 0, -1) @ centred[:2, :2].T + centred[:2, 3]
    # grid_sample wants the last axis first. Its 2D form, with slices as channels, is the fast one.
    grid = torch.from_numpy(offsets[None, ..., ::-1] * 2 / (side - 1)).float().to(device)
    turned = functional.grid_sample(wide.permute(2, 0, 1)[None], grid, "bicubic", "border", align_corners=True)
    to_wide = grid_affine((np.array(wide.shape) - 1) / 2, 1) @ centred
    return turned[0].permute(1, 2, 0).contiguous(), wide_affine @ to_wide
