import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, uid

from custom_components.geometry import grid_affine, indices_from_lps
from custom_components.geometry.frames import values_at
from custom_components.io import Scan, ScanError, find_scans, read_scan
from custom_components.io.dicom.stack import read_stack
from custom_components.phantoms import write_dicom_series
from helpers import assert_same_anatomy, edit_dicom, points_of, random_scan
from helpers import written_series as write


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
    monkeypatch.setattr("custom_components.io.series.MAX_FILES", 10)
    assert "limit for a series" in find_scans(["s"])[0].fault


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


def test_a_hashed_sop_class_is_no_reason_to_skip_slices(small_scan):
    write(small_scan, SOPClassUID="2.25.40961")
    assert_same_anatomy(read_scan("s"), small_scan)


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage}, "screen capture"),
        ({"SOPClassUID": "1.3.12.2.1107.5.9.1", "Rows": None}, "SOP class is unknown"),
        ({"SOPClassUID": "2.25.7", "ImagePositionPatient": None, "ImageType": ["DERIVED"]}, "SOP class is unknown"),
        ({"SamplesPerPixel": 3}, "colour"),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "CT_SOM5 MIP"]}, "projection"),
        ({"ImageType": ["DERIVED", "SECONDARY", "OTHER", "CSA MIP THIN"]}, "projection"),
        ({"ImageType": ["DERIVED", "SECONDARY", "MPR", "MAX_IP"]}, "projection"),
        ({"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED", "MIN IP"]}, "projection"),
        ({"VolumeBasedCalculationTechnique": "MAX_IP"}, "projection"),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "EFF_ATOMIC_NUM"]}, "map"),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "GSI MD"]}, "map"),
        ({"RescaleType": "mg/cm3"}, "map"),
        ({"RescaleType": "10^-2 Z_EFF"}, "map"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "AXIAL", "CT_SOM7 SPI DUAL", "DET_AB"]}, None),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "CT_SOM5 MPR"], "RescaleType": "US"}, None),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "AXIAL", "VMI"]}, None),
        ({"SeriesDescription": "Thorax thin for MIP, iodine 350 mg/ml, bolus"}, None),
    ],
)
def test_only_what_its_header_rules_out_is_skipped(attributes, cause, small_scan):
    write(small_scan, **attributes)
    (source,) = find_scans(["s"])
    assert cause in source.skipped if cause else not source.skipped


@pytest.mark.parametrize("stray", [0, 1])
def test_of_two_images_at_one_position_the_better_fit_is_used(stray, phantom):
    scan = Scan(phantom.scan.hu[::2, ::2, 50:62], phantom.scan.affine @ grid_affine((0, 0, 50), (2, 2, 1)))
    files = write(scan)
    copy = shutil.copy(files[5], "s/0000.dcm" if stray == 0 else "s/9999.dcm")
    edit_dicom([copy], RescaleIntercept=-1024 + 60)
    found = read_scan("s")
    assert_same_anatomy(found, scan)
    assert found.frames[5].path.name == "0006.dcm"
    assert "1 position has two different images" in found.notes[0]
    for file in files[6:10]:
        edit_dicom([shutil.copy(file, f"{file}.again")], RescaleIntercept=-1024 + 60)
    with pytest.raises(ScanError, match="more than one acquisition"):
        read_scan("s")


def torso():
    """Neck with a trachea above slice 44, lungs from 20 to 44, and an abdomen with gas in its bowel."""
    x, y, z = np.indices((50, 40, 56))
    hu = np.where(np.hypot((x - 25) / 22, (y - 20) / 17) < 1, 30, -1000)
    hu[(np.hypot(np.abs(x - 25) - 10, y - 20) < 8) & (z >= 20) & (z <= 44)] = -850
    hu[(np.hypot(x - 25, y - 20) < 2.5) & (z > 38)] = -940
    hu[(np.hypot(x - 32, y - 12) < 4) & (z < 10)] = -990
    return Scan(hu.astype(np.int16), grid_affine(0, (4, 4, 4)))


@pytest.mark.parametrize("head_first", [True, False])
@pytest.mark.parametrize(
    ("lost", "is_read"),
    [
        ([5], True),
        ([12, 13, 14], True),
        ([52], True),
        ([19], False),
        ([30], False),
        ([5, 44], False),
        (range(16, 49), False),
    ],
)
def test_slices_may_be_missing_only_outside_the_lungs(lost, is_read, head_first):
    scan = torso()
    turned = Scan(scan.hu[::-1], scan.affine @ grid_affine((49, 0, 0), (-1, 1, 1)))
    files = write(scan if head_first else turned)
    for at in lost:
        files[at].unlink()
    if is_read:
        found = read_scan("s")
        assert_same_anatomy(found, scan)
        slices = "1 missing slice was" if len(lost) == 1 else f"{len(lost)} missing slices were"
        assert found.notes == [f"{slices} interpolated, outside the lungs"]
    else:
        with pytest.raises(ScanError, match="slices are missing"):
            read_scan("s")


def test_a_real_series_may_lack_a_slice_of_its_abdomen_but_not_of_its_lungs(real_data):
    (source,) = find_scans([real_data / "scans/validation/LIDC-IDRI-0005"])
    groups = source.frames()
    assert read_stack(groups[:8] + groups[9:]).hu.shape[2] == len(groups)
    with pytest.raises(ScanError, match="slices are missing"):
        read_stack(groups[:33] + groups[34:])  # through the tips of the lower lobes
