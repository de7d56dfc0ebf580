import json
from pathlib import Path

import numpy as np
import pytest
import torch

from custom_components.deepem.appearance import core_hu
from custom_components.io import read_scan
from custom_components.tables.datalists import DataList, item_nodules, write_datalist
from helpers import ROOT, ball_item, script

TINY = {"epochs": 2, "patches_per_epoch": 4, "batch_size": 2, "patch_size": 32, "num_workers": 0}
TINY["detector#runtime"] = {"_target_": "custom_components.detection.TorchRuntime"}


@pytest.fixture
def scripts(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")


def experiment(name, recipe, *arms):
    items = [ball_item(".", f"s{number}", seed=number) for number in range(5)]
    write_datalist(Path("list.json"), DataList(items[:3], items[3:]))
    Path("recipe.json").write_text(json.dumps({**TINY, **recipe}))
    return script(
        name, ".", "--list", "list.json", "--recipe", "recipe.json", "--seeds", "1", "--out", "o", "--arms", *arms
    )


def steps(out, arm):
    return [epoch["step"] for epoch in json.loads(Path(out, "runs", arm, "seed-0/epochs.json").read_text())]


@pytest.fixture
def few_cubes(real_data, scripts, monkeypatch):
    """DeepEM's experiment on ten cubes, of which two keep their boxes, and with the measure on two more."""
    import experiment_deepem
    import validation_set

    items = experiment_deepem.cube_items(real_data)[:10]
    rows = experiment_deepem.cube_rows(real_data, "train")[:10]
    measured = [{**row, "patient": str(number)} for number, row in enumerate(rows[:2])]
    monkeypatch.setattr(experiment_deepem, "cube_items", lambda data: items)
    monkeypatch.setattr(experiment_deepem, "cube_rows", lambda data, split: rows)
    monkeypatch.setattr(experiment_deepem, "scan_items", lambda data, split: [])
    monkeypatch.setattr(experiment_deepem, "BOXED_CUBES", 2)
    monkeypatch.setattr(validation_set, "cube_rows", lambda data, split: measured)
    monkeypatch.setattr(validation_set, "scan_items", lambda data, split: items[:1])
    monkeypatch.setattr("scoring.RESAMPLINGS", 10)
    return experiment_deepem


def test_stacked_cubes_keep_their_nodules_and_report_one_to_three(few_cubes, real_data):
    data = few_cubes.data_with_reports(real_data, few_cubes.CASES["half-unreported"], Path("scans"))
    assert (len(data.training), len(data.weak)) == (2, 2)
    for item in data.weak:
        assert "box" not in item
        assert 1 <= len(item["weak_labels"]) <= 3 < len(item["truth"]["box"])
        assert np.median(core_hu(read_scan(item["image"]), item_nodules(item["truth"], "box"))) > -300


def test_deepems_arms_take_the_same_steps_and_are_not_run_twice(few_cubes, real_data, monkeypatch, capsys):
    arms = ["no reports", "self-training", "perfect picks", "all boxes"]
    recipe = {**TINY, "epochs": 1, "finetune": True, "weak_patches_per_epoch": 2, "search_for_masses": False}
    Path("recipe.json").write_text(json.dumps({**recipe, "best_weights#probe": None, "detector#second_look": None}))
    monkeypatch.setattr(few_cubes, "FIRST_STAGE_EPOCHS", 1)
    words = ["few-boxes", str(real_data), "--recipe", "recipe.json", "--seeds", "1", "--out", "o", "--arms", *arms]
    monkeypatch.setattr("sys.argv", ["experiment_deepem.py", *words])
    few_cubes.main()
    assert "100% of 8 |" in capsys.readouterr().out.partition("| perfect picks | 1 |")[2]
    checkpoints = [torch.load(f"o/few-boxes/{arm}/seed-0/run-001/checkpoint.pt") for arm in arms]
    assert [checkpoint["lr_scheduler"]["last_epoch"] for checkpoint in checkpoints] == [3] * 4
    monkeypatch.setattr(few_cubes, "NoduleFinder", None)
    few_cubes.main()


def test_the_curriculums_arms_and_reducers_run_on_a_users_list():
    arms = "UCB and a quick window", "UCB and the window", "image pyramid"
    said = experiment(
        "experiment_curriculum.py", {"reducer_epochs": 1, "detector#candidates": [2]}, *arms, "--to-the-end"
    )
    assert all(f"| {arm} | 1 |" in said for arm in arms)
    assert steps("o/to-the-end", arms[0]) == [2, 4]
    assert Path("o/to-the-end/curriculum.png").exists()


def test_an_arm_stops_when_it_has_reached_the_target():
    said = experiment("experiment_curriculum.py", {"finetune": True}, "uniform", "--target", "0.1")
    assert steps("o/to-0.1", "uniform") == [2]
    assert "| uniform | 1 | 0 (0 to 0) |" in said


def test_a_speed_up_pairs_the_seeds(scripts):
    from experiment_curriculum import speed_up

    # The ratios are 2, 4 and 8, and Student's t for three seeds is 4.303.
    assert speed_up(np.array([100, 200, 50]), np.array([200, 800, 400])) == "4.0 (0.7 to 22.4)"
    assert speed_up(np.array([100, 200, 50]), np.array([200, np.inf, 400])) == ""


def test_the_cpm_counts_each_part_alone_and_its_interval_resamples_patients(scripts):
    from scoring import Scores, resampled

    # One false positive in two scans lies above the 0.6, which is therefore found from half a false positive a scan.
    scores = Scores([0.9, 0.6, 0.0, 0.1], ["a", "b", "c", "d"], ["reported"] * 3 + ["tuning"], [[0.7], []])
    assert scores.cpm(["reported"]) == pytest.approx((2 * 1 / 3 + 5 * 2 / 3) / 7)
    assert np.percentile(resampled([scores], ["reported"]), [2.5, 97.5]).tolist() == [0, 1]


def test_a_curve_is_read_where_it_first_crosses_its_target(scripts):
    from learning_curves import to_reach

    def epoch(step, found):
        scores = {"nodules": found, "patients": ["a"] * 4, "parts": ["tuning"] * 4, "false_positives": [[]]}
        return {"step": step, "seconds": 10, "processor_seconds": 4, "scores": scores}

    epochs = [epoch(100, [1, 0, 0, 0]), epoch(200, [1, 1, 1, 0]), epoch(300, [0] * 4)]
    assert to_reach(epochs, "tuning", 0.5).tolist() == [150, 15, 6]
    assert np.isinf(to_reach(epochs, "tuning", 0.8)).all()
