"""Frames to a volume. Only their positions decide order and spacing; other tags often mislead."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...errors import ScanError, counted, quoted
from ...geometry import Array
from ..aeration import lung_heights_mm
from ..archives import stored_bytes
from ..limits import require_in_proportion, require_within_limits
from ..scan import AIR_HU, Scan, checked_scan
from .decoding import read_pixels
from .slices import Frame

# All ours.
SAME_POSITION_MM = 0.02
ROUNDING_MM = 0.1  # positions that stray no further from an even stack were only rounded
MISSING_GAP_RATIO = 1.5  # a gap this much wider than those round it has lost a slice
STRAY_FRACTION = 0.1  # frames of another orientation are reference images, up to this fraction of the series
REPEATED_FRACTION = 0.1  # of the positions may have been imaged twice, as where two ranges meet,
REPEATED_COUNT = 3  # or in a short series this many
REPEAT_WITHIN_HU = 150  # the mean difference that noise and breathing make between two images of one place
CLEAR_OF_LUNGS_MM = 5.0


def frames_by_position(frames: Sequence[Frame]) -> list[list[Frame]]:
    """The frames of the stack in order along its normal; those at one position are grouped."""
    steps = _steps(frames)
    usual = frames[int(np.abs(steps - np.median(steps, axis=0)).sum(axis=1).argmin())]
    normal = usual.normal
    stack = [
        frame for frame in frames if np.abs(frame.steps_lps_mm @ normal).max() < np.abs(frame.steps_lps_mm).max() / 2
    ]
    if len(frames) - len(stack) > max(STRAY_FRACTION * len(frames), 1):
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


def stack_grid(frames: Sequence[Frame]) -> tuple[tuple[int, int, int], Array]:
    """The shape ``[column, row, slice]`` and the affine of frames in order of position.

    A tilted gantry shears the affine. Uneven slices give an even grid, at the spacing of their finest stretch.
    """
    first = frames[0]
    depth = _depths_mm(frames)
    gaps = np.diff(depth)
    count = round(depth[-1] / (gaps.mean() if _is_even(depth) else _expected_gaps_mm(gaps)[0])) + 1
    step = (frames[-1].position_lps_mm - first.position_lps_mm) / (count - 1)
    affine = np.eye(4)
    affine[:3] = np.column_stack([*first.steps_lps_mm, step, first.position_lps_mm])
    return (*first.shape, count), affine


def _depths_mm(frames: Sequence[Frame]) -> Array:
    positions = np.array([frame.position_lps_mm for frame in frames])
    return (positions - positions[0]) @ frames[0].normal


def _is_even(depth: Array) -> bool:
    astray = np.abs(depth - np.linspace(0, depth[-1], len(depth))).max()
    return bool(astray <= min(ROUNDING_MM, depth[-1] / len(depth) / 4))


def read_stack(groups: Sequence[Sequence[Frame]]) -> Scan:
    """Geometry and limits are checked from the headers, before any pixel is read."""
    if len(groups) < 2:
        raise ScanError("its images all lie at one position, which is not a volume")
    firsts = [group[0] for group in groups]
    positions = np.array([frame.position_lps_mm for frame in firsts])
    depth = _depths_mm(firsts)
    travel = positions[-1] - positions[0]
    astray = np.linalg.norm(positions - positions[0] - np.outer(depth / depth[-1], travel), axis=1)
    if astray.max() > 5 * ROUNDING_MM:
        raise ScanError(f"{quoted(firsts[astray.argmax()].path)} is shifted sideways from the other slices")
    even = _is_even(depth)
    gaps = np.diff(depth)
    expected = gaps if even else _expected_gaps_mm(gaps)[1]
    shape, affine = stack_grid(firsts)
    require_within_limits(shape, affine)
    stored = sum(map(stored_bytes, {frame.path for group in groups for frame in group}))
    require_in_proportion(shape, affine, np.int16().itemsize, stored)

    slices, frames, repeated = _read_slices(groups)
    scan = checked_scan((slices if even else _evenly_spaced(slices, depth, shape[2])).T, affine, frames)
    notes = []
    if repeated:
        subject = counted(repeated, "position has", "positions have")
        notes.append(f"{subject} two different images; the one that better matches its neighbours was used")
    holes = np.flatnonzero(gaps > MISSING_GAP_RATIO * expected)
    if len(holes):
        _require_clear_of_lungs(scan, [(frames[at], frames[at + 1], expected[at]) for at in holes])
        missing = np.rint(gaps[holes] / expected[holes] - 1).sum()
        notes.append(f"{counted(missing, 'missing slice was', 'missing slices were')} interpolated, outside the lungs")
    return replace(scan, notes=notes)


def _read_slices(groups: Sequence[Sequence[Frame]]) -> tuple[Array, list[Frame], int]:
    """HU ``[slice, row, column]``, the frame used for each, and how many positions had different images.

    Each file goes straight to its place, so memory holds the volume once.
    """
    slices = np.empty((len(groups), *groups[0][0].shape[::-1]), dtype=np.int16)
    places: dict[Path, list[tuple[int, Frame]]] = defaultdict(list)
    for place, group in enumerate(groups):
        for frame in group:
            places[frame.path].append((place, frame))
    used: dict[int, Frame] = {}
    rivals: dict[int, list[tuple[Frame, Array]]] = defaultdict(list)
    allowed = min(max(REPEATED_FRACTION * len(groups), REPEATED_COUNT), (len(groups) - 1) // 2)
    for path, planes in read_pixels(list(places)):
        for place, frame in places[path]:
            plane = planes[frame.index]
            if used.setdefault(place, frame) is frame:
                slices[place] = plane
            elif not np.array_equal(slices[place], plane):
                rivals[place].append((frame, plane))
                if len(rivals) > allowed or _difference_hu(slices[place], plane) > REPEAT_WITHIN_HU:
                    raise ScanError(
                        f"{quoted(used[place].path)} and {quoted(path)} show different pixels at one position; "
                        "the series holds more than one acquisition"
                    )
    for place, others in sorted(rivals.items()):
        neighbours = slices[[near for near in (place - 1, place + 1) if 0 <= near < len(slices)]]
        candidates = [(used[place], slices[place]), *others]
        best = np.argmin([_difference_hu(neighbours, plane) for _, plane in candidates])
        used[place], slices[place] = candidates[best]
    return slices, [used[place] for place in range(len(groups))], len(rivals)


def _difference_hu(first: Array, second: Array) -> float:
    return float(np.abs(first.clip(min=AIR_HU).astype(np.float32) - second.clip(min=AIR_HU)).mean())


def _expected_gaps_mm(gaps: Array) -> tuple[float, Array]:
    """The spacing of the finest stretch, and what each gap should be. A change of spacing lasts; a loss does not."""
    usual = np.median(sliding_window_view(np.pad(gaps, 3, mode="reflect"), 7), axis=1)
    usual = np.minimum(usual, gaps.min()) if len(gaps) < 7 else usual
    # Wide gaps between two finer stretches are lost slices too, however many of them there are.
    either_side = np.maximum(np.minimum.accumulate(usual), np.minimum.accumulate(usual[::-1])[::-1])
    return float(usual.min()), either_side


def _require_clear_of_lungs(scan: Scan, holes: Sequence[tuple[Frame, Frame, float]]) -> None:
    """A hole is the frames on either side of it, and how far apart they should be."""
    lungs = lung_heights_mm(scan, unseen_mm=max(_distance_mm(before, after) for before, after, _ in holes))
    for before, after, expected in holes:
        low, high = sorted(frame.center_lps_mm[2] for frame in (before, after))
        clear = lungs and (high <= lungs[0] - CLEAR_OF_LUNGS_MM or low >= lungs[1] + CLEAR_OF_LUNGS_MM)
        if not clear or not before.is_axial:
            raise ScanError(
                f"slices are missing: {quoted(before.path)} and {quoted(after.path)} lie "
                f"{_distance_mm(before, after):.2f} mm apart, where others lie {expected:.2f} mm apart, "
                "and lung may lie between them"
            )


def _distance_mm(before: Frame, after: Frame) -> float:
    return float((after.position_lps_mm - before.position_lps_mm) @ before.normal)


def _evenly_spaced(slices: Array, depth: Array, count: int) -> Array:
    even = np.empty((count, *slices.shape[1:]), dtype=np.int16)
    wanted = np.linspace(0, depth[-1], count)
    for place, index in enumerate(np.interp(wanted, depth, np.arange(len(depth)))):
        nearest = round(index)
        if abs(depth[nearest] - wanted[place]) <= SAME_POSITION_MM:
            even[place] = slices[nearest]
            continue
        below = min(int(index), len(slices) - 2)
        weight = index - below
        even[place] = np.rint((1 - weight) * slices[below] + weight * slices[below + 1])
    return even
