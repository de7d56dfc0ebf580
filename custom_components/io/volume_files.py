"""NIfTI, MetaImage and NRRD files."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ScanError
from ..geometry import Array, lps_from_indices, spacing_mm
from ..geometry.frames import LPS_FROM_RAS
from .scan import require_within_limits

NIFTI_SUFFIXES = (".nii.gz", ".nii")
ITK_SUFFIXES = (".mhd", ".mha", ".nrrd", ".nhdr")
MM_PER_NIFTI_UNIT = {"unknown": 1.0, "mm": 1.0, "meter": 1000.0, "micron": 0.001}


def volume_id(path: Path) -> str | None:
    """The file's name without its extension, or None if it is not named as a volume file."""
    for suffix in NIFTI_SUFFIXES + ITK_SUFFIXES:
        if path.name.lower().endswith(suffix):
            return path.name[: -len(suffix)]
    return None


def detached_data(path: Path) -> list[Path]:
    """The file that holds the voxels, where ``path`` is only a header."""
    if path.suffix.lower() not in (".mhd", ".nhdr") or not path.is_file():
        return []
    names = re.findall(rb"(?im)^(?:ElementDataFile\s*=|data ?file:)\s*(.+?)\s*$", path.read_bytes())
    return [path.parent / os.fsdecode(name) for name in names if name.upper() not in (b"LOCAL", b"LIST")]


def read_volume(path: Path) -> tuple[Array, Array]:
    """The values in the file's own axis order, and the affine from that order to LPS mm."""
    return _read_nifti(path) if path.name.lower().endswith(NIFTI_SUFFIXES) else _read_itk(path)


def read_grid(path: Path) -> tuple[tuple[int, ...], Array]:
    """The shape in the file's own axis order, and the affine from that order to LPS mm. Reads no voxels."""
    return (_open_nifti if path.name.lower().endswith(NIFTI_SUFFIXES) else _open_itk)(path)[1:]


def _read_nifti(path: Path) -> tuple[Array, Array]:
    image, shape, affine = _open_nifti(path)
    return np.asarray(image.dataobj).reshape(shape, order="F"), affine


def _open_nifti(path: Path) -> tuple[Any, tuple[int, ...], Array]:
    import nibabel

    image: Any = nibabel.load(path, mmap=False)
    (sform, sform_code), (qform, qform_code) = image.get_sform(coded=True), image.get_qform(coded=True)
    if not (sform_code or qform_code):
        raise ScanError("neither its qform nor its sform is set, so its orientation is unknown")
    if sform_code == qform_code and _forms_disagree(sform, qform):
        raise ScanError("its qform and sform claim the same space but disagree on where the voxels lie")
    affine = LPS_FROM_RAS @ (sform if sform_code else qform)
    affine[:3] *= MM_PER_NIFTI_UNIT[image.header.get_xyzt_units()[0]]
    shape = image.shape[:3] if set(image.shape[3:]) <= {1} else image.shape
    require_within_limits(shape, affine)
    return image, shape, affine


def _forms_disagree(sform: Array, qform: Array) -> bool:
    """A qform cannot hold shear, so the axes may differ by half a gantry tilt without conflict."""
    cosines = (sform[:3, :3] / spacing_mm(sform) * qform[:3, :3] / spacing_mm(qform)).sum(axis=0)
    apart = np.linalg.norm(lps_from_indices(sform, (0, 0, 0)) - lps_from_indices(qform, (0, 0, 0)))
    return bool(cosines.min() < np.cos(np.radians(20)) or apart > spacing_mm(sform).max())


def _read_itk(path: Path) -> tuple[Array, Array]:
    import itk

    reader, _, affine = _open_itk(path)
    with _itk_errors():
        return itk.array_from_image(itk.imread(str(path), imageio=reader)).T, affine


def _open_itk(path: Path) -> tuple[Any, tuple[int, ...], Array]:
    import itk  # Takes seconds to load.

    if missing := [data for data in detached_data(path) if not data.exists()]:
        raise ScanError(f"its data file, {missing[0].name}, is missing")
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    if is_nrrd:
        _require_patient_space(path)
    reader = (itk.NrrdImageIO if is_nrrd else itk.MetaImageIO).New()
    with _itk_errors():
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
    if reader.GetNumberOfDimensions() != 3 or reader.GetNumberOfComponents() != 1:
        raise ScanError("it is not one 3D volume with one value a voxel")
    affine = np.eye(4)
    for axis in range(3):
        affine[:3, axis] = np.array(reader.GetDirection(axis)) * reader.GetSpacing(axis)
        affine[axis, 3] = reader.GetOrigin(axis)
    shape = tuple(reader.GetDimensions(axis) for axis in range(3))
    require_within_limits(shape, affine)
    return reader, shape, affine


@contextmanager
def _itk_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ScanError("its header is damaged, or its data is cut short") from error


def _require_patient_space(path: Path) -> None:
    """ITK takes a NRRD file with no anatomical space for LPS, which may mirror the patient."""
    with path.open("rb") as stream:
        lines = stream.read(1 << 16).lower().splitlines()
    spaces = {line.partition(b":")[2].strip() for line in lines if line.startswith(b"space:")}
    known = b"lps ras las left-posterior-superior right-anterior-superior left-anterior-superior"
    if not spaces & set(known.split()):
        raise ScanError("its header names no anatomical space (LPS, RAS or LAS), so its orientation is unknown")
