"""Files that users stored with release 0.1.0 still open. They were made by it, with `TINY` networks."""

import shutil
from pathlib import Path

import pytest
import torch
from ignite.engine import Events

from custom_components.errors import InputError, first_cause
from custom_components.tables.datalists import item_nodules, read_datalist
from helpers import BALL, BUNDLES, FPN, WEAK_EM, ball_datalist, parsed, quick_training

STORED = Path(__file__).with_name("release_0.1.0")
PYRAMIDS = [f"network_def#{stage}#pyramid" for stage in ("proposer", "reducer")]
TINY = {
    WEAK_EM: {
        "network_def#widths": [2] * 4,
        "network_def#blocks": [1, 0, 0, 0],
        "network_def#stem_width": 2,
        "network_def#decoder_widths": [2, 2],
        "network_def#head_width": 2,
    },
    FPN: {f"{name}#{key}": [value] * 4 for name in PYRAMIDS for key, value in (("widths", 2), ("blocks", 0))},
}


@pytest.mark.parametrize("bundle", BUNDLES)
def test_its_weights_load_and_its_unfinished_run_resumes(bundle):
    shutil.copytree(STORED / bundle, "old")
    parsed(bundle, "network", weights="old/model.pt", **TINY[bundle])
    training, steps = quick_training(bundle, ball_datalist("."), resume="old", **TINY[bundle]), []
    training.trainer.add_event_handler(Events.ITERATION_COMPLETED, lambda engine: steps.append(engine.state.iteration))
    training.run()
    assert steps == [3, 4]
    assert torch.load("old/checkpoint.pt")["optimizer"]["state"][0]["step"] == 4
    assert Path("old/model_final.pt").exists()


@pytest.mark.parametrize(
    ("folder", "epochs", "cause"), [("old", 2, "does not fit"), ("old", 1, "own command"), ("absent", 2, "no run")]
)
def test_a_run_that_cannot_be_resumed_says_why_and_is_left_as_it_was(folder, epochs, cause):
    shutil.copytree(STORED / FPN, "old")
    with pytest.raises(Exception, match=r".") as raised:
        quick_training(FPN, ball_datalist("."), resume=folder, epochs=epochs).run()
    assert cause in str(first_cause(raised.value, InputError))
    assert Path("old/model.pt").read_bytes() == (STORED / FPN / "model.pt").read_bytes()


def test_its_data_list_opens():
    ball_datalist(".")
    data = read_datalist(STORED / "datalist.json", ".")
    assert [item["seriesuid"] for item in data.training + data.validation] == ["t0", "t1", "v0", "v1"]
    assert item_nodules(data.training[0], "box").boxes().tolist() == BALL.boxes().tolist()
