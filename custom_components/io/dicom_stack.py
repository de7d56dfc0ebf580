"""Planes to a volume. Only their positions decide order and spacing; other tags often mislead."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..errors import ScanError
from ..geometry import Array
from .dicom_planes import Plane

# All ours.
SAME_POSITION_MM = 0.02
ROUNDING_MM = 0.1  # positions that stray no further from an even stack were only rounded
MISSING_GAP_RATIO = 1.5  # a gap this much wider than those round it has lost a slice


def stack_planes(planes: Sequence[Plane]) -> tuple[Array, Array]:
    """HU ``[column, row, slice]`` and the affine to LPS mm. A tilted gantry shears the affine."""
    first = planes[0]
    for plane in planes:
        if plane.hu.shape != first.hu.shape or np.abs(plane.steps_lps_mm - first.steps_lps_mm).max() > 5e-4:
            raise ScanError(f"{plane.name} and {first.name} differ in size, pixel spacing or orientation")
    normal = np.cross(*first.steps_lps_mm)
    normal /= np.linalg.norm(normal)
    planes = _in_order_without_copies(planes, normal)
    if len(planes) < 2:
        raise ScanError("a single slice is not a volume")

    positions = np.array([plane.position_lps_mm for plane in planes])
    depth = (positions - positions[0]) @ normal
    travel = positions[-1] - positions[0]
    astray = np.linalg.norm(positions - positions[0] - np.outer(depth / depth[-1], travel), axis=1)
    if astray.max() > 5 * ROUNDING_MM:
        raise ScanError(f"{planes[astray.argmax()].name} is shifted sideways from the other slices")

    slices = [plane.hu for plane in planes]
    if np.abs(depth - np.linspace(0, depth[-1], len(depth))).max() > ROUNDING_MM:
        slices = _evenly_spaced(slices, depth, _finest_gap_mm(planes, np.diff(depth)))
    affine = np.eye(4)
    affine[:3] = np.column_stack([*first.steps_lps_mm, travel / (len(slices) - 1), positions[0]])
    return np.stack(slices).T, affine


def _in_order_without_copies(planes: Sequence[Plane], normal: Array) -> list[Plane]:
    kept: list[Plane] = []
    for plane in sorted(planes, key=lambda plane: float(plane.position_lps_mm @ normal)):
        if not kept or (plane.position_lps_mm - kept[-1].position_lps_mm) @ normal > SAME_POSITION_MM:
            kept.append(plane)
        elif not np.array_equal(plane.hu, kept[-1].hu):
            raise ScanError(
                f"{kept[-1].name} and {plane.name} show different pixels at one position; "
                "the series holds more than one acquisition"
            )
    return kept


def _finest_gap_mm(planes: Sequence[Plane], gaps: Array) -> float:
    """The spacing of the finest stretch. A change of spacing lasts; a lone wide gap is a loss."""
    usual = np.quantile(sliding_window_view(np.pad(gaps, 3, mode="reflect"), 7), 0.5, axis=1)
    usual = np.minimum(usual, gaps.min()) if len(gaps) < 7 else usual
    at = int((gaps / usual).argmax())
    if gaps[at] > MISSING_GAP_RATIO * usual[at]:
        raise ScanError(
            f"slices are missing: {planes[at].name} and {planes[at + 1].name} lie {gaps[at]:.2f} mm apart, "
            f"where others lie {usual[at]:.2f} mm apart"
        )
    return float(usual.min())


def _evenly_spaced(slices: Sequence[Array], depth: Array, gap_mm: float) -> list[Array]:
    wanted = np.linspace(0, depth[-1], round(depth[-1] / gap_mm) + 1)
    even = []
    for index in np.interp(wanted, depth, np.arange(len(depth))):
        below = min(int(index), len(slices) - 2)
        share = index - below
        even.append(np.rint((1 - share) * slices[below] + share * slices[below + 1]).astype(np.int16))
    return even
