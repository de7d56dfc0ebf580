import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from custom_components.geometry import spacing_mm
from custom_components.io import ScanError, find_scans, read_scan
from custom_components.io.finding import files_of
from custom_components.phantoms import write_nifti
from helpers import assert_same_anatomy, random_scan

RAS = np.diag([-1, -1, 1, 1])


def words(values):
    return " ".join(map(str, np.ravel(values)))


def nifti(scan, path):
    write_nifti(scan, path := path.with_suffix(".nii.gz"))
    return path


def mhd(scan, path, shape=None):
    spacing = spacing_mm(scan.affine)
    path.with_suffix(".raw").write_bytes(scan.hu.tobytes(order="F"))
    path.with_suffix(".mhd").write_text(
        f"ObjectType = Image\nNDims = 3\nBinaryData = True\n"
        f"TransformMatrix = {words((scan.affine[:3, :3] / spacing).T)}\n"
        f"Offset = {words(scan.affine[:3, 3])}\nElementSpacing = {words(spacing)}\n"
        f"DimSize = {words(shape or scan.hu.shape)}\nElementType = MET_SHORT\nElementDataFile = {path.stem}.raw\n"
    )
    return path.with_suffix(".mhd")


def nrrd(scan, path, space="space: right-anterior-superior"):
    *axes, origin = (f"({','.join(map(str, column))})" for column in (RAS @ scan.affine)[:3].T)
    header = (
        f"NRRD0004\ntype: short\ndimension: 3\n{space}\nsizes: {words(scan.hu.shape)}\n"
        f"space directions: {' '.join(axes)}\nendian: little\nencoding: raw\nspace origin: {origin}\n\n"
    )
    path.with_suffix(".nrrd").write_bytes(header.encode() + scan.hu.tobytes(order="F"))
    return path.with_suffix(".nrrd")


@pytest.mark.parametrize("write", [nifti, mhd, nrrd])
@given(seed=st.integers(0, 2**31), shear=st.floats(-0.4, 0.4))
def test_any_orientation_gives_the_same_anatomy(write, seed, shear):
    scan = random_scan(np.random.default_rng(seed), shear)
    with TemporaryDirectory() as folder:
        assert_same_anatomy(read_scan(write(scan, Path(folder, "ct"))), scan)


def test_nifti_with_a_stale_pixdim_a_fourth_axis_and_scaled_values(small_scan):
    image = nibabel.Nifti1Image((small_scan.hu[..., None] + 1024).astype(np.uint16), None)
    image.set_sform(RAS @ small_scan.affine, "scanner")
    image.header.set_slope_inter(1, -1024)
    nibabel.save(image, "ct.nii")
    assert_same_anatomy(read_scan("ct.nii"), small_scan)


@pytest.mark.parametrize(
    ("values", "sform", "qform", "cause"),
    [
        (lambda hu: hu, None, None, "orientation is unknown"),
        (lambda hu: hu, np.eye(4), np.diag([-1, 1, 1, 1]), "disagree"),
        (lambda hu: np.clip(hu, 0, 255).astype(np.uint8), np.eye(4), None, "Hounsfield"),
        (lambda hu: np.where(hu > 0, np.nan, hu), np.eye(4), None, "not finite"),
        (lambda hu: np.stack([hu, hu], axis=-1), np.eye(4), None, "not one 3D volume"),
        (lambda hu: hu, np.diag([1, 1, 0, 1]), None, "do not span"),
    ],
)
def test_nifti_refusals(values, sform, qform, cause, small_scan):
    image = nibabel.Nifti1Image(values(small_scan.hu), None)
    image.set_sform(sform, int(sform is not None))
    image.set_qform(qform, int(qform is not None))
    nibabel.save(image, "ct.nii")
    with pytest.raises(ScanError, match=rf"ct\.nii.*{cause}"):
        read_scan("ct.nii")


@pytest.mark.parametrize("write", [nifti, mhd, nrrd])
def test_data_that_is_cut_short_is_refused(write, small_scan):
    data = files_of(path := write(small_scan, Path("ct")))[-1]
    data.write_bytes(data.read_bytes()[:-300])
    with pytest.raises(ScanError, match=r"ct\."):
        read_scan(path)


def test_a_missing_data_file_and_an_unnamed_space_are_refused(small_scan):
    mhd(small_scan, Path("ct")).with_suffix(".raw").unlink()
    with pytest.raises(ScanError, match=r"ct\.raw, is missing"):
        read_scan("ct.mhd")
    with pytest.raises(ScanError, match="no anatomical space"):
        read_scan(nrrd(small_scan, Path("ct"), space="space dimension: 3"))


def test_a_huge_volume_is_refused_from_its_header(small_scan):
    header = nibabel.Nifti1Image(small_scan.hu, np.diag([0.01, 0.01, 0.01, 1])).header
    header.set_data_shape((30000, 30000, 30000))
    Path("ct.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    for path in ("ct.nii.gz", mhd(small_scan, Path("other"), shape=(30000, 30000, 30000))):
        with pytest.raises(ScanError, match="voxels are over the limit"):
            read_scan(path)


def test_two_files_with_one_id_are_never_merged_and_one_file_counts_once(small_scan):
    for name in ("a/ct.nii", "b/CT.nii.gz", "b/1.2.3.nii.gz"):
        write_nifti(small_scan, Path(name))
    found = {scan.seriesuid: scan.fault for scan in find_scans([".", "b/1.2.3.nii.gz"])}
    assert {name: "same id" in fault for name, fault in found.items()} == {"ct": True, "CT": True, "1.2.3": False}
