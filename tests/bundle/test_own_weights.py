"""A bundle knows its folder, and weights know their settings."""

import copy
import hashlib
import shutil
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import highdicom
import monai.bundle
import pytest
import torch

from custom_components import __version__
from custom_components.api import NoduleFinder
from custom_components.bundle_files import bundle_folder
from custom_components.detection import Calibration
from custom_components.detection.weights import read_weights, save_weights
from custom_components.errors import InputError, first_cause
from custom_components.phantoms import write_dicom_series
from custom_components.transforms import LoadScand
from helpers import (
    BALL,
    BUNDLES,
    FPN,
    TINY,
    TORCH,
    WEAK_EM,
    ball_datalist,
    ball_scan,
    config_files,
    nodules_command,
    parsed,
    quick_training,
    read_json,
    workflow,
)

OWN = {"spacing_mm": 1.5, "window#upper_hu": 300, "anchors#sizes#0": [6, 11, 22]}


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@pytest.fixture(scope="module", params=BUNDLES)
def trained(request, tmp_path_factory):
    """Weights with a network and preprocessing of their own, moved away from their run."""
    folder = tmp_path_factory.mktemp("own")
    own = OWN if request.param == WEAK_EM else {**OWN, "anchors#sizes#0": [6]}
    quick_training(request.param, ball_datalist(folder), output_dir=folder, **TINY[request.param], **own).run()
    return request.param, shutil.copy(folder / "run-001/model.pt", folder / "mine.pt")


def assert_made_by(trained, results):
    bundle, weights = trained
    record = read_json(Path(results, "run.json"))
    assert (record["bundle"], record["weights_sha256"]) == (bundle, sha256(weights))
    settings = record["settings"]
    assert (settings["spacing_mm"], settings["window"]["upper_hu"], settings["anchors"]["sizes"][0][0]) == (1.5, 300, 6)


def test_weights_alone_bring_their_bundle_network_and_preprocessing(trained):
    data = ball_datalist(".")
    assert nodules_command("detect", "v0.nii", "--weights", trained[1], "--out", "found", "--device", "cpu") == 0
    assert nodules_command("evaluate", data, "--weights", trained[1], "--out", "scored") == 0
    for results in ("found", "scored"):
        assert_made_by(trained, results)
    assert Path("scored/detections.csv").read_text().startswith(Path("found/detections.csv").read_text())


def test_training_from_them_adopts_their_settings_unless_told_otherwise(trained):
    config = quick_training(
        trained[0], ball_datalist("."), initial_weights=trained[1], **{"window#lower_hu": -900}
    ).parser
    assert config.get_parsed_content("patch").spacing_mm == 1.5
    assert vars(config.get_parsed_content("window")) == {"lower_hu": -900, "upper_hu": 300}
    torch.testing.assert_close(config.get_parsed_content("network").state_dict(), torch.load(trained[1]))


def test_an_export_takes_their_settings_for_its_own(trained):
    bundle, weights = trained
    assert nodules_command("export", bundle, "exported", "--weights", weights) == 0
    assert sha256(Path("exported", bundle, "models/model.pt")) == sha256(weights)
    assert read_json(Path("exported", bundle, "configs/train.json"))["spacing_mm"] == 1.5


def test_a_copy_of_the_folder_runs_its_own_weights(trained):
    ball_datalist(".")
    shutil.copytree(bundle_folder(trained[0]), "my#copy")
    shutil.copy(trained[1], "my#copy/models/model.pt")
    monai.bundle.run(config_file="my#copy/configs/inference.json", logging_file=False, dataset_dir="v0.nii", **TORCH)
    assert_made_by(trained, "results")
    assert nodules_command("detect", "v0.nii", "--bundle", "my#copy", "--out", "found") == 0
    assert_made_by(trained, "found")
    torch.testing.assert_close(monai.bundle.load("my#copy", bundle_dir=".").state_dict(), torch.load(trained[1]))
    tuning = monai.bundle.create_workflow(config_file="my#copy/configs/train.json", logging_file=False, finetune=True)
    assert Path(tuning.parser.get_parsed_content("initial_weights")) == Path("my#copy/models/model.pt").resolve()


def test_where_the_folder_is_unknown_no_other_is_taken():
    parser = monai.bundle.ConfigParser()
    parser.read_config(config_files(FPN, "inference"))
    with pytest.raises(RuntimeError) as raised:
        parser.get_parsed_content("network")
    assert "Set bundle_root" in str(first_cause(raised.value, InputError))


def test_weights_of_the_other_bundle_are_refused(trained):
    (other,) = set(BUNDLES) - {trained[0]}
    with pytest.raises(InputError, match=f"trained in {trained[0]}"):
        NoduleFinder(other, trained[1])


@pytest.mark.parametrize(
    "window",
    [
        {"_target_": "pathlib.Path.touch", "self": "ran"},
        {"_target_": ".transforms.Window", "lower_hu": "$open('ran', 'w')", "upper_hu": 0},
        {"_target_": ".transforms.Window", "lower_hu": {"_target_": "builtins.open", "file": "ran", "mode": "w"}},
        {"_target_": ".transforms.Window", "_mode_": "debug", "lower_hu": 0, "upper_hu": 1},
    ],
)
def test_a_weights_file_brings_no_code(window):
    stored = parsed(WEAK_EM, "model").as_stored()
    stored["entries"]["window"] = window
    save_weights(read_weights(bundle_folder(WEAK_EM) / "models/model.pt"), Path("odd.pt"), stored)
    with pytest.raises(InputError, match="weights' window"):
        NoduleFinder(weights="odd.pt")
    assert nodules_command("train", ball_datalist("."), "--weights", "odd.pt", "--out", "out") == 1
    assert not Path("ran").exists()


def test_under_monai_label_the_picked_file_brings_its_calibration_or_is_refused():
    ball_datalist(".")
    image = LoadScand()({"image": "v0.nii"})["image"][None]
    config = workflow(WEAK_EM, "inference", **TORCH).parser
    config.get_parsed_content("detector_ops")
    detector = config.get_parsed_content("detector")
    model = config.get_parsed_content("model")

    def best_score_with(picked):
        picked.save_with(detector.network.state_dict(), Path("picked.pt"))
        detector.network = copy.deepcopy(config.get_parsed_content("network_def"))
        detector.network.load_state_dict(torch.load("picked.pt"), strict=False)
        return detector(image)[0]["label_scores"][0]

    assert best_score_with(model) > 0.5
    assert best_score_with(model.calibrated(Calibration(1, -30), 0.5)) < 0.01
    lenient = model.calibrated(Calibration(1, -30), display_threshold=1e-12)
    assert best_score_with(lenient) > 0.01
    coarse = replace(model, entries={**model.entries, "spacing_mm": 2.0})
    with pytest.raises(InputError, match="settings of their own"):
        best_score_with(coarse)
    detector.network.load_state_dict(dict(detector.network.state_dict()))
    with pytest.raises(InputError, match="settings of their own"):
        detector(image)


def test_every_result_names_its_model_and_no_path(capsys):
    series = write_dicom_series(ball_scan(BALL), Path("Zzyzx"))
    shutil.copy(bundle_folder(WEAK_EM) / "models/model.pt", "Zzyzx.pt")
    assert nodules_command("detect", "Zzyzx", "--weights", "Zzyzx.pt", "--threshold", 0.4, "--out", "out") == 0
    record = read_json("out/run.json")
    assert (record["settings"]["display_threshold"], record["versions"]["torch"]) == (0.4, version("torch"))
    assert "Zzyzx" not in str(record)
    assert "/" not in str(record)
    name = f"{WEAK_EM}, weights {sha256('Zzyzx.pt')[:12]}"
    assert name in Path("out/report.html").read_text()
    assert name in highdicom.sr.srread(f"out/sr/{series}.dcm").ContentSequence[-1].ContentSequence[0].TextValue
    with pytest.raises(SystemExit):
        nodules_command("--version")
    assert capsys.readouterr().out.endswith(f"nodules {__version__}\n")


def test_what_was_switched_off_in_training_stays_off():
    settings = ["search_for_masses=false", "detector#second_look#_disabled_=true", "detector#masses=null"]
    quick = ["patches_per_epoch=2", "patch_size=32", "num_workers=0"]
    options = ["--bundle", WEAK_EM, "--epochs", 1, *(f"--set={setting}" for setting in settings + quick)]
    assert nodules_command("train", ball_datalist("."), "--out", "out", *options) == 0
    assert read_json("out/run-001/settings.json")["config"]["detector"]["masses"] == "$None"
    detector = parsed(WEAK_EM, "detector", weights="out/run-001/model.pt")
    assert (detector.masses, detector.second_look) == (None, None)
