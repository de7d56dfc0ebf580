"""Measuring through the commands, the configs and the Python interface."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from label_helpers import decisions, judged, markups, written

from custom_components.api import MeasurementWarning, NoduleFinder, NoduleMeasurer
from custom_components.bundle_files import bundle_folder
from custom_components.detection import Detector
from custom_components.errors import InputError
from custom_components.geometry import Nodules, Outline, indices_from_lps
from custom_components.geometry.frames import values_at
from custom_components.geometry.outlines import piece_at
from custom_components.io import Scan
from custom_components.measurement import Segmentation
from custom_components.phantoms import write_dicom_series, write_nifti
from custom_components.segmentation import Segmenter
from custom_components.tables.datalists import item_nodules, read_datalist
from helpers import BUNDLES, FPN, TORCH, WEAK_EM, ball_scan, nodules_command, points_of, read_json, read_rows, workflow

pytestmark = pytest.mark.filterwarnings("ignore::custom_components.api.CoverageWarning")

SMALL = [-8.0, 135.0, -285.0]
LARGE = [12.0, 118.0, -270.0]
EMPTY = [20.0, 140.0, -290.0]
BEYOND = [12.0, 118.0, 50.0]
BALLS = Nodules.of([SMALL, LARGE], [7.0, 12.0])
TABLES = ["detections.csv", "findings.csv", "scans.csv"]


@pytest.fixture(autouse=True)
def _scans(_seeded_and_away_from_the_checkout):
    for seed, name in enumerate("ab"):
        write_nifti(ball_scan(BALLS, seed=seed), Path(f"in/{name}.nii"))


@pytest.fixture
def looked_at(monkeypatch):
    """Outlines by density in the network's place, so that results do not depend on its weights. Lists its points."""
    points = []

    def by_density(_, scan, point, diameter_mm=np.nan):
        points.append(point.tolist())
        index = indices_from_lps(scan.affine, point)
        if values_at(scan.hu, index[None])[0] < -400:
            return None
        occupancy = piece_at(np.clip((scan.hu + 800) / 790, 0, 1), index)
        return Segmentation(Outline.of(occupancy, scan.affine), "solid", False)

    monkeypatch.setattr(Segmenter, "__call__", by_density)
    return points


def table(*rows, header="seriesuid,coordX,coordY,coordZ"):
    lines = [",".join(map(str, [name, *point, *rest])) for name, point, *rest in rows]
    return written("t.csv", "\n".join([header, *lines]) + "\n")


def measure(annotations, *options):
    return nodules_command("measure", "in", "--annotations", annotations, "--out", "out", *options)


def column(name, file="out/findings.csv"):
    return [row[name] for row in read_rows(file)]


def numbers(name, file="out/findings.csv"):
    return [float(cell or "nan") for cell in column(name, file)]


def test_the_shipped_weights_size_points_alike_by_command_config_and_python(monkeypatch):
    monkeypatch.delattr(Detector, "__init__")
    table(("a", LARGE), ("a", SMALL))
    assert measure("t.csv") == 0
    np.testing.assert_allclose(numbers("diameter_mm"), [12, 7], rtol=0.2)
    for bundle in BUNDLES:
        workflow(bundle, "measure", dataset_dir="in", annotations="t.csv", output_dir=bundle).run()
        assert [Path(bundle, name).read_text() for name in TABLES] == [Path("out", name).read_text() for name in TABLES]
    measured = NoduleMeasurer()("in/a.nii", [LARGE, SMALL])
    assert [round(one.volume_mm3, 2) for one in measured] == numbers("volume_mm3")
    record = read_json("out/run.json")
    shipped = hashlib.sha256((bundle_folder(FPN) / "models/measurement.pt").read_bytes()).hexdigest()
    assert (record["bundle"], record["weights_sha256"]) == (FPN, shipped)


def test_rows_keep_their_order_places_and_sizes_and_go_straight_to_prepare(looked_at):
    rows = [("b", SMALL, ""), ("a", LARGE, 13.5), ("b", LARGE, ""), ("a", SMALL, ""), ("b", SMALL, "")]
    assert measure(table(*rows, header="id,x,y,z,size")) == 0
    for file in ("out/detections.csv", "out/findings.csv"):
        assert column("seriesuid", file) == [name for name, *_ in rows]
        assert np.transpose([numbers(f"coord{axis}", file) for axis in "XYZ"]).tolist() == [row[1] for row in rows]
        np.testing.assert_allclose(numbers("diameter_mm", file), [7, 13.5, 12, 7, 7], atol=0.2)
        assert nodules_command("prepare", "in", "--annotations", file, "--out", "list.json") == 0
        data = read_datalist("list.json")
        sizes = {item["seriesuid"]: item_nodules(item, "box").diameter_mm for item in data.training + data.validation}
        np.testing.assert_allclose([sizes["a"], sizes["b"]], [[13.5, 7], [7, 12]], atol=0.2)
    np.testing.assert_allclose(numbers("long_axis_mm"), [7, 12, 12, 7, 7], atol=0.4)
    assert column("number") == ["1", "1", "2", "2", "3"]
    assert column("lung_rads") == ["3", "4A", "4A", "3", "3"]
    assert column("caution") == ["", "", "", "", "its outline overlaps that of finding 1"]


def test_what_cannot_be_measured_keeps_its_row_and_says_why(looked_at):
    rows = [("a", BEYOND, 20), ("a", EMPTY, ""), ("a", SMALL, ""), ("a", EMPTY, 16)]
    assert measure(table(*rows, header="id,x,y,z,size")) == 0
    assert column("caution") == [
        "it lies outside the scan",
        "no outline was found; its diameter is only an estimate",
        "",
        "no outline was found",
    ]
    assert list(map(bool, column("volume_mm3"))) == [False, False, True, False]
    assert column("lung_rads") == ["", "", "3", "4B"]
    measured, unlabelled = read_rows("out/scans.csv")
    assert "3 of 4 given nodules could not be measured" in measured["message"]
    assert (measured["status"], measured["lung_rads"]) == ("ok", "")
    assert (unlabelled["status"], unlabelled["message"]) == ("skipped", "the labels give no nodule for it")


@pytest.mark.parametrize(
    ("name", "options", "status"),
    [("c", [], "failed"), ("c", ["--partial"], "skipped"), ("1.2.3.4.5.6", [], "skipped")],
)
def test_a_label_whose_scan_is_missing_has_a_row_and_stops_no_other(name, options, status, looked_at):
    assert measure(table((name, SMALL), ("a", SMALL), (name, LARGE)), *options) == int(status == "failed")
    missing = read_rows("out/scans.csv")[-1]
    assert (missing["seriesuid"], missing["status"]) == (name, status)
    assert "its 2 nodules are not measured" in missing["message"]
    assert column("seriesuid") == ["a"]


def test_a_damaged_scan_fails_only_if_it_has_nodules_to_measure(looked_at):
    written("in/b.nii", "damaged")
    assert measure(table(("a", SMALL))) == 0
    assert measure(table(("b", SMALL), ("a", SMALL))) == 1
    assert column("status", "out/scans.csv") == ["failed", "ok"]
    assert "its 1 given nodule is not measured" in column("message", "out/scans.csv")[0]


def test_a_readers_diameter_decides_the_category_as_it_does_in_the_report(looked_at):
    findings = judged(SMALL, "accepted", 16.0), judged(LARGE, "accepted") | {"corrected_diameter_mm": 16.0}
    assert measure(decisions("d.json", *findings, seriesuid="a")) == 0
    assert column("lung_rads") == ["3", "4B"]
    np.testing.assert_allclose(numbers("mean_diameter_mm"), [7, 12], atol=0.4)


def test_positions_in_ras_get_a_note_until_the_frame_is_given(looked_at):
    table(("a", np.multiply(LARGE, (-1, -1, 1))))
    assert measure("t.csv") == 0
    assert "--frame ras" in column("message", "out/scans.csv")[0]
    assert measure("t.csv", "--frame", "ras") == 0
    assert numbers("long_axis_mm") == [pytest.approx(12, abs=0.4)]
    assert "--frame" not in column("message", "out/scans.csv")[0]


def test_masks_keep_their_size_and_slicers_points_get_one(looked_at):
    scan = ball_scan(BALLS)
    drawn = np.linalg.norm(points_of(scan.hu.shape, scan.affine) - LARGE, axis=-1) < 5
    write_nifti(Scan(drawn.astype(np.uint8), scan.affine), Path("labels/a.nii"))
    markups("labels/b.mrk.json", {"type": "Fiducial", "controlPoints": [{"position": one} for one in (LARGE, SMALL)]})
    assert measure("labels") == 0
    assert column("seriesuid") == ["a", "b", "b"]
    np.testing.assert_allclose(numbers("diameter_mm"), [10, 12, 7], atol=0.2)
    np.testing.assert_allclose(numbers("long_axis_mm"), [12, 12, 7], atol=0.4)


def test_readers_vote_only_when_asked(looked_at, capsys):
    table(("a", SMALL, "A"), ("a", LARGE, "A"), ("a", np.add(LARGE, 1), "B"), header="id,x,y,z,reader")
    assert measure("t.csv") == 0
    assert len(column("number")) == 3
    assert measure("t.csv", "--min-readers", 2) == 0
    assert (numbers("coordX"), numbers("diameter_mm")) == ([12.5], [pytest.approx(12, abs=0.2)])
    assert measure(table(("a", SMALL)), "--min-readers", 2) == 1
    assert "name no readers" in capsys.readouterr().err


def test_only_accepted_findings_are_measured_and_the_readers_type_wins(looked_at, phantom):
    write_nifti(phantom.scan, Path("in/case1.nii"))
    small, middle, large = phantom.nodules.center_lps_mm.tolist()
    accepted = judged(large, "accepted", 17.0) | {"type": "ground-glass"}
    assert measure(decisions("d.json", judged(small, "rejected"), accepted, judged(middle, "unsure"))) == 0
    assert looked_at == [large]
    (row,) = read_rows("out/findings.csv")
    assert (row["type"], row["lung_rads"], row["diameter_mm"]) == ("ground-glass", "2", "17.0")
    assert "the model says solid" in row["caution"]
    assert row["estimated_lobe"][0] == "RL"[large[0] > 0]
    assert column("lung_rads", "out/scans.csv")[0] == "2"


@pytest.mark.parametrize(("read", "category"), [(True, "1"), (False, "")])
def test_a_scan_with_no_accepted_finding_is_negative_only_if_it_was_read(read, category, phantom):
    write_nifti(phantom.scan, Path("in/case1.nii"))
    assert measure(decisions("d.json", judged(EMPTY, "rejected"), read=read)) == 0
    assert column("lung_rads", "out/scans.csv")[0] == category


def test_dicom_gets_the_files_of_detect_and_none_states_a_score(looked_at):
    series = write_dicom_series(ball_scan(BALLS), Path("dicom"))
    written("t.csv", f"seriesuid,column,row,instance_number\n{series},40,20,18\n")
    assert nodules_command("measure", "dicom", "--annotations", "t.csv", "--out", "out") == 0
    assert (looked_at, column("image_number")) == ([[12, 118, -270.25]], ["18"])
    workflow(WEAK_EM, "inference", dataset_dir="dicom", output_dir="found", **TORCH).run()
    files, wanted = (sorted(path.relative_to(out) for path in Path(out).rglob("*")) for out in ("out", "found"))
    assert files == wanted
    assert {"seg", "sr", "masks"} <= set(map(str, files))
    for name in (f"sr/{series}.dcm", f"markups/{series}.mrk.json"):
        stated = [re.search(rb"score \d|Certainty", Path(out, name).read_bytes()) for out in ("out", "found")]
        assert list(map(bool, stated)) == [False, True]
    assert '"given":true' in Path("out/report.html").read_text()


def test_an_interrupted_batch_measures_again_only_the_scans_whose_labels_changed(looked_at, monkeypatch):
    write_nifti(ball_scan(BALLS), Path("in/c.nii"))
    outline = Segmenter.__call__

    def interrupted_at_the_third(*arguments):
        if len(looked_at) == 2:
            raise KeyboardInterrupt
        return outline(*arguments)

    monkeypatch.setattr(Segmenter, "__call__", interrupted_at_the_third)
    assert measure(table(("a", SMALL), ("b", SMALL), ("c", SMALL))) == 130
    monkeypatch.setattr(Segmenter, "__call__", outline)
    assert measure(table(("a", SMALL), ("b", LARGE), ("c", SMALL))) == 0
    assert looked_at[2:] == [LARGE, SMALL]
    np.testing.assert_allclose(numbers("diameter_mm"), [7, 12, 7], atol=0.2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["measure", "--annotations", "t.csv", "--measurement-weights", "absent.pt"], "there is no file"),
        (["measure", "--annotations", "t.csv", "--measurement-weights", "model.pt"], "holds no segmenter"),
        (["measure", "--annotations", "t.csv", "--measurement-weights", "t.csv"], "damaged"),
        (["measure", "--annotations", "other.csv"], "matches a scan"),
        (["measure", "--annotations", "negative.csv"], "line 3"),
        (["measure", "--annotations", "scored.csv"], "--reviewed"),
        (["detect", "--weights", "measurement.pt"], "Give it as --measurement-weights"),
    ],
)
def test_wrong_input_is_one_line_and_writes_no_result(words, cause, capsys):
    shutil.copytree(bundle_folder(FPN) / "models", ".", dirs_exist_ok=True)
    Path(table(("z", SMALL))).rename("other.csv")
    Path(table(("a", SMALL, ""), ("a", LARGE, -1), header="id,x,y,z,size")).rename("negative.csv")
    Path(table(("a", SMALL, 0.7), header="id,x,y,z,probability")).rename("scored.csv")
    table(("a", SMALL))
    assert nodules_command(*words, "in", "--out", "out") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not Path("out/detections.csv").exists()


def detect(out, *options):
    written("torch.json", json.dumps(TORCH))
    return nodules_command("detect", "in/a.nii", "--out", out, "--overlay", "torch.json", *options)


@pytest.mark.parametrize("bundle", BUNDLES)
def test_detect_measures_what_it_shows_by_default_and_changes_no_score(bundle):
    assert detect("out", "--bundle", bundle) == 0
    assert detect("bare", "--bundle", bundle, "--no-measure") == 0
    assert Path("out/detections.csv").read_bytes() == Path("bare/detections.csv").read_bytes()
    is_shown = np.array(numbers("probability")) >= read_json("out/run.json")["settings"]["display_threshold"]
    assert is_shown.sum() >= 2
    assert list(map(bool, column("lung_rads"))) == is_shown.tolist()
    np.testing.assert_allclose(sorted(numbers("mean_diameter_mm")[:2]), [7, 12], rtol=0.2)
    assert not any(column("volume_mm3", "bare/findings.csv") + column("lung_rads", "bare/scans.csv"))
    assert read_json("bare/run.json")["measurement"] is None


def test_a_failure_to_measure_one_finding_loses_nothing_else(looked_at, monkeypatch):
    assert detect("whole", "--bundle", WEAK_EM) == 0
    outline = Segmenter.__call__

    def failing_first(segmenter, scan, point, diameter_mm):
        if point.tolist() == looked_at[0]:
            raise MemoryError("no room")
        return outline(segmenter, scan, point, diameter_mm)

    monkeypatch.setattr(Segmenter, "__call__", failing_first)
    assert detect("out", "--bundle", WEAK_EM) == 0
    assert Path("out/detections.csv").read_bytes() == Path("whole/detections.csv").read_bytes()
    first, *others = read_rows("out/findings.csv")
    assert (first["caution"], first["volume_mm3"]) == ("measuring failed: MemoryError: no room", "")
    assert first["lung_rads"]
    assert others[0]["volume_mm3"]
    assert others == read_rows("whole/findings.csv")[1:]
    assert "measuring failed for 1 finding" in column("message", "out/scans.csv")[0]


def test_the_finders_measurements_stay_with_their_candidates(looked_at):
    overlay = written("torch.json", json.dumps(TORCH))
    found = NoduleFinder(WEAK_EM, overlay=overlay)("in/a.nii")
    swapped = found[[1, 0, -1]]
    assert swapped.measurements[2] is None
    centers = [one.outline.center_lps_mm for one in swapped.measurements[:2]]
    np.testing.assert_allclose(centers, swapped.center_lps_mm[:2], atol=2)
    assert swapped.lung_rads == "0"  # A crop shows no whole lung.
    bare = NoduleFinder(WEAK_EM, overlay=overlay, measure=False)("in/a.nii")
    assert list(bare.rows()) == list(found.rows())
    assert (set(bare.measurements), bare.lung_rads) == ({None}, "")


def test_the_measurer_warns_of_what_it_cannot_measure_and_refuses_what_is_no_point(looked_at):
    measurer = NoduleMeasurer()
    with pytest.warns(MeasurementWarning) as warned:
        outside, typed = measurer("in/a.nii", [BEYOND, LARGE], types=[None, "part-solid"])
    assert str(warned[0].message) == "Finding 1: it lies outside the scan"
    assert (outside, typed.type, typed.lung_rads) == (None, "part-solid", "4B")
    assert measurer("in/a.nii", []) == []
    assert len(measurer("in/a.nii", SMALL, 7)) == 1
    for wrong in [([[1, 2]] * 3,), ([np.nan, 0, 0],), (SMALL, 0), (SMALL, [7, 8]), (SMALL, 7, ["cystic"]), ("here",)]:
        with pytest.raises(InputError):
            measurer("in/a.nii", *wrong)


def test_from_masks_to_weights_that_detect_measure_and_export_use(capsys):
    scan = ball_scan(BALLS)
    drawn = BALLS.cover(points_of(scan.hu.shape, scan.affine).reshape(-1, 3)).reshape(scan.hu.shape)
    for name in "ab":
        write_nifti(Scan(drawn.astype(np.uint8), scan.affine), Path(f"labels/{name}.nii"))
    options = "--outlines", "--validation-share", 0.5
    assert nodules_command("prepare", "in", "--annotations", "labels", "--out", "list.json", *options) == 0
    few_steps = "--epochs", 1, "--set=patches_per_epoch=4", "--set=batch_size=2", "--set=num_workers=0"
    assert nodules_command("train", "list.json", "--measurement", "--finetune", "--out", "runs", *few_steps) == 0
    weights = Path("runs/run-001/model_final.pt")
    own, shipped = (
        hashlib.sha256(path.read_bytes()).hexdigest()
        for path in (weights, bundle_folder(FPN) / "models/measurement.pt")
    )
    assert read_json("runs/run-001/settings.json")["config"]["initial_weights"] == shipped

    assert detect("found", "--bundle", WEAK_EM, "--measurement-weights", weights) == 0
    assert read_json("found/run.json")["measurement"]["weights_sha256"] == own
    np.testing.assert_allclose(sorted(numbers("mean_diameter_mm", "found/findings.csv")[:2]), [7, 12], rtol=0.25)
    assert measure("labels", "--measurement-weights", weights) == 0
    assert numbers("volume_mm3")[0] != round(NoduleMeasurer()("in/a.nii", LARGE, 12)[0].volume_mm3, 2)
    assert nodules_command("export", WEAK_EM, "exported", "--measurement-weights", weights) == 0
    assert Path("exported", WEAK_EM, "models/measurement.pt").read_bytes() == weights.read_bytes()
    assert "`models/measurement.pt` holds its exporter's own" in Path("exported", WEAK_EM, "docs/README.md").read_text()
