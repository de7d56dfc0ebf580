import gc
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from ignite.engine import Events
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from custom_components.bundle_files import bundle_folder
from custom_components.detection import Calibration
from custom_components.errors import InputError, first_cause
from custom_components.geometry import Nodules
from custom_components.tables.datalists import DataList, write_datalist
from helpers import (
    BALL,
    BUNDLES,
    FPN,
    ROOT,
    WEAK_EM,
    ball_datalist,
    ball_item,
    config_files,
    nodules_command,
    parsed,
    quick_training,
    read_json,
    read_rows,
    weak_list,
    workflow,
)

CURRICULUM = {
    "train#sampler#_target_": "custom_components.curriculum.UCBSampler",
    "loss#negatives": {"_target_": "custom_components.curriculum.NegativeWindow"},
}


def weights(path):
    return torch.load(path, weights_only=True)


def logged(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {*events.Tags()["scalars"], *events.Tags()["histograms"]}


@pytest.mark.parametrize("bundle", BUNDLES)
def test_the_training_command_works_as_typed_on_phantoms(bundle):
    shipped = (bundle_folder(bundle) / "models/model.pt").read_bytes()
    config = ROOT / "bundles" / bundle / "configs/train.json"
    command = [sys.executable, "-m", "monai.bundle", "run", "training", "--config_file", config]
    done = subprocess.run([*command, "--epochs", "2", "--patches_per_epoch", "8"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "PHANTOMS" in done.stdout
    assert ("E-step (map) on 2 weakly labelled scans" in done.stdout) == (bundle == WEAK_EM)
    assert "Validation on 1 scan: cpm" in done.stdout
    (run,) = Path("runs", bundle).glob("run-*")
    assert weights(run / "model.pt").keys() == weights(bundle_folder(bundle) / "models/model.pt").keys()
    assert (bundle_folder(bundle) / "models/model.pt").read_bytes() == shipped


@pytest.mark.parametrize(
    ("bundle", "trainer", "overrides"),
    [
        (WEAK_EM, "train#trainer", {"network_def#dropout": 0.5, "loss#negatives#pool_per_patch": 100}),
        (WEAK_EM, "train#trainer", CURRICULUM),
        (
            WEAK_EM,
            "train#trainer",
            {
                "weak_list_file_path": "weak.json",
                "finetune": True,
                "patches_per_epoch": 2,
                "weak_patches_per_epoch": 2,
                **CURRICULUM,
            },
        ),
        (FPN, "train#trainer", {}),
        (FPN, "train#trainer", {"finetune": True, "stages": "proposals", "mining#detector#min_logit": -7}),
        (FPN, "reduce#trainer", {}),
    ],
)
def test_a_killed_run_resumes_and_ends_as_an_uninterrupted_one(bundle, trainer, overrides):
    data, _ = ball_datalist("."), weak_list()
    quick_training(bundle, data, output_dir="whole", **overrides).run()

    def kill():
        raise KeyboardInterrupt

    killed = quick_training(bundle, data, **overrides)
    killed.parser.get_parsed_content(trainer).add_event_handler(Events.ITERATION_COMPLETED(once=3), kill)
    with pytest.raises(KeyboardInterrupt):
        killed.run()
    killed.parser.get_parsed_content("run_folder").release()

    resumed, steps = quick_training(bundle, data, **overrides), []
    engine = resumed.parser.get_parsed_content(trainer)
    engine.add_event_handler(Events.ITERATION_COMPLETED, lambda: steps.append(engine.state.iteration))
    resumed.run()
    assert steps == [3, 4]
    for name in ("model.pt", "model_final.pt"):
        assert Path("out/run-001", name).read_bytes() == Path("whole/run-001", name).read_bytes()


def test_the_curriculum_is_the_same_with_workers_and_is_logged_and_saved():
    data = ball_datalist(".")
    for workers in (0, 2):
        quick_training(FPN, data, stages="proposals", num_workers=workers).run()
    alone, prefetched = (weights(f"out/run-00{n}/checkpoint.pt") for n in (1, 2))
    assert alone["sampler"]["visits"].sum() == 8
    torch.testing.assert_close(prefetched["sampler"], alone["sampler"], rtol=0.05, atol=0)
    assert alone["negatives"] == {"done": 0.875}
    tags = {"train/loss", "validation/cpm", "curriculum/chance_over_uniform", "curriculum/window_fullness"}
    assert logged("out/run-001/proposals") >= tags


def test_workers_fork_safely_beside_compiled_models_dead_and_alive():
    data, fused = ball_datalist("."), {"detector#runtime": {"_target_": "custom_components.detection.FusedRuntime"}}
    gc.disable()  # The first run's models are then still uncollected when the second forks.
    try:
        for _ in range(2):
            quick_training(
                WEAK_EM, data, num_workers=1, **fused, **{"train#dataloader#worker_init_fn": lambda _: gc.collect()}
            ).run()
    finally:
        gc.enable()
    assert Path("out/run-002/model_final.pt").exists()


def test_either_stage_trains_alone_and_the_reducer_mines_training_scans_only():
    data = ball_datalist(".")
    quick_training(FPN, data, stages="proposals").run()
    second = quick_training(FPN, data, stages="reducer", initial_weights="out/run-001/model.pt")
    second.run()
    before, after = weights("out/run-001/model.pt"), weights("out/run-002/model_final.pt")
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"reducers"}
    assert (before["reducers.0.trained"], after["reducers.0.trained"]) == (False, True)
    assert [item["seriesuid"] for item in second.parser.get_parsed_content("reduce#dataset").data] == [
        "t0",
        "t1",
    ]


@pytest.mark.parametrize("bundle", BUNDLES)
def test_scans_with_no_nodules_train_and_score(bundle):
    data = ball_datalist(".", empty=True)
    quick_training(bundle, data, epochs=1).run()
    workflow(bundle, "train", "evaluate", data_list_file_path=data, weights="out/run-001/model.pt").run()
    score = json.loads(Path("results/froc.json").read_text())
    assert (score["cpm"], score["counts"]["scans"]) == (None, 2)


@pytest.mark.parametrize("bundle", BUNDLES)
def test_evaluation_scores_the_shipped_weights(bundle):
    workflow(bundle, "train", "evaluate", dataset_dir=str(Path(ball_datalist(".")).parent)).run()
    assert json.loads(Path("results/froc.json").read_text())["cpm"] == 1
    assert [row["seriesuid"] for row in read_rows("results/scans.csv")] == ["v0", "v1"]


@pytest.mark.parametrize(("bundle", "size"), [(WEAK_EM, 96), (FPN, 128)])
def test_the_paper_overlay_takes_a_step_at_the_papers_size_and_infers(bundle, size):
    one = {"epochs": 1, "patches_per_epoch": 1, "batch_size": 1, "num_workers": 0, "output_dir": "out"}
    reducer = {"reducer_epochs": 1, "cubes_per_epoch": 2, "detector#candidates": [2]} if bundle == FPN else {}
    training = workflow(bundle, "train", "paper", data_list_file_path=ball_datalist("."), **one, **reducer)
    before = [parameter.clone() for parameter in training.network_def.parameters()]
    training.run()
    assert training.trainer.state.batch.hu.shape == (1, 1, size, size, size)
    assert not torch.equal(before[0], next(training.network_def.parameters()))
    workflow(bundle, "inference", dataset_dir="v0.nii", weights="out/run-001/model.pt").run()
    assert read_rows("results/scans.csv")[0]["status"] == "ok"


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"data_list_file_path": "absent.json"}, "Cannot open absent.json"),
        ({"data_list_file_path": None, "dataset_dir": "absent"}, "holds no datalist.json"),
        ({"initial_weights": "absent.pt"}, "no weights file"),
        ({"data_list_file_path": None, "data_list_path": "a.json"}, "did you mean 'data_list_file_path'"),
        ({"train#epochs": 3}, "no setting named 'train#epochs'"),
        ({"patch_size": 40}, "patch_size must be"),
        ({"val_interval": 0}, "above 0"),
        ({"finetune": "maybe"}, "true or false"),
        ({"learning_rate": 1e30}, "loss is not finite"),
    ],
)
def test_a_fault_stops_the_training_and_phantoms_never_stand_in(overrides, cause):
    with pytest.raises(Exception, match=r".") as raised:
        quick_training(WEAK_EM, ball_datalist("."), **overrides).run()
    assert cause in str(first_cause(raised.value, InputError))
    assert not Path("out/phantoms").exists()


@pytest.mark.parametrize("bundle", BUNDLES)
def test_the_config_opens_with_plain_values_and_declares_the_model_that_ships(bundle):
    train, inference = (Path(path).read_text() for path in config_files(bundle, "train", "inference"))
    assert len(train.splitlines()) <= 250
    assert not re.search("[$@]", train.partition("\n\n")[0])
    assert "widths" not in inference
    declared = parsed(bundle, "model", "train")
    shipped = parsed(bundle, "model")
    unused_reducer = {"use_reducer": False} if bundle == FPN else {}
    assert shipped.calibrated(Calibration(), 0.5).entries == declared.entries | unused_reducer
    assert (bundle_folder(bundle) / "models/model.pt").stat().st_size < 10_000_000


def test_a_misspelt_override_is_one_line_on_the_command_line():
    command = [
        sys.executable,
        "-m",
        "monai.bundle",
        "run",
        "--config_file",
        *config_files(FPN, "train"),
        "--epoch",
        "1",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1] == "error: There is no setting named 'epoch'; did you mean 'epochs'?"
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("bundle", BUNDLES)
@pytest.mark.parametrize("flag", [True, "false"])
def test_fine_tuning_is_one_flag(bundle, flag):
    start = quick_training(bundle, ball_datalist("."), finetune=flag).parser.get_parsed_content("network").state_dict()
    shipped = weights(bundle_folder(bundle) / "models/model.pt")
    assert all(torch.equal(start[name], shipped[name]) for name in shipped) == (flag is True)


def test_the_users_own_settings_stand_over_fine_tunings_even_where_they_repeat_the_defaults():
    config = workflow(WEAK_EM, "train", data_list_file_path=ball_datalist("."), finetune=True, epochs=100).parser
    assert (config["epochs"], config["learning_rate"]) == (100, 0.0002)
    listed = workflow(WEAK_EM, "train", "finetune", data_list_file_path="datalist.json").parser
    assert listed["train#handlers"] == config["train#handlers"]


def test_data_that_is_set_after_initialising_replaces_the_phantoms():
    training = workflow(WEAK_EM, "train")
    assert training.parser["epochs"] == 3
    training.dataset_dir = str(Path(ball_datalist(".")).parent)
    training.initialize()
    assert training.parser["epochs"] == 100
    assert [item["seriesuid"] for item in training.train_dataset.data] == ["t0", "t1"]


@pytest.mark.parametrize("bundle", BUNDLES)
def test_training_from_random_weights_learns(bundle):
    """The nodule lies elsewhere in each scan, so its place cannot be learnt."""
    rng = np.random.default_rng(0)
    balls = [Nodules.of(BALL.center_lps_mm + rng.uniform(-10, 10, 3), rng.uniform(7, 12)) for _ in range(7)]
    items = [ball_item(".", f"s{number}", ball, seed=number) for number, ball in enumerate(balls)]
    write_datalist(Path("list.json"), DataList(items[:4], items[4:]))
    plain = {"train#preprocessing#transforms": ["@patch", "@mirror"], "detector#second_look": None}
    stages = {"stages": "proposals"} if bundle == FPN else {}
    schedule = {"epochs": 1, "patches_per_epoch": 120, "batch_size": 4}
    untrained = quick_training(bundle, "list.json", **schedule, **plain, **stages)
    untrained.evaluator.run()
    assert untrained.evaluator.state.metrics["cpm"] < 0.5
    training = quick_training(bundle, "list.json", **schedule, **plain, **stages)
    training.run()
    assert training.evaluator.state.metrics["cpm"] > 0.9


OWN_NETWORK = """
from torch import nn

class Plain(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv3d(1, width, 4, 4), nn.ReLU(), nn.Conv3d(width, 5, 1))

    def forward(self, image):
        return self.layers(image).flatten(2)
"""


@pytest.mark.parametrize("bundle", BUNDLES)
def test_any_module_with_the_documented_output_can_be_the_network(bundle, monkeypatch, capsys):
    Path("own_network.py").write_text(OWN_NETWORK)
    monkeypatch.syspath_prepend(Path.cwd())
    own = {"network_def": {"_target_": "own_network.Plain", "width": 3}, "anchors#strides": [4], "anchors#sizes": [[8]]}
    if bundle == FPN:
        own["image_pyramid#spacings_mm"] = [1.0]
    Path("own.json").write_text(json.dumps(own))
    quick_training(bundle, ball_datalist("."), **own).run()
    detect = "detect", "v0.nii", "--weights", "out/run-001/model.pt", "--out", "found"
    assert nodules_command(*detect) == 1
    assert "also give the overlay" in capsys.readouterr().err
    assert nodules_command(*detect, "--overlay", "own.json") == 0
    assert read_json("found/run.json")["settings"]["network"]["class"] == "Plain"
