"""Masks in NRRD, and Slicer's segmentations, which may have layers, one slice, or a single empty voxel."""

import math
import re
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...geometry.frames import LPS_SIGNS, lps_from_frame
from ...io.limits import MAX_VOXELS
from ...tables.exams import ScanIndex
from ..marks import Reading
from ..options import LabelOptions
from .label_maps import reading_of_layers


def read_nrrd_labels(path: Path, options: LabelOptions, index: ScanIndex) -> Reading | None:
    import nrrd

    header = nrrd.read_header(str(path))
    if math.prod(map(int, header["sizes"])) > MAX_VOXELS:
        raise InputError(f"it is over the limit of {MAX_VOXELS:,} voxels")
    values = nrrd.read(str(path))[0]
    if not values.any():
        return Reading([])
    space = header.get("space", "").upper()
    space = "".join(word[0] for word in space.split("-")) if "-" in space else space
    if space not in LPS_SIGNS:
        raise InputError("its header names no anatomical space (LPS, RAS or LAS), so its orientation is unknown")
    directions = np.array([np.full(3, np.nan) if axis is None else axis for axis in header["space directions"]])
    spatial = np.isfinite(directions).all(axis=1)
    if spatial.sum() != 3 or len(spatial) > 4:
        raise InputError("it is not a 3D mask")
    affine = np.eye(4)
    affine[:3] = lps_from_frame(space, [*directions[spatial], header.get("space origin", np.zeros(3))]).T
    layers = [values] if spatial.all() else list(np.moveaxis(values, int(spatial.argmin()), 0))

    names = {}
    for key, name in header.items():
        segment = re.fullmatch(r"Segment(\d+)_Name", key)
        if segment:
            # Before segments shared layers, each had one to itself.
            layer = header.get(f"Segment{segment[1]}_Layer", segment[1] if len(layers) > 1 else 0)
            names[int(layer), int(header.get(f"Segment{segment[1]}_LabelValue", 1))] = name
    return reading_of_layers(path, layers, affine, options, names)
