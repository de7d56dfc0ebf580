import json
from pathlib import Path

import numpy as np
import pytest

from custom_components.tables.datalists import DataList, write_datalist
from helpers import ROOT, ball_item, script

TINY = {"epochs": 2, "patches_per_epoch": 4, "batch_size": 2, "patch_size": 32, "num_workers": 0}
TINY["detector#runtime"] = {"_target_": "custom_components.detection.TorchRuntime"}


@pytest.fixture
def scripts(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")


def experiment(name, recipe, *arms):
    items = [ball_item(".", f"s{number}", seed=number) for number in range(5)]
    write_datalist(Path("list.json"), DataList(items[:3], items[3:]))
    np.savez("lobes.npz", lobes=np.ones((1, 4, 4, 4)))
    Path("recipe.json").write_text(json.dumps({**TINY, **recipe}))
    return script(
        name, ".", "--list", "list.json", "--recipe", "recipe.json", "--seeds", "1", "--out", "o", "--arms", *arms
    )


def steps(arm):
    return [epoch["step"] for epoch in json.loads(Path("o/runs", arm, "seed-0/epochs.json").read_text())]


def test_deepems_arms_take_the_same_steps_on_a_users_list_and_are_not_run_twice():
    arms, recipe = ("boxes alone", "self-training", "sampling", "--boxed-scans", "1"), {"finetune": True}
    assert "| sampling | 1 | 1.000" in experiment("experiment_deepem.py", recipe, *arms)
    assert [steps(arm) for arm in arms[:3]] == [[2, 4]] * 3
    assert all("box" not in item for item in json.loads(Path("o/reports.json").read_text())["training"][1:])
    assert "Training" not in experiment("experiment_deepem.py", recipe, *arms)


def test_the_curriculums_arms_and_reducers_run_on_a_users_list():
    arms = "our curriculum", "paper's curriculum", "image pyramid"
    said = experiment("experiment_curriculum.py", {"reducer_epochs": 1, "detector#candidates": [2]}, *arms)
    assert all(f"| {arm} | 1 |" in said for arm in arms)
    assert steps(arms[0]) == [2, 4]
    assert Path("o/curriculum.png").exists()


def test_the_cpm_counts_each_part_alone_and_its_interval_resamples_patients(scripts):
    from scoring import Scores, resampled

    # One false positive in two scans lies above the 0.6, which is therefore found from half a false positive a scan.
    scores = Scores([0.9, 0.6, 0.0, 0.1], ["a", "b", "c", "d"], ["reported"] * 3 + ["tuning"], [[0.7], []])
    assert scores.cpm(["reported"]) == pytest.approx((2 * 1 / 3 + 5 * 2 / 3) / 7)
    assert np.percentile(resampled([scores], ["reported"]), [2.5, 97.5]).tolist() == [0, 1]


def test_a_curve_is_read_where_it_first_crosses_its_target(scripts):
    from experiment_curriculum import to_reach

    def epoch(step, found):
        scores = {"nodules": found, "patients": ["a"] * 4, "parts": ["tuning"] * 4, "false_positives": [[]]}
        return {"step": step, "seconds": 10, "processor_seconds": 4, "scores": scores}

    epochs = [epoch(100, [1, 0, 0, 0]), epoch(200, [1, 1, 1, 0]), epoch(300, [0] * 4)]
    assert to_reach(epochs, "tuning", 0.5).tolist() == [150, 15, 6]
    assert np.isinf(to_reach(epochs, "tuning", 0.8)).all()
