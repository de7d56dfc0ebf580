"""DICOM RT structure sets."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...geometry import Array
from ...tables.exams import ScanIndex
from ...tables.numbering import slice_step_mm
from ..marks import Mark, Reading
from ..names import nodule_names
from ..options import LabelOptions
from ..segments import Segment, marks_of, require_nodule_sized
from .dicom_segments import referenced_scan

PIXEL_MM = 0.4  # ours: of the grid on which contours are filled
MAX_CONTOUR_MM = 300.0  # ours
UNKNOWN_STEP_MM = 2.5  # ours: for single contours, where the scan is not found by its UID
SAME_SLICE_MM = 0.2  # ours
MAX_SKIPPED_MM = 5.0  # ours: a wider gap between contours lies between nodules
NOT_LESIONS = """EXTERNAL PTV CTV ORGAN AVOIDANCE BOLUS SUPPORT FIXATION ISOCENTER CONTROL DOSE_REGION TREATED_VOLUME
    IRRAD_VOLUME REGISTRATION CONTRAST_AGENT CAVITY"""
KINDS = {"GTV": "nodule", **dict.fromkeys(NOT_LESIONS.split(), "other")}  # by RT ROI Interpreted Type


def read_structure_set(dataset: Any, path: Path, options: LabelOptions, index: ScanIndex) -> Reading:
    rois = {int(roi.ROINumber): roi for roi in dataset.StructureSetROISequence}
    contours = {int(roi.ReferencedROINumber): roi.get("ContourSequence") for roi in dataset.ROIContourSequence}
    names = {number: str(roi.get("ROIName", "")) for number, roi in rois.items() if contours.get(number)}
    types = {
        int(one.ReferencedROINumber): one.get("RTROIInterpretedType")
        for one in dataset.get("RTROIObservationsSequence", [])
    }
    kinds = {name: KINDS.get(str(types.get(number)), "unknown") for number, name in names.items()}
    kept = nodule_names(kinds, options.select, path.name)
    numbers = [number for number, name in names.items() if name in kept]

    frames = dataset.get("ReferencedFrameOfReferenceSequence", [])
    studies = [study for frame in frames for study in frame.get("RTReferencedStudySequence", [])]
    series = [one for study in studies for one in study.get("RTReferencedSeriesSequence", [])]
    frame_uid = next((roi.get("ReferencedFrameOfReferenceUID", "") for roi in rois.values()), "")
    key = referenced_scan(dataset, series, frame_uid)

    reader = dataset.get("SOPInstanceUID") or str(path)
    outlines = defaultdict(list)
    marks = []
    for number in numbers:
        for contour in contours[number]:
            points = np.array(contour.ContourData, dtype=float).reshape(-1, 3)
            if contour.ContourGeometricType == "POINT":
                marks.append(Mark(points[0], reader=reader))
            elif len(points) > 2:
                outlines[number].append(points)
    if outlines:
        scan = index.find(key)
        structures = [(names[number], own) for number, own in outlines.items()]
        marks += marks_of(*_filled(structures, slice_step_mm(scan) if scan else UNKNOWN_STEP_MM), reader)
    automatic = any(rois[number].get("ROIGenerationAlgorithm") == "AUTOMATIC" for number in numbers)
    return Reading(
        marks,
        key,
        by_model=automatic and dataset.get("ApprovalStatus") != "APPROVED",
        names=tuple(names.values()),
        is_of_nodules=bool(numbers),
    )


def _filled(structures: Sequence[tuple[str, list[Array]]], scan_step_mm: float | None) -> tuple[list[Segment], float]:
    """A contour within another on its slice is a hole."""
    from matplotlib.path import Path as Polygon

    every = [contour for _, contours in structures for contour in contours]
    axes = _plane_axes(max(every, key=lambda contour: np.ptp(contour, axis=0).sum()))
    centers = np.array([contour.mean(axis=0) for contour in every]) @ axes.T
    lowest = centers[:, 2].min()
    spacing = _spacing_mm(centers, scan_step_mm)
    voxel_mm3 = PIXEL_MM**2 * spacing
    segments = []
    for name, contours in structures:
        voxels = []
        count = 0
        for contour in contours:
            corners = contour @ axes[:2].T / PIXEL_MM
            if not np.ptp(corners, axis=0).max() * PIXEL_MM < MAX_CONTOUR_MM:
                raise InputError(f"{name!r} is too large for a nodule; name the nodules with --select NAME")
            low = np.floor(corners.min(axis=0)).astype(int)
            grid = np.indices(np.ceil(corners.max(axis=0)).astype(int) - low + 1).reshape(2, -1).T + low
            inside = grid[Polygon(corners).contains_points(grid)]
            count += len(inside)
            require_nodule_sized(name, count * voxel_mm3)
            level = round((contour.mean(axis=0) @ axes[2] - lowest) / spacing)
            voxels.append(np.column_stack([inside, np.full(len(inside), level)]))
        indices, times = np.unique(np.concatenate(voxels), axis=0, return_counts=True)
        indices = indices[times % 2 == 1]
        points = (indices * (PIXEL_MM, PIXEL_MM, spacing) + (0, 0, lowest)) @ axes
        segments.append(Segment(name, indices, points))
    return segments, voxel_mm3


def _spacing_mm(centers: Array, scan_step_mm: float | None) -> float:
    """The least gap from a contour to its neighbour on another slice. Contours may skip slices of the scan."""
    gaps = []
    for center in centers:
        offsets = centers[np.abs(centers[:, 2] - center[2]) > SAME_SLICE_MM] - center
        if len(offsets):
            gaps.append(abs(float(offsets[np.linalg.norm(offsets, axis=1).argmin(), 2])))
    if gaps and (min(gaps) <= MAX_SKIPPED_MM or scan_step_mm is None):
        return min(gaps)
    if scan_step_mm is None:
        raise InputError("it is drawn on one slice, whose thickness only its scan can tell; pass --images")
    return scan_step_mm


def _plane_axes(contour: Array) -> Array:
    """Rows: two directions within the contour's plane, and its normal."""
    normal = np.linalg.svd(contour - contour.mean(axis=0), full_matrices=False)[2][2]
    nearest = np.eye(3)[np.abs(normal).argmax()]
    # Positions are stored rounded, which tilts the plane of a small contour a little.
    normal = nearest if abs(normal @ nearest) > np.cos(np.radians(0.2)) else normal
    across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    across /= np.linalg.norm(across)
    return np.array([across, np.cross(normal, across), normal])
