import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from custom_components.geometry import Nodules, grid_affine, indices_from_lps
from custom_components.io import Scan
from custom_components.labels import fold_split, folds_of, split_by_patient
from custom_components.outputs.markups import write_markups
from custom_components.phantoms import write_dicom_series, write_nifti
from custom_components.tables.datalists import read_datalist
from helpers import BALL, HEADER, ball_scan, edit_dicom, nodules_command


def prepare(annotations, *options):
    if "\n" in annotations:
        Path("t.csv").write_text(annotations)
        annotations = "t.csv"
    return nodules_command("prepare", "scans", "--annotations", annotations, "--out", "list.json", *options)


def boxes():
    data = read_datalist("list.json")
    return {item["seriesuid"]: item["box"] for item in data.training + data.validation}


@pytest.fixture
def scans():
    write_nifti(ball_scan(BALL), Path("scans/007.nii"))
    write_nifti(ball_scan(Nodules.of()), Path("scans/008.nii"))


def test_a_table_gives_items_a_contact_sheet_and_a_count(scans, caplog):
    Path("x.csv").write_text(HEADER + "008,0,110,-280,-1\n")
    assert prepare(HEADER + "7,6,122,-274,9\n", "--excluded", "x.csv") == 0
    items = {item["image"]: item for part in json.loads(Path("list.json").read_text()).values() for item in part}
    assert (items["scans/007.nii"]["box"], items["scans/007.nii"]["label"]) == ([[6, 122, -274, 9, 9, 9]], [0])
    assert (items["scans/008.nii"]["box"], items["scans/008.nii"]["ignore"]) == ([], [[0, 110, -280, 10, 10, 10]])
    assert "1 scan has no labelled nodule, and will be treated as nodule-free" in caplog.text
    sheet = np.array(Image.open("list-nodules-1.png"))[86, :, 2]
    assert min(sheet[[68, 196, 324]]) > 200 > max(sheet[[38, 166, 294]])  # The ball is in the middle of each plane.


def test_pixels_and_instance_numbers_go_through_the_series_own_headers():
    prone_head_first = grid_affine((30, 149.5, -252.75), (-0.8, -0.9, -1.75))
    series = write_dicom_series(ball_scan(BALL, affine=prone_head_first), Path("scans/a"), "P1")
    assert prepare("Patient ID;Column;Row;Instance Number;Size (mm)\nP1;30;30,5;13;9\n") == 0
    np.testing.assert_allclose(boxes()[series], [[6, 122.05, -273.75, 9, 9, 9]])


def test_labels_on_a_skipped_reconstruction_move_to_the_thin_one():
    scan = ball_scan(BALL)
    thin = write_dicom_series(scan, Path("scans/thin"))
    write_dicom_series(Scan(scan.hu[:, :, ::3], scan.affine @ grid_affine(0, (1, 1, 3))), Path("scans/thick"))
    edit_dicom(Path("scans/thick").iterdir(), SeriesInstanceUID="1.2.3")
    assert prepare(HEADER + "1.2.3,6,122,-274,9\n") == 0
    assert boxes() == {thin: BALL.boxes().tolist()}

    edit_dicom(Path("scans/thick").iterdir(), SeriesNumber=2)
    assert prepare("patient id,column,row,instance,diameter\nphantom,32.5,24.4,6,9\n") == 1  # Which series' sixth?
    assert prepare("patient id,series,column,row,instance,diameter\nphantom,2,32.5,24.4,6,9\n") == 0
    np.testing.assert_allclose(boxes()[thin], BALL.boxes(), atol=0.3)
    assert read_datalist("list.earlier-1.json").training[0]["seriesuid"] == thin


def test_a_row_with_no_position_ties_a_clear_scan_to_its_patient(scans):
    assert prepare("scan,patient,x,y,z,size\n007,A,6,122,-274,9\n008,A,,,,\n") == 0
    assert [item["patient"] for item in read_datalist("list.json").training] == ["A", "A"]


def test_labels_that_could_be_either_scans_are_refused(scans, capsys):
    write_markups(Path("marks/008"), "7", BALL, "score")
    assert prepare("marks") == 1
    assert "named after 007, but lies in the folder of 008" in capsys.readouterr().err
    assert prepare("ID,Name of scan,x,y,z,size\n1,007,6,122,-274,9\n") == 1
    assert "counts the rows" in capsys.readouterr().err


def test_masks_on_any_grid_and_unlabelled_scans(scans):
    mask = ball_scan(BALL, (50, 50, 50), grid_affine((18, 110, -286), (-0.5, 0.5, 0.5)))
    write_nifti(Scan((mask.hu > -405).astype(np.uint8), mask.affine), Path("masks/007_seg.nii.gz"))
    assert prepare("masks") == 0
    assert boxes().keys() == {"007"}
    np.testing.assert_allclose(boxes()["007"], BALL.boxes(), atol=0.1)


def test_a_corrected_box_takes_the_place_of_its_original(scans):
    write_markups(Path("marks"), "007", Nodules.of([(0, 110, -280)], 5.0), "score")
    write_markups(Path("marks"), "008", Nodules.of(), "score")
    content = json.loads(Path("marks/007.mrk.json").read_text())
    content["markups"][0] |= {"coordinateSystem": "RAS", "center": [-6, -122, -274], "size": [8, 9, 10]}
    Path("marks/007_roi1.mrk.json").write_text(json.dumps(content))  # Slicer saves each ROI under its name.
    assert prepare("marks") == 0
    assert boxes() == {"007": BALL.boxes().tolist(), "008": []}


def voxel_row():
    return "007,{:.1f},{:.1f},{:.1f},9\n".format(*indices_from_lps(ball_scan(BALL).affine, BALL.center_lps_mm[0]))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("007,6,122,-100,9\n", "1 of 1 nodules lie outside their scans, such as 007"),
        ("007,-6,-122,-274,9\n", "look like RAS"),
        (voxel_row(), "look like voxel indices"),
        ("007,6,122,-274,9\nOO8,6,122,-274,9\n", "match no scan: 'OO8'"),
        ("007,6,122,-274,0.9\n", "in mm, not cm"),
        ("x,6,122,-274,9\n", "No id in t.csv"),
    ],
)
def test_what_would_ruin_a_training_is_caught(rows, cause, scans, capsys):
    assert prepare(HEADER + rows) == 1
    assert cause in capsys.readouterr().err
    assert not Path("list.json").exists()


def test_ras_is_caught_even_where_it_falls_inside_the_scan(capsys):
    ball = Nodules.of([(12, 10, 0)], 9.0)
    write_nifti(ball_scan(ball, affine=grid_affine(-25, (0.8, 0.9, 1.75))), Path("scans/a.nii"))
    assert prepare(HEADER + "a,-12,-10,0,9\n") == 1
    assert "look like RAS" in capsys.readouterr().err
    assert prepare("t.csv", "--frame", "ras") == 0
    assert boxes() == {"a": ball.boxes().tolist()}
    assert prepare("t.csv", "--frame", "lps") == 0


def test_a_bad_scan_is_named_and_the_others_are_listed(scans, caplog):
    Path("scans/009.nii").write_text("not a scan")
    assert prepare(HEADER + "007,6,122,-274,9\n") == 1
    assert boxes().keys() == {"007", "008"}
    assert "009.nii" in caplog.text


def test_luna16_subsets_become_folds_even_from_a_partial_download():
    for fold in (2, 5, 9):
        write_nifti(ball_scan(BALL), Path(f"scans/subset{fold}/1.3.6.1.4.1.{fold}.nii"))
    assert prepare(HEADER + "".join(f"1.3.6.1.4.1.{fold},6,122,-274,9\n" for fold in range(10))) == 0
    data = read_datalist("list.json")
    assert [[item["fold"] for item in part] for part in (data.training, data.validation)] == [[5, 9], [2]]
    split = fold_split(folds_of(data.training + data.validation), test=9)
    assert [[item["fold"] for item in part] for part in (split.training, split.validation)] == [[5], [2]]


@given(st.lists(st.integers(0, 12), min_size=2, max_size=40).filter(lambda patients: len(set(patients)) > 1))
def test_splits_and_folds_are_by_patient(patients):
    items = [{"image": f"{n}.nii", "patient": f"P{patient}"} for n, patient in enumerate(patients)]
    split = split_by_patient(items)
    assert split.training
    assert split.validation
    for parts in ([split.training, split.validation], list(folds_of(items, 4).values())):
        assert sum(map(len, parts)) == len(items)
        assert sum(len({item["patient"] for item in part}) for part in parts) == len(set(patients))


@pytest.mark.parametrize(("drawn_on", "chosen", "kept"), [(0, 1, True), (1, 0, True), (0, 2, False), (0, 3, True)])
def test_labels_move_to_the_reconstruction_that_series_chooses(drawn_on, chosen, kept):
    thin = ball_scan(BALL)
    scans = (
        thin,
        Scan(thin.hu[:, :, ::2], thin.affine @ grid_affine(0, (1, 1, 2))),
        *(Scan(thin.hu[:, :, :top], thin.affine) for top in (8, 20)),
    )
    ids = [write_dicom_series(scan, Path(f"scans/{n}"), f"series {n}") for n, scan in enumerate(scans)]
    edit_dicom(Path("scans").rglob("*.dcm"), PatientID="p", StudyInstanceUID="1.2", FrameOfReferenceUID="1.3")
    assert prepare(f"{HEADER}{ids[drawn_on]},6,122,-274,9\n", "--series", ids[chosen]) == 0
    assert boxes() == {ids[chosen]: BALL.boxes().tolist() * kept}
