import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import highdicom
import numpy as np
import pytest

from custom_components.api import NoduleFinder
from custom_components.cli import COMMANDS
from custom_components.detection import Detector
from custom_components.geometry import Nodules, grid_affine
from custom_components.io import Scan
from custom_components.phantoms import write_dicom_series, write_nifti
from custom_components.tables.annotations import read_annotations, read_detections
from helpers import (
    BALL,
    BUNDLES,
    FPN,
    HEADER,
    WEAK_EM,
    ball_scan,
    edit_dicom,
    nodules_command,
    read_rows,
    workflow,
    written_series,
)

PUBLISHED = ["detections.csv", "findings.csv", "scans.csv"]


def detect(*words):
    return nodules_command("detect", *words, "--out", "out", "--bundle", WEAK_EM)


@pytest.mark.parametrize(("bundle", "target"), [(WEAK_EM, 0.85), (FPN, 0.90)])
def test_the_shipped_weights_on_the_real_validation_scans(bundle, target, real_data):
    assert nodules_command("detect", real_data / "scans/validation", "--out", "out", "--bundle", bundle) == 0
    tables = real_data / "luna16"
    labels = "--annotations", tables / "annotations.csv", "--excluded", tables / "annotations_excluded.csv"
    assert nodules_command("score", "out/detections.csv", *labels, "--scans", "out/scans.csv", "--out", "out") == 0
    score = json.loads(Path("out/froc.json").read_text())
    assert (score["counts"]["found"], score["counts"]["scans"]) == (8, 4)
    assert score["cpm"] >= target
    (dicom,) = (row["seriesuid"] for row in read_rows("out/scans.csv") if row["patient_id"] == "LIDC-IDRI-0005")
    shown = json.loads(Path(f"out/markups/{dicom}.mrk.json").read_text())["markups"]
    assert read_annotations(labels[1])[dicom].contain(np.array([one["center"] for one in shown])).any(axis=1).all()


@pytest.mark.parametrize("bundle", BUNDLES)
def test_the_command_the_config_and_the_api_agree(bundle):
    write_nifti(ball_scan(BALL), Path("$a@b.nii"))
    assert nodules_command("detect", "$a@b.nii", "--out", "$out", "--bundle", bundle) == 0
    workflow(bundle, "inference", dataset_dir=".", output_dir="other").run()
    for name in (*PUBLISHED, "report.html"):
        assert Path("$out", name).read_bytes() == Path("other", name).read_bytes()
    assert Path("other/detections.csv").read_text().startswith(HEADER.replace("\n", ",probability\n"))
    found = read_detections(Path("other/detections.csv"))["$a@b"]
    assert list(found.rows()) == list(NoduleFinder(bundle)("$a@b.nii").rows())
    np.testing.assert_allclose(found.boxes()[0], BALL.boxes()[0], atol=1.5)


def test_a_bad_scan_stops_nothing_and_counts_as_missed(capsys):
    Path("in").mkdir()
    Path("in/a.nii").write_text("damaged")
    write_nifti(ball_scan(BALL), Path("in/b.nii"))
    write_nifti(ball_scan(Nodules.of(), (40, 40, 10), grid_affine(0, (1, 1, 5))), Path("in/c.nii"))
    write_dicom_series(ball_scan(BALL), Path("in/mr"))
    edit_dicom(Path("in/mr").iterdir(), Modality="MR")
    assert detect("in") == 1
    assert capsys.readouterr().err == "nodules: error: 1 of 4 scans failed; see out/scans.csv\n"
    scans = read_rows("out/scans.csv")
    assert [row["status"] for row in scans] == ["failed", "ok", "ok", "skipped"]
    assert "no lungs" in scans[1]["message"]
    assert "slices of 5 mm" in scans[2]["message"]

    Path("t.csv").write_text(HEADER + "a,6,122,-274,9\nb,6,122,-274,9\n")
    assert (
        nodules_command(
            "score", "out/detections.csv", "--annotations", "t.csv", "--scans", "out/scans.csv", "--out", "s"
        )
        == 0
    )
    score = json.loads(Path("s/froc.json").read_text())
    assert (score["sensitivity"], score["counts"]["scans"]) == ([0.5] * 7, 3)
    assert Path("s/froc.png").read_bytes().startswith(b"\x89PNG")


def test_labels_in_ras_on_a_skipped_reconstruction_count_in_detect_and_in_score():
    thin = ball_scan(BALL)
    write_dicom_series(thin, Path("in/thin"))
    write_dicom_series(Scan(thin.hu[:, :, ::3], thin.affine @ grid_affine(0, (1, 1, 3))), Path("in/thick"))
    edit_dicom(Path("in/thick").iterdir(), SeriesInstanceUID="1.2.3")
    Path("t.csv").write_text(HEADER + "1.2.3,-6,-122,-274,9\n")
    assert detect("in", "--annotations", "t.csv") == 0
    assert "1 labelled nodule lies outside" in Path("out/scans.csv").read_text()
    assert detect("in", "--annotations", "t.csv", "--frame", "ras") == 0
    labels = "--annotations", "t.csv", "--frame", "ras", "--scans", "out/scans.csv"
    assert nodules_command("score", "out/detections.csv", *labels, "--out", "s") == 0
    assert json.loads(Path("s/froc.json").read_text())["cpm"] == 1
    for name in ("froc.json", "froc_nodules.csv"):
        assert Path("s", name).read_text() == Path("out", name).read_text()


def test_a_zipped_exam_whose_best_series_is_damaged_is_searched_and_scored_once():
    exam = {"StudyDate": "20240115", "AccessionNumber": "A200", "StudyInstanceUID": "1.9"}
    thin = written_series(ball_scan(BALL), "exam/thin", SeriesInstanceUID="1.9.2", **exam)
    thin[3].write_bytes(thin[3].read_bytes()[:-20])
    spare = written_series(ball_scan(BALL), "exam/spare", SeriesInstanceUID="1.9.3", SliceThickness=3, **exam)
    edit_dicom([shutil.copy(spare[2], "exam/spare/again")], RescaleIntercept=-1020)
    shutil.make_archive("in/Doe_Jane", "zip", "exam")
    Path("in/Roe.7z").touch()
    Path("t.csv").write_text(HEADER + "1.9.2,6,122,-274,9\n")
    assert detect("in", "--annotations", "t.csv") == 1

    searched, damaged, unopened = read_rows("out/scans.csv")
    assert [row["status"] for row in (searched, damaged, unopened)] == ["ok", "failed", "failed"]
    assert [searched[name] for name in ("study_date", "accession_number", "study_uid")] == list(exam.values())
    assert "two different images" in searched["message"]
    assert damaged["searched_instead"] == "1.9.3"
    assert not re.search("Doe|Roe", Path("out/scans.csv").read_text())
    assert Path("out/sr/1.9.3.dcm").exists()
    labels = "--annotations", "t.csv", "--scans", "out/scans.csv"
    assert nodules_command("score", "out/detections.csv", *labels, "--out", "s") == 0
    score = json.loads(Path("s/froc.json").read_text())
    assert (score["cpm"], score["counts"]["scans"]) == (1, 1)
    assert score == json.loads(Path("out/froc.json").read_text())


def test_an_interrupted_batch_goes_on_and_earlier_results_are_kept(monkeypatch):
    for number in range(4):
        write_nifti(ball_scan(BALL, seed=number), Path(f"in/{number}.nii"))
    assert detect("in") == 0
    whole = [Path("out", name).read_bytes() for name in PUBLISHED]
    searches, search = [], Detector.detect

    def interrupted_once(*arguments):
        searches.append(1)
        if len(searches) == 4:
            raise KeyboardInterrupt
        return search(*arguments)

    monkeypatch.setattr(Detector, "detect", interrupted_once)
    assert detect("in") == 130
    assert [Path("out", name).read_bytes() for name in PUBLISHED] == whole
    write_nifti(ball_scan(BALL, seed=1), Path("in/1.nii"))  # A file that was written again is searched again.
    assert detect("in") == 0
    assert len(searches) == 4 + 2
    for folder in ("out", "out/earlier-1"):
        assert [Path(folder, name).read_bytes() for name in PUBLISHED] == whole
    assert len(list(Path("out/markups").iterdir())) == len(list(Path("out/masks").iterdir())) == 4


@pytest.mark.parametrize("stripped", [{}, {"FrameOfReferenceUID": None}])
def test_sr_markups_and_image_numbers_and_only_dicom_objects_name_the_patient(stripped):
    series = write_dicom_series(ball_scan(BALL), Path("in/Zzyzx/a"), "a")
    clear = write_dicom_series(ball_scan(Nodules.of()), Path("in/Zzyzx/b"), "b")
    write_dicom_series(ball_scan(BALL), Path("in/Zzyzx/c"), "c")
    person = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Zzyzx^Phäntom", "PatientBirthDate": "19510203"}
    edit_dicom(Path("in").rglob("*.dcm"), **person, **stripped)
    Path("in/Zzyzx/c/0009.dcm").unlink()
    Path("in/Zzyzx/c/0010.dcm").rename("in/Zzyzx/c/Zzyzx.CT.0010.IMA")
    Path("in/Zzyzx/d.nii").write_text("damaged")
    assert detect("in", "in/Zzyzx/absent") == 1

    assert read_rows("out/findings.csv")[0]["image_number"] == "16"
    (roi,) = json.loads(Path(f"out/markups/{series}.mrk.json").read_text())["markups"]
    np.testing.assert_allclose(roi["center"] + roi["size"], BALL.boxes()[0], atol=1.5)
    report = highdicom.sr.srread(f"out/sr/{series}.dcm")
    (group,) = report.content.get_volumetric_roi_measurement_groups()
    expected = np.divide(np.add(roi["center"][:2], (20, -100)), (0.8, 0.9)) + 0.5 if stripped else roi["center"]
    np.testing.assert_allclose(group.get_measurements()[0].referenced_coordinates[0].value[0], expected, atol=1e-3)
    measured = {one.name.value: one.value for one in group.get_measurements()}
    assert measured["81827009"] == pytest.approx(roi["size"][0], abs=0.01)
    assert 50 < measured["111012"] <= 100
    assert (group.finding_type.value, report.PatientName) == ("27925004", "Zzyzx^Phäntom")
    assert highdicom.sr.srread(f"out/sr/{clear}.dcm").content.get_planar_roi_measurement_groups() == []
    others = [path.read_bytes() for path in Path("out").rglob("*.*") if path.suffix != ".dcm"]
    assert not any(b"Zzyzx" in content or b"19510203" in content for content in others)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--weights", "a.nii"], "is damaged"),
        (["--overlay", "paper.json"], "does not fit"),
        (["--overlay", "absent.json"], "no config named"),
        (["--overlay", "a.nii"], "Cannot use the config"),
        (["--threshold", "50"], "from 0 to 1"),
    ],
)
def test_a_wrong_option_is_one_line_and_writes_no_result(options, cause, capsys):
    write_nifti(ball_scan(BALL), Path("a.nii"))
    assert detect("a.nii", *options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not Path("out/detections.csv").exists()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit):
        nodules_command(command, "--help")
    assert f"example:\n  nodules {command} " in capsys.readouterr().out


WATCHED = """
import os, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request"):
        with open("connection.txt", "w") as seen:  # A forked child keeps this hook, but its status is not seen.
            print(event, arguments, file=seen)
        os._exit(3)
sys.addaudithook(watch)
from custom_components.cli import main
status = main(sys.argv[1:])
print(*(name for name in ("torch", "monai", "openvino", "openvino_telemetry") if sys.modules.get(name)))
sys.exit(status)
"""


def watched(*words):
    """The heavy modules that a command loads, run outside CI, and stopped before it could open a connection."""
    Path("home").mkdir(exist_ok=True)
    outside_ci = {"PATH": os.environ["PATH"], "HOME": str(Path("home").resolve())}
    done = subprocess.run([sys.executable, "-c", WATCHED, *words], env=outside_ci, capture_output=True, text=True)
    assert not Path("connection.txt").exists(), Path("connection.txt").read_text()
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1].split()


def test_nothing_opens_a_connection_and_only_detection_loads_torch():
    series = write_dicom_series(ball_scan(BALL), Path("in"))
    Path("t.csv").write_text(f"seriesuid,x,y,z,diameter,lobe,slice\n{series},6,122,-274,9,RUL,16\n")
    assert watched("detect", "in", "--out", "out") == ["torch", "monai", "openvino"]
    assert not Path("home/intel").exists()  # where OpenVINO's telemetry keeps its client id
    assert (
        watched("score", "out/detections.csv", "--annotations", "t.csv", "--scans", "out/scans.csv", "--out", "s") == []
    )
    assert watched("compare", "out", "out", "--annotations", "t.csv", "--out", "s") == []
    assert watched("prepare", "in", "--annotations", "t.csv", "--out", "list.json") == []
    assert watched("weak-labels", "in", "--table", "t.csv", "--out", "weak.json") == []


def test_the_options_for_labels_reach_the_score_and_the_report():
    other = Nodules.of([(-8.0, 135.0, -285.0)], 9.0)
    write_nifti(ball_scan(Nodules.join([BALL, other])), Path("a.nii"))
    Path("t.csv").write_text("Fall,x,y,z,size,reader\na,6,122,-274,9,A\na,6,122,-274,9,B\na,20,140,-260,5,B\n")
    options = ["--annotations", "t.csv", "--column", "seriesuid=Fall", "--min-readers", "2", "--incomplete"]
    assert nodules_command("detect", "a.nii", "--bundle", WEAK_EM, "--out", "out", *options) == 0
    counts = json.loads(Path("out/froc.json").read_text())["counts"]
    assert (counts["nodules"], counts["found"], counts["false_positives"]) == (1, 1, 0)
    assert '"verdict":"unlabelled"' in Path("out/report.html").read_text()
    assert '"complete":false' in Path("out/report.html").read_text()
