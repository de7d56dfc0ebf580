import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom.fileset import FileSet

from custom_components.io import Scan, ScanError, find_scans, read_scan
from custom_components.phantoms import write_dicom_series, write_nifti
from helpers import assert_same_anatomy, edit_dicom, written_series


def statuses(*inputs):
    return ["failed" if scan.fault else "skipped" if scan.skipped else "ok" for scan in find_scans(inputs)]


@pytest.mark.parametrize(
    ("names", "rows"),
    [
        *(([f"Doe.{ending}"], ["failed"]) for ending in ("tar", "TGZ", "7z", "rar", "iso", "7z.001", "zip", "mrb")),
        *(([f"Doe.{ending}"], ["failed"]) for ending in ("tar.xz", "nii.bz2", "raw", "img", "mgz", "mnc")),
        *(([f"Doe.{ending}"], ["failed"]) for ending in ("nii.gz.part", "tar.lz4", "zip.gpg", "dmg")),
        (["Doe1.7z", "Doe2.rar", "deep/Doe.7z"], ["failed", "failed"]),
        (["Doe.npy", "Doe.h5"], ["skipped"]),
        ([f"Doe{number}.png" for number in range(30)], ["skipped"]),
        (["logo.png", "README.txt", "report.pdf", "labels.xlsx", "viewer.exe", "Thumbs.db"], []),
    ],
)
def test_whatever_could_be_a_scan_is_accounted_for(names, rows, small_scan):
    written_series(small_scan, "in/s")
    Path("in/deep").mkdir()
    for name in names:
        Path("in", name).write_bytes(b"some content")
    assert statuses("in") == ["ok", *rows]
    assert not any("doe" in (scan.seriesuid + scan.fault + scan.skipped).lower() for scan in find_scans(["in"]))
    assert_same_anatomy(read_scan("in"), small_scan)


def test_a_browsers_second_copy_is_accounted_for(small_scan):
    write_nifti(small_scan, Path("in/a.nii.gz"))
    shutil.copy("in/a.nii.gz", "in/a.nii (1).gz")
    assert statuses("in") == ["ok", "failed"]


def test_archives_within_a_zip_file_and_a_gzipped_tar_fail(small_scan):
    written_series(small_scan)
    shutil.make_archive("inner/one", "zip", "s")
    shutil.make_archive("in/outer", "zip", "inner")
    shutil.make_archive("in/two", "gztar", "s")
    assert ["unpack it" in scan.fault for scan in find_scans(["in"])] == [True, True]


@pytest.mark.parametrize("own", [[], ["SeriesNumber"], ["StudyInstanceUID", "FrameOfReferenceUID"], ["folder"]])
def test_slices_with_a_series_uid_each_are_one_stack(own, small_scan):
    files = written_series(small_scan)
    for number, file in enumerate(files, start=10):
        values = {keyword: number if keyword == "SeriesNumber" else f"1.8.{number}" for keyword in own}
        edit_dicom([file], SeriesInstanceUID=f"1.9.{number}", **({} if "folder" in own else values))
        if "folder" in own:
            Path(f"s/{number}").mkdir()
            file.rename(f"s/{number}/IM")
    (source,) = find_scans(["s"])
    assert source.seriesuid == "1.9.10"
    assert_same_anatomy(read_scan(source.path, source.seriesuid), small_scan)
    source.files()[5].unlink()
    with pytest.raises(ScanError, match="slices are missing"):
        read_scan("s")


def test_single_slices_of_several_patients_are_no_stack(small_scan):
    for number, file in enumerate(written_series(small_scan)):
        edit_dicom([file], SeriesInstanceUID=f"1.9.{number}", PatientID=f"P{number % 4}")
    assert statuses("s") == ["skipped"] * 12


@pytest.mark.parametrize("mounted_as", [str, str.lower, lambda name: name + ";1" * name.startswith("IM")])
def test_a_dicomdir_stands_for_the_files_that_it_lists(mounted_as, small_scan):
    disc = FileSet()
    for file in written_series(small_scan, StudyDate="20240115", StudyTime="10", StudyID="1"):
        disc.add(pydicom.dcmread(file))
    disc.write("disc")
    for path in sorted(Path("disc").rglob("*"), reverse=True):
        path.rename(path.with_name(mounted_as(path.name)))
    write_dicom_series(small_scan, Path("disc/unlisted"), "other")
    dicomdir = Path("disc", mounted_as("DICOMDIR"))
    (source,) = find_scans([dicomdir])
    assert_same_anatomy(read_scan(dicomdir, source.seriesuid), small_scan)
    source.files()[-1].unlink()
    assert statuses(dicomdir) == ["failed"]
    dicomdir.write_bytes(b"damaged")
    assert "DICOMDIR is damaged" in find_scans([dicomdir])[0].fault


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["s0001/ct", "s0002/CT"], ["s0001", "s0002"]),
        (["LIDC-IDRI-0001/Doe/ct", "LIDC-IDRI-0002/Doe/ct"], ["LIDC-IDRI-0001", "LIDC-IDRI-0002"]),
        (["p1/2023/ct", "p1/2024/ct", "p2/2023/ct"], ["p1_2023", "p1_2024", "p2_2023"]),
        (["a/in", "a/out", "b/in", "b/out"], ["a_in", "a_out", "b_in", "b_out"]),
        (["a/one", "b/two"], ["one", "two"]),
    ],
)
def test_files_of_one_name_are_named_by_their_folders(names, ids, small_scan):
    for name in names:
        write_nifti(small_scan, Path("in", f"{name}.nii.gz"))
    assert [(scan.seriesuid, scan.fault) for scan in find_scans(["in"])] == [(name, "") for name in ids]


def test_a_folder_that_may_bear_a_name_gives_a_lasting_id_without_it(small_scan, caplog):
    for name in ("Doe_Jane", "Roe 19500101", "Poe"):
        write_nifti(small_scan, Path("in", name, "ct.nii"))
    ids = [scan.seriesuid for scan in find_scans(["in"])]
    assert len(set(ids)) == 3
    assert not any("oe" in name for name in ids)
    assert f"Doe_Jane/ct.nii' has the id {ids[0]!r}" in caplog.text
    assert [scan.seriesuid for scan in find_scans(["in/Poe", "in/Doe_Jane"])] == [ids[1], ids[0]]


@pytest.mark.parametrize("names", [("Li_001", "Wu_002"), ("JS1965", "AB1972")])
def test_a_short_surname_or_initials_are_no_code(names, small_scan):
    for name in names:
        write_nifti(small_scan, Path("in", name, "ct.nii"))
    assert [scan.seriesuid[:3] for scan in find_scans(["in"])] == ["ct-", "ct-"]


def test_an_input_file_that_is_no_scan_does_not_give_its_name():
    Path("Doe Jane.pdf").write_text("a report")
    assert [scan.seriesuid for scan in find_scans(["Doe Jane.pdf"])] == ["unreadable-1"]


def test_two_files_with_one_id_in_one_folder_fail_and_one_file_counts_once(small_scan):
    for name in ("ct.nii", "CT.nii.gz", "1.2.3.nii.gz"):
        write_nifti(small_scan, Path(name))
    found = {scan.seriesuid: scan.fault for scan in find_scans([".", "1.2.3.nii.gz"])}
    assert {name: "same id" in fault for name, fault in found.items()} == {"ct": True, "CT": True, "1.2.3": False}


@pytest.mark.parametrize("name", ["labels/final/case1", "labelsTr/case1", "case1_seg", "tumours/case1"])
def test_a_label_map_among_the_scans_is_skipped_but_a_ct_of_that_name_is_not(name, small_scan):
    write_nifti(small_scan, Path("in/case1.nii.gz"))
    path = Path("in", f"{name}.nii.gz")
    write_nifti(Scan((small_scan.hu > 900).astype(np.uint8), small_scan.affine), path)
    assert statuses("in") == ["ok", "skipped"]
    assert find_scans(["in"])[0].seriesuid == "case1"
    with pytest.raises(ScanError, match="Hounsfield units"):
        read_scan(path)
    write_nifti(small_scan, path)
    assert statuses("in") == ["ok", "ok"]


@pytest.mark.parametrize("background", [-1024, 255])
def test_a_label_map_on_another_background_is_skipped(background, small_scan):
    write_nifti(small_scan, Path("in/case1.nii"))
    values = np.where(small_scan.hu > 900, 100, background).astype(np.int16)
    write_nifti(Scan(values, small_scan.affine), Path("in/case1_mask.nii"))
    assert statuses("in") == ["ok", "skipped"]


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        *((f"scan.{ending}", b"x", ["failed"]) for ending in ("bz2", "xz", "zst")),
        ("download", b"\xfd7zXZ\0", ["failed"]),
        ("ct.zarr/0/0.0.0", b"x", ["skipped"]),
        ("ct.pkl", b"x", ["skipped"]),
        ("notes.txt.xz", b"x", []),
        ("s/DONE", b"", []),
    ],
)
def test_packed_files_and_array_stores_are_accounted_for(name, content, rows, small_scan):
    written_series(small_scan, "in/s")
    Path("in", name).parent.mkdir(parents=True, exist_ok=True)
    Path("in", name).write_bytes(content)
    assert statuses("in") == ["ok", *rows]


def test_a_zip_file_that_is_named_by_a_uid_is_read_and_a_nested_one_fails(small_scan):
    written_series(small_scan)
    Path(shutil.make_archive("in/a", "zip", "s")).rename("in/1.2.840.77")
    assert statuses("in") == ["ok"]
    assert statuses(shutil.make_archive("outer", "zip", "in")) == ["failed"]


def test_an_empty_end_slice_with_no_extension_is_not_lost(small_scan):
    files = [file.rename(file.with_name(f"IM{at}")) for at, file in enumerate(written_series(small_scan))]
    files[-1].write_bytes(b"")
    assert statuses("s") == ["failed"]
    files[-1].rename("s/XKQZ")
    assert "empty file" in find_scans(["s"])[0].note


@pytest.mark.parametrize("born", ["1950-03-14", "14.03.1950", "500314", "14-03-50", "1950/03/14", "p1_1950-03-14"])
def test_a_date_of_birth_is_no_code(born, small_scan):
    for name in (born, "p2/2024-01-15"):
        write_nifti(small_scan, Path("in", name, "ct.nii"))
    assert [scan.seriesuid[:3] for scan in find_scans(["in"])] == ["ct-", "p2_"]
