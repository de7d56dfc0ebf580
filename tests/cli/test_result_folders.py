from pathlib import Path

import numpy as np

from custom_components.geometry import Nodules
from custom_components.inference import writer
from custom_components.io.volume_files import read_volume
from custom_components.phantoms import write_dicom_series, write_nifti
from helpers import BALL, WEAK_EM, ball_item, ball_scan, nodules_command, read_rows


def detect(out):
    return nodules_command("detect", "in", "--out", out, "--bundle", WEAK_EM)


def files_of_scans(folder):
    return {str(path.relative_to(folder)) for name in ("masks", "seg", "sr") for path in Path(folder, name).glob("*")}


def test_results_within_the_input_are_no_scans_and_a_rerun_leaves_none_stale(monkeypatch):
    uid = write_dicom_series(ball_scan(BALL), Path("in/series"))
    write_nifti(ball_scan(BALL), Path("in/a.nii"))
    assert detect("in/results") == 0
    first = files_of_scans("in/results")
    assert first == {"masks/a.nii.gz", f"masks/{uid}.nii.gz", f"seg/{uid}.dcm", f"sr/{uid}.dcm"}
    labels, affine = read_volume(Path(f"in/results/masks/{uid}.nii.gz"))
    finding = next(row for row in read_rows("in/results/findings.csv") if row["seriesuid"] == uid)
    volume_mm3 = np.count_nonzero(labels == int(finding["number"])) * np.linalg.det(affine)
    assert abs(volume_mm3 - float(finding["volume_mm3"])) < 0.02 * volume_mm3

    def interrupt(*_):
        raise KeyboardInterrupt

    Path("in/a.nii").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(writer.Batch, "add", interrupt)
        assert detect("in/results") == 130
    assert list(Path("in/results/.unfinished").glob("*/seg/*.dcm"))
    monkeypatch.setattr("custom_components.outputs.scan_files.write_segmentation", lambda *_: [][0])
    assert detect("in/results") == 0
    (row,) = read_rows("in/results/scans.csv")
    assert (row["status"], "no DICOM SEG was written" in row["message"]) == ("ok", True)
    assert files_of_scans("in/results") == {f"masks/{uid}.nii.gz", f"sr/{uid}.dcm"}
    assert files_of_scans("in/results/earlier-1") == first


def test_a_data_sets_own_masks_are_not_replaced(capsys):
    write_nifti(ball_scan(BALL), Path("in/a.nii"))
    write_nifti(ball_scan(Nodules.of()), Path("data/masks/a.nii.gz"))
    assert detect("data") == 1
    assert "data/masks is not from an earlier run" in capsys.readouterr().err
    assert [str(path) for path in Path("data").rglob("*")] == ["data/masks", "data/masks/a.nii.gz"]


def test_a_mistyped_input_stops_the_command_and_leaves_earlier_results_in_place(capsys):
    ball_item(".", "a")
    assert nodules_command("detect", "a.nii", "--out", "out") == 0
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    for command in (["detect"], ["measure", "--annotations", "out/markups", "--reviewed"]):
        assert nodules_command(*command, "typo.nii", "--out", "out") == 1
        assert "There is no file or folder typo.nii" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()} == before
