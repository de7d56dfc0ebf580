"""Frames to a volume. Only their positions decide order and spacing; other tags often mislead."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...errors import ScanError, quoted
from ...geometry import Array
from ..scan import require_within_limits
from .headers import Frame
from .pixels import read_pixels

# All ours.
SAME_POSITION_MM = 0.02
ROUNDING_MM = 0.1  # positions that stray no further from an even stack were only rounded
MISSING_GAP_RATIO = 1.5  # a gap this much wider than those round it has lost a slice
STRAY_SHARE = 0.1  # frames of another orientation are reference images, up to this share of the series


def frames_by_position(frames: Sequence[Frame]) -> list[list[Frame]]:
    """The frames of the stack in order along its normal; those at one position are grouped."""
    usual = frames[int(np.abs((steps := _steps(frames)) - np.median(steps, axis=0)).sum(axis=1).argmin())]
    normal = usual.normal
    stack = [
        frame for frame in frames if np.abs(frame.steps_lps_mm @ normal).max() < np.abs(frame.steps_lps_mm).max() / 2
    ]
    if len(frames) - len(stack) > max(STRAY_SHARE * len(frames), 1):
        raise ScanError("the series holds stacks of more than one orientation")
    for frame in stack:
        if frame.shape != usual.shape or np.abs(frame.steps_lps_mm - usual.steps_lps_mm).max() > 5e-4:
            raise ScanError(
                f"{quoted(frame.path)} and {quoted(usual.path)} differ in size, pixel spacing or orientation"
            )
    groups: list[list[Frame]] = []
    for frame in sorted(stack, key=lambda frame: float(frame.position_lps_mm @ normal)):
        if not groups or (frame.position_lps_mm - groups[-1][0].position_lps_mm) @ normal > SAME_POSITION_MM:
            groups.append([])
        groups[-1].append(frame)
    return groups


def _steps(frames: Sequence[Frame]) -> Array:
    return np.array([frame.steps_lps_mm.ravel() for frame in frames])


def read_stack(groups: Sequence[Sequence[Frame]]) -> tuple[Array, Array]:
    """HU ``[column, row, slice]`` and the affine to LPS mm. A tilted gantry shears the affine.

    Geometry and limits are checked from the headers, before any pixel is read.
    """
    if len(groups) < 2:
        raise ScanError("its images all lie at one position, which is not a volume")
    first, positions = groups[0][0], np.array([group[0].position_lps_mm for group in groups])
    depth, travel = (positions - positions[0]) @ first.normal, positions[-1] - positions[0]
    astray = np.linalg.norm(positions - positions[0] - np.outer(depth / depth[-1], travel), axis=1)
    if astray.max() > 5 * ROUNDING_MM:
        raise ScanError(f"{quoted(groups[astray.argmax()][0].path)} is shifted sideways from the other slices")
    even = np.abs(depth - np.linspace(0, depth[-1], len(depth))).max() <= min(ROUNDING_MM, depth[-1] / len(depth) / 4)
    count = len(groups) if even else round(depth[-1] / _finest_gap_mm(groups, np.diff(depth))) + 1
    affine = np.eye(4)
    affine[:3] = np.column_stack([*first.steps_lps_mm, travel / (count - 1), positions[0]])
    require_within_limits((*first.shape, count), affine)

    slices = _read_slices(groups)
    return (slices if even else _evenly_spaced(slices, depth, count)).T, affine


def _read_slices(groups: Sequence[Sequence[Frame]]) -> Array:
    """HU ``[slice, row, column]``. Each file goes straight to its place, so memory holds the volume once."""
    slices = np.empty((len(groups), *groups[0][0].shape[::-1]), dtype=np.int16)
    places: dict[Path, list[tuple[int, Frame]]] = defaultdict(list)
    for place, group in enumerate(groups):
        for frame in group:
            places[frame.path].append((place, frame))
    filled: dict[int, Frame] = {}
    for path, planes in read_pixels(list(places)):
        for place, frame in places[path]:
            if (first := filled.setdefault(place, frame)) is frame:
                slices[place] = planes[frame.index]
            elif not np.array_equal(slices[place], planes[frame.index]):
                raise ScanError(
                    f"{quoted(first.path)} and {quoted(path)} show different pixels at one position; "
                    "the series holds more than one acquisition"
                )
    return slices


def _finest_gap_mm(groups: Sequence[Sequence[Frame]], gaps: Array) -> float:
    """The spacing of the finest stretch. A change of spacing lasts; a few wide gaps are a loss."""
    usual = np.median(sliding_window_view(np.pad(gaps, 3, mode="reflect"), 7), axis=1)
    usual = np.minimum(usual, gaps.min()) if len(gaps) < 7 else usual
    # Wide gaps between two finer stretches are lost slices too, however many of them there are.
    either_side = np.maximum(np.minimum.accumulate(usual), np.minimum.accumulate(usual[::-1])[::-1])
    at = int((gaps / either_side).argmax())
    if gaps[at] > MISSING_GAP_RATIO * either_side[at]:
        raise ScanError(
            f"slices are missing: {quoted(groups[at][0].path)} and {quoted(groups[at + 1][0].path)} lie "
            f"{gaps[at]:.2f} mm apart, where others lie {either_side[at]:.2f} mm apart"
        )
    return float(usual.min())


def _evenly_spaced(slices: Array, depth: Array, count: int) -> Array:
    even = np.empty((count, *slices.shape[1:]), dtype=np.int16)
    for place, index in enumerate(np.interp(np.linspace(0, depth[-1], count), depth, np.arange(len(depth)))):
        below = min(int(index), len(slices) - 2)
        share = index - below
        even[place] = np.rint((1 - share) * slices[below] + share * slices[below + 1])
    return even
