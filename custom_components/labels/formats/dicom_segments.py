"""DICOM Segmentation objects: binary, fractional and label maps."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...geometry import Array
from ...io.limits import MAX_VOXELS
from ...tables.exams import ExamKey, ScanIndex
from ..marks import Reading
from ..names import kind_of_name, nodule_names
from ..options import LabelOptions
from ..segments import Segment, marks_of, require_nodule_sized

FROM_LIDC = re.compile(r"Nodule \d+ - Annotation .+")  # the segments' names in the collection's own conversion


def read_segmentation(dataset: Any, path: Path, options: LabelOptions, index: ScanIndex) -> Reading:
    described = {int(segment.SegmentNumber): segment for segment in dataset.SegmentSequence if segment.SegmentNumber}
    names = {number: str(segment.get("SegmentLabel", "")) for number, segment in described.items()}
    kinds = {names[number]: _coded_kind(segment) for number, segment in described.items()}
    kept = nodule_names(kinds, options.select, path.name)
    numbers = [number for number, name in names.items() if name in kept]
    segments, voxel_mm3 = _segments(dataset, {number: names[number] for number in numbers}) if numbers else ([], 0.0)
    return Reading(
        marks_of(segments, voxel_mm3, reader=dataset.get("SOPInstanceUID") or str(path)),
        referenced_scan(dataset, dataset.get("ReferencedSeriesSequence", []), dataset.get("FrameOfReferenceUID", "")),
        by_model=any(described[number].get("SegmentAlgorithmType") == "AUTOMATIC" for number in numbers),
        names=tuple(names.values()),
        is_of_nodules=bool(numbers),
        is_copy=all(map(FROM_LIDC.fullmatch, names.values())),
    )


def referenced_scan(dataset: Any, series: list[Any], frame_of_reference: str) -> ExamKey:
    """The series that a SEG or a structure set refers to, or else its own study's in the same frame of reference."""
    uids = {str(one.SeriesInstanceUID) for one in series if one.get("SeriesInstanceUID")}
    if len(uids) == 1:
        return ExamKey(uids.pop())
    return ExamKey(study_uid=str(dataset.StudyInstanceUID), frame_of_reference=str(frame_of_reference))


def _coded_kind(segment: Any) -> str:
    codes = segment.get("SegmentedPropertyTypeCodeSequence")
    return kind_of_name(str(codes[0].get("CodeMeaning", ""))) if codes else "unknown"


def _segments(dataset: Any, names: dict[int, str]) -> tuple[list[Segment], float]:
    from pydicom.pixels import pixel_array

    frames = dataset.PerFrameFunctionalGroupsSequence
    if len(frames) * dataset.Rows * dataset.Columns > MAX_VOXELS:
        raise InputError(f"it is over the limit of {MAX_VOXELS:,} voxels")

    def stated(frame: Any, group: str) -> Any:
        return (frame.get(group) or dataset.SharedFunctionalGroupsSequence[0].get(group))[0]

    measures = stated(frames[0], "PixelMeasuresSequence")
    directions = np.array(stated(frames[0], "PlaneOrientationSequence").ImageOrientationPatient, float).reshape(2, 3)
    steps = directions * np.array(measures.PixelSpacing, float)[::-1, None]  # to the next column, and the next row
    corners = np.array([stated(frame, "PlanePositionSequence").ImagePositionPatient for frame in frames], float)
    heights = corners @ np.cross(*directions)
    spacing = _slice_spacing_mm(heights, measures.get("SpacingBetweenSlices") or measures.get("SliceThickness"))
    voxel_mm3 = float(np.linalg.norm(np.cross(*steps))) * spacing

    pixels = pixel_array(dataset).reshape(len(frames), dataset.Rows, dataset.Columns)
    level = (dataset.MaximumFractionalValue + 1) // 2 if dataset.SegmentationType == "FRACTIONAL" else 1
    indices = defaultdict(list)
    points = defaultdict(list)
    counts = defaultdict[int, int](int)
    for frame, plane, corner, height in zip(frames, pixels, corners, heights, strict=True):
        if dataset.SegmentationType == "LABELMAP":
            masks = {number: plane == number for number in names.keys() & set(np.unique(plane).tolist())}
        else:
            masks = {int(stated(frame, "SegmentIdentificationSequence").ReferencedSegmentNumber): plane >= level}
        for number in masks.keys() & names.keys():
            at = np.argwhere(masks[number])[:, ::-1]
            counts[number] += len(at)
            require_nodule_sized(names[number], counts[number] * voxel_mm3)
            indices[number].append(np.column_stack([at, np.full(len(at), round((height - heights.min()) / spacing))]))
            points[number].append(corner + at @ steps)
    segments = [Segment(names[one], np.concatenate(indices[one]), np.concatenate(points[one])) for one in indices]
    return segments, voxel_mm3


def _slice_spacing_mm(heights_mm: Array, stated_mm: float | None) -> float:
    """Empty slices are often left out, so the smallest gap may be too large; and slices may overlap."""
    gaps = np.diff(np.unique(heights_mm.round(2)))
    spacings = [*gaps[gaps > 0.05].tolist(), *([abs(float(stated_mm))] if stated_mm else [])]
    if not spacings:
        raise InputError("it is drawn on one slice, and does not say how thick that is")
    return min(spacings)
