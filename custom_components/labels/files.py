"""Nodules from label masks and Slicer markups: files that are named after their scans."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..geometry import Nodules, lps_from_indices, voxel_size_mm
from ..io import ScanSource
from ..io.finding import files_in
from ..io.volume_files import read_volume, volume_id
from ..tables import read_text
from ..tables.ids import ScanIndex

MAX_LABEL_MM = 120.0  # ours: a larger piece of a mask is an organ


def is_label_file(path: Path) -> bool:
    return path.name.lower().endswith(".mrk.json") or volume_id(path) is not None


def read_label_files(root: Path, scans: list[ScanSource]) -> dict[str, Nodules]:
    """Nodules by scan id; a file that names no scan comes under its own name.

    A file belongs to the scan whose id its name starts with, as in ``ID_mask.nii.gz``, or its folder's.
    """
    names = {path: list(_possible_ids(path)) for path in files_in(root) if is_label_file(path)}
    if not names:
        raise InputError(f"{root} is not a table (CSV, xlsx), and holds no masks (NIfTI, NRRD) or markups (.mrk.json)")
    index, files = ScanIndex(scans), defaultdict(list)
    for path, ids in names.items():
        named, housed = next(filter(None, map(index.find, ids)), None), index.find(unquote(path.parent.name))
        if named and housed and named is not housed:
            raise InputError(f"{path} is named after {named.seriesuid}, but lies in a folder of {housed.seriesuid}'s")
        files[scan.seriesuid if (scan := named or housed) else ids[0]].append(path)
    return {name: _read_together(paths) for name, paths in files.items()}


def _read_together(paths: list[Path]) -> Nodules:
    """One scan's files. An original left beside its corrections would undo them, or count a nodule twice."""
    parts = {path: read_mask(path) if volume_id(path) else read_markups(path) for path in paths}
    for one, other in permutations(paths, 2):
        if volume_id(one) is None and f'"name": "{other.name.removesuffix(".mrk.json")}"' in read_text(one):
            raise InputError(f"{other.name} was saved from {one.name}; keep corrections in a folder of their own")
        if parts[one].cover(parts[other].center_lps_mm).any():
            raise InputError(f"{one} and {other} mark the same nodule; keep one of them")
    return Nodules.join(parts.values())


def _possible_ids(path: Path) -> Iterator[str]:
    """The name, then ever shorter starts of it. A number is never cut in two."""
    stem = unquote(volume_id(path) or path.name[: -len(".mrk.json")])
    yield stem
    for cut in reversed(list(re.finditer(r"[_ ]|[-.](?=[^\W\d])", stem))):
        if cut.start():
            yield stem[: cut.start()]


def read_mask(path: Path) -> Nodules:
    """Each connected piece of each label value is a nodule, with the diameter of a ball of its volume."""
    try:
        values, affine = read_volume(path)
    except Exception as error:  # Each format's library has errors of its own for a damaged file.
        raise InputError(f"Cannot read the mask {path}: {error}") from error
    if values.min() < 0 or (values.dtype.kind == "f" and (values != np.rint(values)).any()):
        raise InputError(f"{path} is not a label mask: its values must be whole numbers, with 0 for background")
    values, centers, sizes = values.astype(np.uint16), [], []
    for value, box in enumerate(ndimage.find_objects(values), start=1):
        if box is not None:
            pieces, count = ndimage.label(values[box] == value, np.ones((3, 3, 3)))
            corner = [part.start for part in box]
            centers += [np.add(at, corner) for at in ndimage.center_of_mass(pieces > 0, pieces, range(1, count + 1))]
            sizes += np.bincount(pieces.ravel())[1:].tolist()
    diameters = np.cbrt(6 / np.pi * np.array(sizes)) * voxel_size_mm(affine)
    if diameters.max(initial=0) > MAX_LABEL_MM:
        raise InputError(f"{path} marks something {diameters.max():.0f} mm across; a mask must mark nodules alone")
    return Nodules.of(lps_from_indices(affine, np.reshape(centers, (-1, 3))), diameters)


def read_markups(path: Path) -> Nodules:
    """An ROI is a nodule of its mean side, and a line is one of that diameter."""
    text = read_text(path)
    try:
        return Nodules.join(map(_nodule, json.loads(text)["markups"]))
    except (KeyError, IndexError, TypeError, ValueError) as error:
        cause = error if isinstance(error, InputError) else f"it is not Slicer's markups JSON ({error!r})"
        raise InputError(f"Cannot use {path}: {cause}") from error


def _nodule(markup: dict[str, Any]) -> Nodules:
    to_lps = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}[markup.get("coordinateSystem", "LPS")]
    points = [point["position"] for point in markup.get("controlPoints", []) if "position" in point]
    if markup.get("coordinateUnits", "mm") != "mm":
        raise InputError(f"its units are {markup['coordinateUnits']}, not mm")
    if markup["type"] == "ROI":
        center, diameter = markup["center"] if "center" in markup else points[0], float(np.mean(markup["size"]))
    elif markup["type"] == "Line" and len(points) == 2:
        center, diameter = np.mean(points, axis=0), float(np.linalg.norm(np.subtract(*points)))
    else:
        raise InputError(f"a markup of type {markup['type']} has no size; mark each nodule with an ROI or a line")
    if not 0 < diameter <= MAX_LABEL_MM:
        raise InputError(f"one markup is {diameter:.0f} mm across, which is no nodule's size")
    return Nodules.of(np.multiply(center, to_lps), diameter)
