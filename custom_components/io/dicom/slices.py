"""One image of a series, and where it lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...geometry import Array

AXIAL_COSINE = 0.8  # ours: it lets in any gantry's tilt


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """One image of a series, and where it lies."""

    path: Path
    index: int  # within its file
    number: int | None  # as a radiologist cites it: the InstanceNumber, or the frame's number from 1
    shape: tuple[int, int]  # columns and rows
    position_lps_mm: Array  # the centre of the first pixel
    steps_lps_mm: Array  # (2, 3): to the next column, and to the next row
    thickness_mm: float  # 0 where it is not stated

    def point_lps_mm(self, column: float, row: float) -> Array:
        return self.position_lps_mm + np.array([column, row]) @ self.steps_lps_mm

    @property
    def center_lps_mm(self) -> Array:
        return self.point_lps_mm((self.shape[0] - 1) / 2, (self.shape[1] - 1) / 2)

    @property
    def normal(self) -> Array:
        (a, b, c), (d, e, f) = self.steps_lps_mm.tolist()  # np.cross would take longer than the rest of a frame.
        normal = np.array([b * f - c * e, c * d - a * f, a * e - b * d])
        return normal / np.linalg.norm(normal)

    @property
    def is_axial(self) -> bool:
        return bool(abs(self.normal[2]) > AXIAL_COSINE)


def packed(frame: Frame, file: int) -> list[float]:
    """A frame as a row of numbers, which takes a fifth of its memory. ``file`` numbers its path."""
    counts = file, frame.index, np.nan if frame.number is None else frame.number, *frame.shape
    return [*counts, frame.thickness_mm, *frame.position_lps_mm, *frame.steps_lps_mm.flat]


def unpacked(row: Array, paths: Sequence[Path]) -> Frame:
    file, index, number, columns, rows, thickness = row[:6].tolist()
    cited = None if np.isnan(number) else int(number)
    shape = (int(columns), int(rows))
    return Frame(paths[int(file)], int(index), cited, shape, row[6:9], row[9:].reshape(2, 3), thickness)


def nearest_frame(frames: Sequence[Frame], point_lps_mm: Array | list[float]) -> Frame:
    """Of parallel frames, the one whose plane passes closest to the point."""
    positions = np.array([frame.position_lps_mm for frame in frames])
    return frames[int(np.abs((positions - point_lps_mm) @ frames[0].normal).argmin())]
