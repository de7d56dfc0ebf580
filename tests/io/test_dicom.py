import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import gdcm
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, uid
from scipy.spatial.transform import Rotation

from custom_components.geometry import grid_affine, indices_from_lps
from custom_components.geometry.frames import values_at
from custom_components.io import Scan, ScanError, choose_series, find_scans, read_scan
from custom_components.phantoms import write_dicom_series
from helpers import assert_same_anatomy, edit_dicom, points_of, random_scan


def write(scan, folder="s", **attributes):
    write_dicom_series(scan, Path(folder), "one")
    edit_dicom(files := sorted(Path(folder).glob("*.dcm")), **attributes)
    return files


@given(st.integers(0, 2**31), st.floats(-0.5, 0.5))
def test_any_posture_tilt_and_file_order_gives_the_same_anatomy(seed, shear):
    rng = np.random.default_rng(seed)
    scan = random_scan(rng, shear)
    with TemporaryDirectory() as folder:
        files = write(scan, folder)
        for file, number in zip(files, rng.permutation(len(files)), strict=True):
            edit_dicom([file], InstanceNumber=int(rng.integers(1, 5)), SliceThickness=9)
            file.rename(file.with_name(f"IM{number}"))
        found = read_scan(folder)
    assert_same_anatomy(found, scan)
    assert (np.diag(found.affine) > 0).all()


def test_the_first_pixel_spacing_is_between_rows():
    hu = np.full((4, 3, 2), -1000, dtype=np.int16)
    hu[3, 1, 1] = 500
    write(Scan(hu, grid_affine((10, 20, 30), (1, 1, 5))), PixelSpacing=[2.0, 0.5])
    found = read_scan("s")
    assert values_at(found.hu, indices_from_lps(found.affine, (11.5, 22, 35))) == 500


def test_clutter_copies_and_a_reference_image_change_nothing(small_scan):
    files = write(small_scan, "s/Müller [thin]")
    shutil.copy(files[3], "s/copy")
    shutil.copy(files[0], "s/reference.dcm")
    edit_dicom(["s/reference.dcm"], ImageOrientationPatient=[1, 0, 0, 0, 0, -1], ImageType=["DERIVED", "SECONDARY"])
    for name in ("s/._0001.dcm", "s/notes.txt", "s/.DS_Store"):
        Path(name).write_bytes(b"\0\5\26\7 clutter")
    Path("s/loop").symlink_to(Path("s").resolve())
    assert_same_anatomy(read_scan("s"), small_scan)


def test_each_slice_has_its_own_rescale_and_padding_is_air(small_scan):
    small_scan.hu[0] = -1024
    for index, file in enumerate(write(small_scan)):
        image = pydicom.dcmread(file)
        stored = ((small_scan.hu[:, :, index].T + 1100 + index) * 2).astype(np.uint16)
        stored[:, 0] = 63536  # -2000, in an unsigned image
        image.set_pixel_data(stored, "MONOCHROME2", 16)
        image.RescaleSlope, image.RescaleIntercept = 0.5, -1100 - index
        image.add_new("PixelPaddingValue", "US", 63536)
        image.save_as(file)
    assert_same_anatomy(read_scan("s"), small_scan)


def test_a_change_of_spacing_is_resampled_to_the_finer():
    hu = np.broadcast_to(np.arange(21, dtype=np.int16) * 10 - 900, (4, 5, 21))
    scan = Scan(hu, grid_affine(0, 1))
    for file in write(scan)[9::2]:
        file.unlink()
    assert_same_anatomy(read_scan("s"), scan)


def test_enhanced_ct(small_scan):
    def item(**attributes):
        (made := Dataset()).update(attributes)
        return [made]

    image, order = pydicom.dcmread(write(small_scan, "classic")[0]), np.random.default_rng(0).permutation(12)
    image.SOPClassUID = uid.EnhancedCTImageStorage
    image.SharedFunctionalGroupsSequence = item(PixelMeasuresSequence=item(PixelSpacing=image.PixelSpacing))
    corners = points_of(small_scan.hu.shape, small_scan.affine)[0, 0]
    image.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=item(ImagePositionPatient=corners[at].tolist()))[0] for at in order
    ]
    image.set_pixel_data((small_scan.hu.T[order] + 1024).astype(np.uint16), "MONOCHROME2", 16)
    del image.PixelSpacing, image.ImagePositionPatient
    image.save_as("enhanced.dcm")
    assert_same_anatomy(read_scan("enhanced.dcm"), small_scan)


def compress(files, syntax):
    for file in map(str, files):
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(file)
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(file)
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEG2000Lossless", "JPEGLSLossless", "RLELossless"])
def test_compressed_series(syntax, small_scan):
    scan = Scan(np.tile(small_scan.hu[:, :, :3], (8, 8, 1)), small_scan.affine)
    compress(files := write(scan), syntax)
    assert pydicom.dcmread(files[0]).file_meta.TransferSyntaxUID.is_compressed
    assert_same_anatomy(read_scan("s"), scan)


def test_a_decoder_that_crashes_is_an_error_of_that_scan(small_scan, monkeypatch):
    compress(write(small_scan), "RLELossless")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], -6))
    with pytest.raises(ScanError, match=r"0001\.dcm>.*crash"):
        read_scan("s")


def cut(file, length):
    file.write_bytes(file.read_bytes()[:length])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda files: files[5].unlink(), r"missing: <0005\.dcm> and <0007\.dcm>"),
        (lambda files: files[1].unlink(), "missing"),
        (lambda files: [files[at].unlink() for at in (4, 6)], "missing"),
        (lambda files: cut(files[4], -20), r"0005\.dcm> are cut short"),
        (lambda files: cut(files[-1], 0), r"0012\.dcm> is damaged"),
        (lambda files: cut(files[-1], 300), r"0012\.dcm> is damaged"),
        (lambda files: edit_dicom(files, Modality="MR"), "MR, not CT"),
        (lambda files: edit_dicom(files, RescaleIntercept=None), "Hounsfield"),
        (lambda files: edit_dicom(files, RescaleIntercept=0), "Hounsfield"),
        (lambda files: edit_dicom(files[3:4], ImagePositionPatient=None), r"0004\.dcm> has no valid ImagePosition"),
        (lambda files: edit_dicom(files[3:4], PixelSpacing=[1, 1]), "differ in size, pixel spacing"),
        (lambda files: edit_dicom(files[-1:], ImagePositionPatient=[-31.5, 12.25, -135]), "different pixels"),
        (lambda files: edit_dicom(files[3:4], ImagePositionPatient=[-25, 12.25, -132.5]), "shifted sideways"),
        (lambda files: edit_dicom(files[6:], PatientID="other"), "different patients"),
        (lambda files: edit_dicom(files[6:], PatientID="other", SeriesInstanceUID="1.2.3"), "different patients"),
        (lambda files: edit_dicom(files, Rows=60000, Columns=60000), "voxels are over the limit"),
        (lambda files: edit_dicom(files, PixelSpacing=[900, 900]), "extent .* over the limit"),
        (lambda files: [file.unlink() for file in files[1:]], "single slice"),
        (lambda files: [file.unlink() for file in files], "holds no DICOM"),
        (lambda files: shutil.rmtree("s"), "does not exist"),
    ],
)
def test_what_cannot_be_trusted_is_refused_with_its_cause(spoil, cause, small_scan):
    spoil(write(small_scan))
    with pytest.raises(ValueError, match=f"Cannot read .*{cause}"):
        read_scan("s")


def test_too_many_images_are_refused_before_any_pixel_is_read(small_scan, monkeypatch):
    write(small_scan)
    monkeypatch.setattr("custom_components.io.finding.MAX_FILES", 10)
    assert "limit for a series" in find_scans(["s"])[0].fault


def series(number, step_mm=1.0, length_mm=20, pixel_mm=1.0, turn=None, **attributes):
    affine = grid_affine(0, (pixel_mm, pixel_mm, step_mm))
    affine[:3, :3] = (np.eye(3) if turn is None else turn.as_matrix()) @ affine[:3, :3]
    scan = Scan(np.full((20, 20, round(length_mm / step_mm) + 1), -900 + number, dtype=np.int16), affine)
    write(scan, f"exam/{number}", SeriesNumber=number, SeriesInstanceUID=f"1.2.{number}", **attributes)


@pytest.mark.parametrize(
    ("second", "used"),
    [
        ({"step_mm": 1.0}, [3]),
        ({"step_mm": 5.0}, [2]),
        ({"step_mm": 2.0}, [2]),
        ({"step_mm": 1.0, "SliceThickness": 4}, [2]),
        ({"step_mm": 1.0, "turn": Rotation.from_euler("x", 90, degrees=True)}, [2]),
        ({"step_mm": 1.0, "ImageType": ["DERIVED", "SECONDARY", "MIP"]}, [2]),
        ({"step_mm": 1.0, "length_mm": 8}, [2, 3]),
        ({"step_mm": 1.0, "pixel_mm": 0.4}, [2, 3]),
        ({"step_mm": 1.0, "AcquisitionTime": "120300"}, [2, 3]),
        ({"step_mm": 1.0, "StudyInstanceUID": "1.9"}, [2, 3]),
    ],
)
def test_the_thinnest_axial_reconstruction_of_an_acquisition_is_used(second, used):
    series(2, 2.0, AcquisitionTime="120000")
    series(3, **second)
    assert [scan.facts.number for scan in choose_series(find_scans(["exam"])) if not scan.skipped] == used


def test_a_choice_overrides_it_and_one_scan_is_never_guessed():
    series(2, 2.0)
    series(3, 1.0)
    assert read_scan("exam").hu.max() == -897
    assert read_scan("exam", "1.2.2").hu.max() == -898
    for wanted, used in ((["2"], [2]), (["1.2.3"], [3]), (["all"], [2, 3])):
        assert [scan.facts.number for scan in choose_series(find_scans(["exam"]), wanted) if not scan.skipped] == used
    with pytest.raises(ValueError, match="--series 7"):
        choose_series(find_scans(["exam"]), ["7"])
    series(4, 1.0)
    with pytest.raises(ScanError, match="2 scans"):
        read_scan("exam")


def test_a_damaged_file_in_a_shared_folder_fails_no_series(small_scan):
    for name in "ab":
        write_dicom_series(small_scan, Path(name), name)
    for file in Path("b").iterdir():
        shutil.copy(file, f"a/b{file.name}")
    Path("a/c.dcm").touch()
    assert [(bool(scan.fault), bool(scan.note)) for scan in find_scans(["a"])] == [(False, True)] * 2 + [(True, False)]


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
@pytest.mark.parametrize(("stated", "day"), [("20240115", "20240115"), ("2024.01.15", "20240115"), ("00000000", "")])
def test_a_series_knows_its_exam(stated, day, small_scan):
    write(small_scan, StudyDate=stated, AccessionNumber=" A200", StudyInstanceUID="1.9")
    facts = find_scans(["s"])[0].facts
    assert (facts.study_uid, facts.study_date, facts.accession_number) == ("1.9", day, "A200")
