import math
from pathlib import Path

import pytest
import torch
from ignite.engine import Engine, Events

from custom_components.engines import CosineDecay, KeepBestWeights, LearningRate, Run, StayNear, StepDecay
from custom_components.transforms import Window


def test_only_an_unfinished_idle_run_with_the_same_settings_is_taken_up():
    settings = {"window": Window(-1200, 600)}
    first = Run("out", settings)
    assert first.folder.name == "run-001"
    assert Run("out", settings).folder.name == "run-002"  # The first is still running.
    first.release()
    assert Run("out", {"window": Window(-1000, 600)}).folder.name == "run-003"
    for name in ("run-002", "run-001"):
        resumed = Run("out", settings)
        assert resumed.folder.name == name
        resumed.finish(torch.nn.Linear(1, 1))
    assert Run("out", settings).folder.name == "run-004"


@pytest.mark.parametrize(
    ("scores", "kept"),
    [([0.2, 0.7, 0.5], 2), ([0.7, 0.7, math.nan], 2), ([math.nan] * 3, 3), ([math.nan, 0, math.nan], 2)],
)
def test_the_best_weights_are_kept(scores, kept):
    network = torch.nn.Linear(1, 1)

    def step(engine, _):
        network.bias.data.fill_(engine.state.epoch)
        engine.state.metrics["cpm"] = scores[engine.state.epoch - 1]

    KeepBestWeights(Run("out", {}), network).attach(engine := Engine(step))
    engine.run([0], max_epochs=3)
    assert torch.load(Path("out/run-001/model.pt"))["bias"] == kept


def rates(schedule, epochs):
    optimizer, seen = torch.optim.SGD([torch.zeros(1)], lr=0.01), []
    LearningRate(optimizer, schedule).attach(engine := Engine(lambda *_: None))
    engine.add_event_handler(Events.EPOCH_COMPLETED, lambda: seen.append(optimizer.param_groups[0]["lr"]))
    engine.run([0, 0], max_epochs=epochs)
    return seen


def test_the_papers_schedule_cuts_after_epochs_75_and_120():
    assert rates(StepDecay([0.5, 0.8]), 150) == pytest.approx([0.01] * 75 + [0.001] * 45 + [0.0001] * 30)


@pytest.mark.parametrize("epochs", [10, 200])
def test_the_cosine_follows_the_length_of_the_run(epochs):
    seen = rates(CosineDecay(), epochs)
    assert seen[epochs // 2 - 1] == pytest.approx(0.005, rel=0.1)
    assert seen[-1] < 2e-5


@pytest.mark.parametrize(("nodules", "settles_at"), [(0, 0.94 / 0.06), (20, 0.99 / 0.01)])
def test_the_fewer_the_nodules_the_nearer_the_weights_stay(nodules, settles_at):
    weight = torch.full((1,), 5.0)
    optimizer, engine = torch.optim.SGD([weight], lr=1), Engine(lambda *_: weight.add_(1))
    LearningRate(optimizer, lambda done: 1).attach(engine)
    StayNear(optimizer, [{"box": [[0] * 6] * nodules}]).attach(engine)
    engine.run(range(1000))
    assert weight.item() - 5 == pytest.approx(settles_at, rel=1e-3)
