import json
from pathlib import Path

import pytest
from label_helpers import ball, mask, series, written

from helpers import nodules_command

UID = "1.2.3.4.5.6.1"


@pytest.fixture(autouse=True)
def _results():
    written("d.csv", f"seriesuid,coordX,coordY,coordZ,probability\n{UID},-18,80,-135,0.8\n{UID},3,70,-126,0.9\n")
    rows = f"{UID},ok,P1,20240115,A200\n1.2.3.4.5.6.2,ok,P1,20230201,A100\n"
    written("s.csv", "seriesuid,status,patient_id,study_date,accession_number\n" + rows)


def score(annotations, *options):
    path = written("t.csv", annotations) if "\n" in annotations else annotations
    if nodules_command("score", "d.csv", "--annotations", path, "--scans", "s.csv", "--out", ".", *options):
        return None
    counts = json.loads(Path("froc.json").read_text())["counts"]
    return [counts[name] for name in ("scans", "nodules", "found", "false_positives")]


def test_rows_find_their_exams_in_scans_csv_and_count_once():
    assert score("patient,study date,x,y,z,volume\n" + "P1,2024-01-15,-18,80,-135,268\n" * 2) == [2, 1, 1, 1]
    assert score("accession,x,y,z,size\nA100,-18,80,-135,8\n") == [2, 1, 0, 2]


def test_centimetres_are_refused(capsys):
    assert score("accession,x,y,z,size\nA200,-18,80,-135,0.8\n") is None
    assert "not cm" in capsys.readouterr().err


def test_scans_with_no_label_file_are_left_out_and_incomplete_ones_give_no_false_positive():
    mask("masks/A200.nii", ball())
    assert score("masks") == [1, 1, 1, 1]
    assert score("masks", "--incomplete") == [1, 1, 1, 0]


def test_pixels_need_the_images(capsys):
    series(UID, AccessionNumber="A200")
    table = "accession,column,row,image,size\nA200,16,40,11,8\n"
    assert score(table) is None
    assert "--images" in capsys.readouterr().err
    assert score(table, "--images", "scans") == [2, 1, 1, 1]


def test_ras_coordinates_are_noticed(capsys):
    table = "accession,x,y,z,size\nA200,18,-80,-135,8\n"
    assert score(table) is None
    assert "--frame ras" in capsys.readouterr().err
    assert score(table, "--frame", "ras") == [2, 1, 1, 1]
    assert score(table, "--frame", "lps") == [2, 1, 0, 2]


def test_a_mistyped_id_stops_it_but_the_uids_of_other_folds_do_not(capsys):
    table = "id,x,y,z,size\nA200,-18,80,-135,8\n{},3,70,-126,6\n"
    assert score(table.format("A10O")) is None
    assert "--partial" in capsys.readouterr().err
    assert score(table.format("A10O"), "--partial") == score(table.format("1.2.3.4.5.6.9")) == [2, 1, 1, 1]


def test_typed_ids_of_other_folds_are_only_counted():
    rows = "".join(f"A{number},-18,80,-135,8\n" for number in (200, 101, 102, 103))
    assert score(f"id,x,y,z,size\n{rows}") == [2, 1, 1, 1]
    assert score("id,x,y,z,size\nA200,-18,80,-135,8\nA010,3,70,-126,6\n") is None
