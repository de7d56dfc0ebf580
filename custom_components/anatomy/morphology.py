"""Operations on masks ``[x, y, z]``. Growing and shrinking by slices is ten times quicker than scipy's general way."""

import numpy as np
from scipy import ndimage

from ..geometry import Array

IN_PLANE = (0, 1)
IN_SPACE = (0, 1, 2)
HULL_SIDES = 24


def dilated(mask: Array, steps: int = 1, axes: tuple[int, ...] = IN_SPACE) -> Array:
    """Each step adds the voxels that share a face with the mask along one of ``axes``."""
    for _ in range(steps):
        grown = mask.copy()
        for axis in axes:
            source = np.moveaxis(mask, axis, 0)
            target = np.moveaxis(grown, axis, 0)
            target[1:] |= source[:-1]
            target[:-1] |= source[1:]
        mask = grown
    return mask


def eroded(mask: Array, steps: int = 1, axes: tuple[int, ...] = IN_SPACE) -> Array:
    """What lies beyond the volume counts as background."""
    inner = np.zeros_like(mask)
    box = tuple(slice(steps, -steps) if axis in axes else slice(None) for axis in IN_SPACE)
    inner[box] = ~dilated(~mask, steps, axes)[box]
    return inner


def opened(mask: Array, steps: int = 1, axes: tuple[int, ...] = IN_SPACE) -> Array:
    return dilated(eroded(mask, steps, axes), steps, axes)


def shared_between(first: Array, second: Array, room: Array, steps: int) -> tuple[Array, Array]:
    """Grow two masks through ``room`` at one pace. A voxel that both reach at once goes to neither."""
    free = room & ~first & ~second
    for _ in range(steps):
        by_first = dilated(first) & free
        by_second = dilated(second) & free
        first = first | (by_first & ~by_second)
        second = second | (by_second & ~by_first)
        free &= ~(by_first | by_second)
    return first, second


def largest_piece(mask: Array) -> Array:
    pieces, count = ndimage.label(mask)
    return pieces == np.bincount(pieces[mask]).argmax() if count else mask


def touching_the_sides(mask: Array) -> Array:
    """The parts of ``mask`` that reach the edge of their own axial slice."""
    neighbours = np.zeros((3, 3, 3), dtype=bool)
    neighbours[:, 1, 1] = True
    neighbours[1, :, 1] = True
    pieces, count = ndimage.label(mask, neighbours)
    touching = np.zeros(count + 1, dtype=bool)
    touching[pieces[[0, -1]]] = True
    touching[pieces[:, [0, -1]]] = True
    return touching[pieces] & mask


def onwards(mask: Array, axis: int, backwards: bool = False) -> Array:
    """The mask, and all that follows it along an axis."""
    if backwards:
        return np.flip(onwards(np.flip(mask, axis), axis), axis)
    return np.logical_or.accumulate(mask, axis)


def between(mask: Array, axis: int) -> Array:
    return onwards(mask, axis) & onwards(mask, axis, backwards=True)


def distance_mm(mask: Array, spacing_mm: Array | float) -> Array:
    """From each voxel to the mask; infinite if that is empty."""
    if not mask.any():
        return np.full(mask.shape, np.inf)
    return ndimage.distance_transform_edt(~mask, sampling=spacing_mm)


def within_mm(mask: Array, spacing_mm: Array, reach_mm: float) -> Array:
    """``distance_mm(...) <= reach_mm``, in a fraction of the time where the reach is a few voxels."""
    squared = np.where(mask, np.float32(0), np.float32(np.inf))
    for axis, step_mm in enumerate(spacing_mm):
        source = np.moveaxis(squared.copy(), axis, 0)
        target = np.moveaxis(squared, axis, 0)
        for shift in range(1, int(reach_mm / step_mm) + 1):
            cost = np.float32((shift * step_mm) ** 2)
            np.minimum(target[shift:], source[:-shift] + cost, out=target[shift:])
            np.minimum(target[:-shift], source[shift:] + cost, out=target[:-shift])
    return squared <= reach_mm**2


def axial_hulls(mask: Array) -> Array:
    """The convex hull in each axial slice, as a polygon with ``HULL_SIDES`` sides."""
    width, depth, _ = mask.shape
    rows = np.arange(depth)[:, None]
    filled = mask.any(axis=0)
    first = mask.argmax(axis=0)
    last = width - 1 - mask[::-1].argmax(axis=0)
    low = np.full(filled.shape, -np.inf)
    high = np.full(filled.shape, np.inf)
    for angle in (np.arange(HULL_SIDES) + 0.5) * 2 * np.pi / HULL_SIDES:
        across = np.cos(angle)
        along = np.sin(angle)
        reach = np.where(filled, across * (last if across > 0 else first) + along * rows, -np.inf).max(axis=0)
        limit = (reach + 1e-6 - along * rows) / across
        if across > 0:
            high = np.minimum(high, limit)
        else:
            low = np.maximum(low, limit)
    columns = np.arange(width)[:, None, None]
    return (columns >= low) & (columns <= high)
