import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from custom_components.curriculum import NegativeWindow, UCBSampler
from custom_components.curriculum.ucb import sampling_distribution, ucb_weights


class Scans(list):
    def probabilities(self):
        return np.ones(len(self))


def sampler(scans, patches=10, **settings):
    return UCBSampler(Scans(range(scans)), patches, seed=0, **settings)


def test_equation_1_and_the_distribution():
    # 0.5 + 2/2 = 1.5, 0.1 + 2/1 = 2.1 and 0.2 + 2/4 = 0.7 rescale to 4/7, 1 and 0; the unseen scan gets 1.
    weights = ucb_weights(np.array([0.5, 0.1, 0.2, 0.0]), np.array([4, 1, 16, 0]), alpha=2)
    np.testing.assert_allclose(weights, [4 / 7, 1, 0, 1])
    # Their exponentials are 1.770795, 2.718282, 1 and 2.718282, which sum to 8.207359.
    np.testing.assert_allclose(sampling_distribution(weights, 0.2), [0.222606, 0.314960, 0.147474, 0.314960], atol=1e-6)


@given(st.lists(st.tuples(st.floats(0, 100), st.integers(0, 1000)), min_size=1, max_size=30))
def test_every_scan_keeps_a_chance(state):
    losses, visits = map(np.array, zip(*state, strict=True))
    probabilities = sampling_distribution(ucb_weights(losses, visits, 2), 0.2)
    assert probabilities.sum() == pytest.approx(1)
    assert probabilities.min() >= 0.2 / len(state)
    assert probabilities.max() / probabilities.min() < math.e


def test_only_the_last_losses_count():
    ucb = sampler(3, alpha=0, memory=2)
    ucb.record([0, 0, 0, 1, 2], [100, 1, 3, 4, 1])  # Their means are 2, 4 and 1.
    np.testing.assert_allclose(ucb.probabilities(), sampling_distribution(np.array([1 / 3, 1, 0]), 0.2))


def test_draws_follow_the_distribution_and_a_low_temperature_sharpens_it():
    ucb = sampler(3, 20_000, temperature=0.25)
    ucb.record([0, 1, 2], [0.0, 0.5, 1.0])
    np.testing.assert_allclose(ucb.probabilities(), [0.0794, 0.1605, 0.7601], atol=1e-4)
    np.testing.assert_allclose(np.bincount([draw.scan for draw in ucb]) / 20_000, ucb.probabilities(), atol=0.01)


@pytest.mark.parametrize(("alpha", "returns"), [(2.0, True), (0.0, False)])
def test_a_forgotten_scan_comes_back(alpha, returns):
    """Scan 0 was easy when last seen. With no random exploration, only the bound can bring it back."""
    ucb = sampler(5, 10, alpha=alpha, epsilon=0, temperature=0.02)
    ucb.record([0] * 9 + [1, 2, 3, 4], [0.0] * 9 + [0.4] * 4)
    drawn = []
    for epoch in range(40):
        ucb.set_epoch(epoch)
        drawn.append([draw.scan for draw in ucb])
        ucb.record(drawn[-1], [0.4] * 10 if 0 not in drawn[-1] else [0.0] * 10)
    assert 0 not in drawn[0]
    assert any(0 in scans for scans in drawn) == returns


def test_the_papers_epoch_is_a_tenth_of_the_set():
    assert len(list(sampler(888, None))) == 89


BACKGROUND = torch.tensor([[0.99, 0.9, 0.8, 0.75, 0.6, 0.5, 0.4, 0.2, 0.1, 0.01]])


@pytest.mark.parametrize(
    ("done", "bounds", "count", "chosen"),
    [
        (0.0, (0.7, 1.0), 4, [0, 1, 2, 3]),
        (0.5, (0.35, 0.65), 3, [4, 5, 6]),
        (0.5, (0.35, 0.65), 4, [4, 5, 6, 8]),  # topped up with the hardest negative
        (1.0, (0.0, 0.3), 3, [6, 7, 8]),
        (0.0, (0.7, 1.0), 50, list(range(9))),
    ],
)
def test_the_window_slides_from_easy_to_hard(done, bounds, count, chosen):
    window = NegativeWindow(count)
    window.move_to(done)
    assert window.bounds == pytest.approx(bounds)
    assert sorted(window((1 - BACKGROUND).logit(), BACKGROUND > 0.05).tolist()) == chosen


def test_a_full_window_is_sampled_at_random():
    window = NegativeWindow(2)
    assert {int(at) for _ in range(20) for at in window((1 - BACKGROUND).logit(), BACKGROUND > 0)} == {
        0,
        1,
        2,
        3,
    }
