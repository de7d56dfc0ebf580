"""Files that users stored with earlier releases still open. They were made by those, with `TINY` networks."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from ignite.engine import Events

from custom_components.bundle.layers import layered
from custom_components.bundle.models import bundle_of
from custom_components.errors import InputError, first_cause
from custom_components.tables.datalists import item_nodules, read_datalist
from helpers import (
    BALL,
    BUNDLES,
    FPN,
    TINY,
    TORCH,
    WEAK_EM,
    ball_datalist,
    ball_item,
    ball_scan,
    nodules_command,
    parsed,
    quick_training,
    read_json,
    read_rows,
)

STORED = Path(__file__).with_name("release_0.2.0")
# The settings that each release's runs were given.
RELEASES = {"release_0.1.0": {}, "release_0.2.0": {"spacing_mm": 1.25, "window#upper_hu": 400}}


@pytest.mark.parametrize("bundle", BUNDLES)
def test_weights_give_their_results_with_their_runs_own_spacing_and_window(bundle):
    """`found.json` is release 0.2.0's, without its weight on size."""
    detector = parsed(bundle, "detector", weights=str(STORED / bundle / "model.pt"), **TINY[bundle], **TORCH)
    scan = ball_scan(BALL)
    found = detector.detect(scan, detector.find_lungs(scan))[:1]
    expected = read_json(STORED / bundle / "found.json")
    np.testing.assert_allclose(found.boxes(), expected["box"], atol=0.002)
    np.testing.assert_allclose(found.score, expected["score"], atol=1e-4)


@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_copy_of_its_bundle_gives_its_results_and_has_them_measured(bundle, capsys):
    """The copy has that release's `inference.json`, edited to fit the weights, and no segmenter."""
    for folder in ("copy/configs", "copy/models"):
        Path(folder).mkdir(parents=True)
    shutil.copy(STORED / bundle / "model.pt", "copy/models")
    own = {**TINY[bundle], **RELEASES["release_0.2.0"], "display_threshold": 0.0}
    Path("copy/configs/inference.json").write_text(
        json.dumps(layered(read_json(STORED / bundle / "inference.json"), own))
    )
    Path("copy/configs/metadata.json").write_text('{"version": "0.2.0"}')
    expected = read_json(STORED / bundle / "found.json")
    ball_item(".", "a")
    options = "--threshold", expected["score"][0] - 1e-4, "--precision", "float32"
    assert nodules_command("detect", "a.nii", "--bundle", "copy", "--out", "out", *options) == 0
    best = read_rows("out/findings.csv")[0]
    found = [float(best[name]) for name in ("coordX", "coordY", "coordZ", "diameter_mm", "probability")]
    np.testing.assert_allclose(found, expected["box"][0][:4] + expected["score"], atol=0.002)
    assert best["lung_rads"]
    for words in (["export", "copy", "exported"], ["evaluate", "list.json", "--bundle", "copy", "--out", "out"]):
        assert nodules_command(*words) == 1
        assert "give its models/model.pt as the weights" in capsys.readouterr().err


def test_their_reducer_keeps_its_cubes_and_their_threshold_stays():
    shutil.copy(STORED / FPN / "model.pt", "moved.pt")
    assert bundle_of("moved.pt") == FPN
    assert bundle_of(STORED / WEAK_EM / "model.pt") == WEAK_EM
    assert parsed(FPN, "image_pyramid", weights="moved.pt").size == 48
    assert parsed(FPN, "display_threshold", weights="moved.pt") == 0.8


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("bundle", BUNDLES)
def test_its_weights_load_and_its_unfinished_run_resumes(bundle, release):
    shutil.copytree(STORED.with_name(release) / bundle, "old")
    parsed(bundle, "network", weights="old/model.pt", **TINY[bundle])
    training, steps = quick_training(bundle, ball_datalist("."), resume="old", **TINY[bundle], **RELEASES[release]), []
    training.trainer.add_event_handler(Events.ITERATION_COMPLETED, lambda engine: steps.append(engine.state.iteration))
    training.run()
    assert steps == [3, 4]
    assert torch.load("old/checkpoint.pt")["optimizer"]["state"][0]["step"] == 4
    assert torch.load("old/checkpoint.pt")["lr_scheduler"]["last_epoch"] == 4
    assert Path("old/model_final.pt").exists()
    if bundle == FPN:
        assert torch.load("old/model_final.pt")["reducers.0.trained"]
        assert parsed(FPN, "detector", weights="old/model_final.pt").use_reducer


@pytest.mark.parametrize(
    ("folder", "epochs", "cause"),
    [("old", 2, "does not fit"), ("old", 1, "original command"), ("absent", 2, "not a run's folder")],
)
def test_a_run_that_cannot_be_resumed_says_why_and_is_left_as_it_was(folder, epochs, cause):
    shutil.copytree(STORED / FPN, "old")
    with pytest.raises(Exception, match=r".") as raised:
        quick_training(FPN, ball_datalist("."), resume=folder, epochs=epochs).run()
    assert cause in str(first_cause(raised.value, InputError))
    assert Path("old/model.pt").read_bytes() == (STORED / FPN / "model.pt").read_bytes()


@pytest.mark.parametrize("release", RELEASES)
def test_its_data_list_opens(release):
    ball_datalist(".")
    data = read_datalist(STORED.with_name(release) / "datalist.json", ".")
    assert [item["seriesuid"] for item in data.training + data.validation] == ["t0", "t1", "v0", "v1"]
    assert item_nodules(data.training[0], "box").boxes().tolist() == BALL.boxes().tolist()


@pytest.mark.parametrize("finetune", [False, True])
def test_a_resumed_run_keeps_its_model_and_is_not_pulled_towards_the_newly_shipped_weights(finetune):
    shutil.copytree(STORED / FPN, "old")
    config = quick_training(FPN, ball_datalist("."), resume="old", finetune=finetune, **TINY[FPN]).parser
    assert (config["spacing_mm"], config["image_pyramid#size"], config["calibration#slope"]) == (1.25, 48, 1)
    assert config["initial_weights"] == (Path("old/model.pt") if finetune else None)
    assert config["use_reducer"]
