import json
from pathlib import Path

import pytest
import torch
from ignite.engine import Engine, Events

from custom_components.errors import InputError
from custom_components.tables.datalists import DataList, write_datalist
from custom_components.training import Run, StayNear
from helpers import FPN, TINY, WEAK_EM, ball_datalist, ball_item, nodules_command, quick_training, workflow


def run_with(settings):
    return Run("out", settings, epochs=1, scans={"training": []})


def test_only_an_unfinished_idle_run_with_the_same_settings_is_taken_up():
    first = run_with({"seed": 0})
    assert first.folder.name == "run-001"
    assert run_with({"seed": 0}).folder.name == "run-002"  # The first is still running.
    first.release()
    assert run_with({"seed": 1}).folder.name == "run-003"
    for name in ("run-002", "run-001"):
        resumed = run_with({"seed": 0})
        assert resumed.folder.name == name
        (resumed.folder / "model_final.pt").touch()
    assert run_with({"seed": 0}).folder.name == "run-004"


def folder_of(training):
    run = training.parser.get_parsed_content("run_folder")
    name = run.folder.name
    run.release()
    return name


@pytest.mark.parametrize(
    ("change", "resumes"),
    [
        ({"num_workers": 1, "device": "cpu", "cache_dir": "elsewhere"}, True),
        ({"e_step#reach_mm": 20}, False),
        ({"e_step#draws": 3}, False),
        ({"detector#nms_iou": 0.3}, False),
        ({"detector#second_look#views": 1}, False),
        ({"tiling#halo": 16}, False),
        ({"scanner#sharpen": 0.1}, False),
        ({"val_interval": 2}, False),
    ],
)
def test_any_change_but_the_machines_starts_a_new_run(change, resumes):
    data = ball_datalist(".")
    folders = [folder_of(quick_training(WEAK_EM, data, **settings)) for settings in ({}, change)]
    assert (folders[0] == folders[1]) == resumes


def test_other_starting_weights_under_the_same_name_start_a_new_run():
    data = ball_datalist(".")
    folders = []
    for bias in (0, 1):
        weights = workflow(WEAK_EM, "train").network_def.state_dict()
        weights["heads.classification.bias"].fill_(bias)
        torch.save(weights, "start.pt")
        folders.append(folder_of(quick_training(WEAK_EM, data, initial_weights="start.pt")))
    assert folders == ["run-001", "run-002"]


@pytest.mark.parametrize("supplied", [False, True])
def test_the_settings_file_names_no_patient(supplied):
    items = [{**ball_item("Zzyzx", "Zzyzx-1"), "patient": "Zzyzx"}]
    write_datalist(Path("Zzyzx/Zzyzx.json"), DataList(items))
    settings = {"train#dataset#data": items} if supplied else {"dataset_dir": "Zzyzx"}
    folder = folder_of(quick_training(FPN, "Zzyzx/Zzyzx.json", **settings))
    text = Path("out", folder, "settings.json").read_text()
    assert json.loads(text)["training"].startswith("1 scans")
    assert "Zzyzx" not in text


def interrupted_run():
    def kill():
        raise KeyboardInterrupt

    training = quick_training(WEAK_EM, ball_datalist("."), **TINY[WEAK_EM])
    training.trainer.add_event_handler(Events.ITERATION_COMPLETED(once=3), kill)
    with pytest.raises(KeyboardInterrupt):
        training.run()
    return Path("out", folder_of(training), "checkpoint.pt")


def test_a_truncated_checkpoint_is_named_in_one_line(capsys):
    path = interrupted_run()
    path.write_bytes(path.read_bytes()[:3000])
    assert nodules_command("train", "datalist.json", "--out", "out", "--epochs", 2, "--resume", path.parent) == 1
    (line,) = capsys.readouterr().err.strip().splitlines()[-1:]
    assert f"{path} is damaged" in line


def test_a_checkpoint_without_its_optimizer_is_refused():
    path = interrupted_run()
    torch.save({name: part for name, part in torch.load(path).items() if name != "optimizer"}, path)
    with pytest.raises(InputError, match="optimizer"):
        quick_training(WEAK_EM, "datalist.json", **TINY[WEAK_EM]).trainer.run()


def test_a_run_is_not_resumed_from_another_start():
    path = interrupted_run()
    with pytest.raises(InputError, match="started from other weights"):
        folder_of(quick_training(WEAK_EM, "datalist.json", resume=path.parent, finetune=True))


def rates(epochs, *overlays):
    """At the first step of each epoch, with the length of the run given as MONAI Label gives it."""
    length = {"train#trainer#max_epochs": epochs, "patches_per_epoch": 2, "batch_size": 2, "learning_rate": 0.01}
    config = workflow(WEAK_EM, "train", *overlays, data_list_file_path=ball_datalist("."), **length).parser
    scheduler = config.get_parsed_content("lr_scheduler")
    seen = []
    for _ in range(epochs):
        seen.append(scheduler.get_last_lr()[0])
        scheduler.optimizer.step()
        scheduler.step()
    return seen


def test_the_papers_schedule_cuts_after_epochs_75_and_120():
    assert rates(150, "paper") == pytest.approx([0.01] * 75 + [0.001] * 45 + [0.0001] * 30)


@pytest.mark.parametrize("epochs", [20, 200])
def test_the_cosine_follows_the_length_of_the_run(epochs):
    seen = rates(epochs)
    assert seen[epochs // 2] == pytest.approx(0.005, rel=0.1)
    assert seen[-1] < 1e-4


@pytest.mark.parametrize(("nodules", "settles_at"), [(0, 0.94 / 0.06), (20, 0.99 / 0.01)])
def test_the_fewer_the_nodules_the_nearer_the_weights_stay(nodules, settles_at):
    weight = torch.full((1,), 5.0)
    optimizer = torch.optim.SGD([{"params": [weight], "initial_lr": 1}], lr=1)
    engine = Engine(lambda *_: weight.add_(1))
    StayNear(optimizer, [{"box": [[0] * 6] * nodules}]).attach(engine)
    engine.run(range(1000))
    assert weight.item() - 5 == pytest.approx(settles_at, rel=1e-3)
