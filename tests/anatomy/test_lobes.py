import json
from pathlib import Path

import numpy as np
import pytest
import torch

from custom_components.anatomy import LOBES, LobeModel, Locations
from custom_components.inference import lobe_model_beside
from helpers import ROOT, WEAK_EM


def located(places, has_lobe=True):
    places = np.array(places, dtype=float)
    return Locations(np.sign(places[:, 0]).astype(int), places, np.full(len(places), has_lobe))


def test_equation_3_lobe_term():
    model = LobeModel()
    model.weights = np.zeros((6, 4))
    model.weights[3, 0] = 2 * np.log(5)
    model.weights[4, 3] = np.log(4)  # In the left lung the odds are now 5, 4 and 1.
    for lobes, probability in ((["RUL"], 0), (["LUL"], 0.5), (["LUL", "LINGULA"], 0.9), ([], 1)):
        assert np.exp(model.log_likelihood(located([(0.5, 0, 0)]), lobes)) == pytest.approx([probability])


def test_with_no_place_only_the_side_counts():
    points = located([(-0.3, 0, 0.4), (-0.3, 0, -0.4), (0.3, 0, 0), (0, 0, 0)], has_lobe=False)
    assert np.exp(LobeModel().log_likelihood(points, ["RUL"])) == pytest.approx([0.2 / 0.53, 0.2 / 0.53, 0, 0.2])
    assert LobeModel().names(points) == ["R", "R", "L", ""]


def test_the_start_from_anatomy_names_both_lobes_at_a_fissure():
    places = np.array([(-0.25, 0, 0.3), (-0.25, -0.35, -0.2), (-0.25, 0.3, -0.2)])
    assert LobeModel().names(located(np.vstack([places, places * (-1, 1, 1)]))) == list(LOBES)
    assert LobeModel().names(located([(-0.25, 0.2, 0.1), (0.25, 0.2, 0.07)])) == ["RUL or RLL", "LLL or LUL"]


def test_no_weights_can_change_a_side():
    rng = np.random.default_rng(0)
    model = LobeModel()
    model.weights = rng.normal(0, 30, (6, 4))
    points = located(rng.uniform(-0.5, 0.5, (200, 3)))
    for name, side in zip(model.names(points), points.side, strict=True):
        assert {lobe[0] for lobe in name.split(" or ")} == {"R" if side < 0 else "L"}


def test_a_released_lobe_model_loads():
    state = torch.load(ROOT / "tests/bundles/release_0.1.0" / WEAK_EM / "checkpoint.pt")["lobe_model"]
    Path("lobes.json").write_text(json.dumps(state))
    model = lobe_model_beside("model.pt")
    assert model.state_dict() == state
    assert model.names(located([(-0.25, 0, 0.3), (0.25, 0.3, -0.2)])) == ["RUL", "LLL"]


def test_the_start_from_anatomy_is_mostly_right_on_real_lobe_maps(real_data):
    maps = np.load(real_data / "lobes.npz")["lobes"].reshape(51, -1)
    points = located((np.indices((32, 32, 32)).reshape(3, -1).T + 0.5) / 32 - 0.5)
    codes = dict(zip(LOBES, [1, 2, 3, 4, 4, 5], strict=True))
    named = [name.split(" or ") for name in LobeModel().names(points)]
    first, last = np.array([(codes[lobes[0]], codes[lobes[-1]]) for lobes in named]).T
    in_own_half = (maps <= 3) == (points.side < 0)
    assert (maps == first)[in_own_half].mean() == pytest.approx(0.86, abs=0.005)
    assert ((maps == first) | (maps == last))[in_own_half].mean() == pytest.approx(0.94, abs=0.005)
    assert (first != last).mean() == pytest.approx(0.23, abs=0.005)
