"""Whether one series shows what another does, judged by their pixels."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..geometry import Array, indices_from_lps
from ..geometry.frames import inside_volume
from .aeration import DARK_BELOW_HU, TRACHEA_MM2, lung_in_plane, without_specks
from .dicom.decoding import read_pixels
from .dicom.slices import Frame
from .scan import Scan

# All ours.
WINDOW_HU = (-1000, 100)  # air against tissue, which contrast medium, energy and kernel hardly change
BLUR_MM = 2.0  # evens out noise and kernels
MAX_SLAB_SAMPLES = 8
SLICES_TO_REFUTE = 12
PIXEL_TO_REFUTE_MM = 2.0
SLICE_STEP_TO_CONFIRM_MM = 3.0
PIXEL_TO_CONFIRM_MM = 1.4
AGREE_WITHIN_HU = 250
DIFFER_BEYOND_HU = 300
DIFFERING_FRACTION = 0.001
STRUCTURE_FRACTION = 0.05  # of air, and of tissue: two featureless volumes agree whatever they are
LOST_LUNG_FRACTION = 0.005


@dataclass
class Likeness:
    """Counts of pixels in some slices of one series, held against another's volume."""

    compared: int = 0
    dark: int = 0
    differing: int = 0
    worst_hu: float = 0.0
    lung: int = 0
    lost_lung: int = 0

    @property
    def differs(self) -> bool:
        """The patient moved or breathed between them."""
        return self.differing > DIFFERING_FRACTION * self.compared

    @property
    def agrees(self) -> bool:
        """The anatomy lies at the same coordinates in both, as it does only within one acquisition."""
        structured = min(self.dark, self.compared - self.dark) > STRUCTURE_FRACTION * self.compared
        return structured and self.worst_hu <= AGREE_WITHIN_HU

    @property
    def covers(self) -> bool:
        """The volume shows all the lung that the slices do."""
        return self.lost_lung <= LOST_LUNG_FRACTION * self.lung


def likeness_of(frames: list[Frame], thickness_mm: float, scan: Scan, to_confirm: bool) -> Likeness:
    """``frames`` are in order of position. A few slices can refute that they show ``scan``; confirming takes all."""
    length_mm = np.linalg.norm(frames[-1].position_lps_mm - frames[0].position_lps_mm)
    count = max(round(length_mm / SLICE_STEP_TO_CONFIRM_MM) + 1 if to_confirm else 0, SLICES_TO_REFUTE)
    places = np.linspace(0, len(frames) - 1, count).round().astype(int)
    # Whether the scan ends too soon shows best on either side of its ends.
    inside = inside_volume(indices_from_lps(scan.affine, [frame.center_lps_mm for frame in frames]), scan.hu.shape)
    ends = np.flatnonzero(np.diff(inside))
    by_file: dict[Path, list[Frame]] = defaultdict(list)
    for place in np.unique(
        np.concatenate([places, *(ends + shift for shift in (-1, 0, 1, 2))]).clip(0, len(frames) - 1)
    ):
        by_file[frames[place].path].append(frames[place])
    likeness = Likeness()
    grid_mm = PIXEL_TO_CONFIRM_MM if to_confirm else PIXEL_TO_REFUTE_MM
    for path, planes in read_pixels(list(by_file)):
        for frame in by_file[path]:
            _count(likeness, frame, planes[frame.index].T, thickness_mm, scan, grid_mm)
    return likeness


def _count(likeness: Likeness, frame: Frame, plane: Array, thickness_mm: float, scan: Scan, grid_mm: float) -> None:
    """``plane`` is HU ``[column, row]``, and is sampled about every ``grid_mm``."""
    from scipy import ndimage

    pixel_mm = np.linalg.norm(frame.steps_lps_mm, axis=1)
    step = np.maximum(np.rint(grid_mm / pixel_mm), 1).astype(int)
    own = plane[:: step[0], :: step[1]].clip(*WINDOW_HU)
    pixels = np.moveaxis(np.indices(own.shape), 0, -1) * step
    slab = _slab_indices(frame.position_lps_mm + pixels @ frame.steps_lps_mm, frame.normal, thickness_mm, scan)
    inside = inside_volume(slab, scan.hu.shape)
    samples = ndimage.map_coordinates(scan.hu, np.moveaxis(slab, -1, 0), np.float32, order=1, mode="nearest")
    other = samples.mean(axis=0).clip(*WINDOW_HU)
    unseen = _is_padding(other, slab[len(slab) // 2, ..., :2], scan.hu.shape[:2])

    pixel_mm2 = float((pixel_mm * step).prod())
    lung, _ = lung_in_plane(own, pixel_mm2)
    if lung.sum() * pixel_mm2 >= TRACHEA_MM2:
        likeness.lung += int(lung.sum())
        likeness.lost_lung += int((lung & (without_specks(unseen) | ~inside.any(axis=0))).sum())

    both = inside.all(axis=0) & ~ndimage.binary_dilation(unseen | _is_padding(own, pixels, frame.shape), iterations=2)
    difference = np.abs(ndimage.gaussian_filter((own - other) * both, BLUR_MM / (pixel_mm * step)))[both]
    likeness.compared += len(difference)
    likeness.dark += int((own[both] < DARK_BELOW_HU).sum())
    likeness.differing += int((difference > DIFFER_BEYOND_HU).sum())
    likeness.worst_hu = max(likeness.worst_hu, float(difference.max(initial=0)))


def _slab_indices(points_lps_mm: Array, normal: Array, thickness_mm: float, scan: Scan) -> Array:
    """The scan's indices ``(samples, ..., 3)`` through a slice's thickness, about a voxel apart."""
    through = np.linalg.solve(scan.affine[:3, :3], normal * thickness_mm)
    count = int(np.clip(np.rint(np.linalg.norm(through)), 1, MAX_SLAB_SAMPLES))
    offsets = (np.arange(count) + 0.5) / count - 0.5
    return indices_from_lps(scan.affine, points_lps_mm) + offsets[:, None, None, None] * through


def _is_padding(hu: Array, pixels: Array, shape: tuple[int, ...]) -> Array:
    """A scanner reconstructs a circle, and fills the square's corners with air."""
    radius = np.linalg.norm((pixels + 0.5) / shape * 2 - 1, axis=-1)
    return (radius > 0.98) & (hu <= WINDOW_HU[0])
