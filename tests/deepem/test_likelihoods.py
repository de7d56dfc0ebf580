from itertools import product

import numpy as np
import pytest

from custom_components.anatomy import LobeModel
from custom_components.deepem import SliceLikelihood, estimate_slice_likelihood
from custom_components.deepem.likelihoods import choose_map, choose_sampled, fit_lobes, posterior
from custom_components.geometry.frames import values_at


def test_equation_3_slice_term():
    # 4.01 mm is one sigma beyond mu, and 6.39 mm is two.
    np.testing.assert_allclose(SliceLikelihood()(np.array([0, -1.63, 4.01, -6.39])), [0, 0, -0.5, -2])
    np.testing.assert_allclose(SliceLikelihood()(np.array([2.88, 5.26]), slice_mm=2.5), [0, -0.5], atol=1e-12)


def test_luna16_gives_mu_and_sigma(real_data):
    estimated = estimate_slice_likelihood(real_data / "luna16/annotations.csv")
    assert (round(estimated.mu_mm, 2), round(estimated.sigma_mm, 2)) == (1.63, 2.38)


def test_equations_5_and_6():
    evidence = np.array([[0.045, 0.15, 0.005], [0, 0, 0]])
    np.testing.assert_allclose(posterior(evidence), [[0.225, 0.75, 0.025], [0, 0, 0]])
    np.testing.assert_allclose(posterior(evidence, wrong_odds=0.2)[0], [0.1125, 0.375, 0.0125])
    assert choose_map(evidence).tolist() == [[0, 1, 0], [0, 0, 0]]
    assert not choose_map(evidence, wrong_odds=0.2).any()


def test_equation_7_draws_twice_with_replacement():
    rng = np.random.default_rng(0)
    weights = np.array([choose_sampled(np.array([[0.25, 0.75]]), 2, rng)[0] for _ in range(4000)])
    assert (weights.sum(axis=1) == 1).all()
    fractions = [(weights[:, 0] == value).mean() for value in (0, 0.5, 1)]
    np.testing.assert_allclose(fractions, [9 / 16, 6 / 16, 1 / 16], atol=0.02)


def test_a_label_is_drawn_as_wrong_as_often_as_its_posterior_says():
    weights = choose_sampled(np.array([[1.0, 2.0]]), 4000, np.random.default_rng(0), wrong_odds=1.0, jointly=True)
    np.testing.assert_allclose(weights, [[0.25, 0.5]], atol=0.02)


def enumerated_posterior(evidence, wrong_odds):
    labels, proposals = evidence.shape
    padded = np.column_stack([evidence, np.full(labels, wrong_odds)])
    total = np.zeros_like(padded)
    for choice in product(range(proposals + 1), repeat=labels):
        taken = [one for one in choice if one < proposals]
        if len(set(taken)) == len(taken):
            total[range(labels), choice] += padded[range(labels), choice].prod()
    return (total / total.sum(axis=1, keepdims=True))[:, :proposals]


@pytest.mark.parametrize("seed", range(20))
def test_the_joint_posterior_is_near_that_of_all_assignments(seed):
    evidence = np.exp(np.random.default_rng(seed).normal(0, 3, (3, 4)))
    found = posterior(evidence, 1.0, jointly=True)
    np.testing.assert_allclose(found.sum(axis=0), enumerated_posterior(evidence, 1.0).sum(axis=0), atol=0.1)
    without_loops = evidence * [[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1]]
    np.testing.assert_allclose(posterior(without_loops, 1.0, True), enumerated_posterior(without_loops, 1.0))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (2, 0)])
@pytest.mark.parametrize("jointly", [False, True])
def test_no_labels_or_no_proposals_is_no_error(shape, jointly):
    evidence = np.ones(shape)
    assert posterior(evidence, 1.0, jointly).shape == shape
    assert choose_sampled(evidence, 2, np.random.default_rng(0), 1.0, jointly).shape == shape


def accuracy(model, places, lobes):
    return np.mean([guess in named for guess, named in zip(model.likeliest(places), lobes, strict=True)])


def test_the_m_step_moves_a_boundary_to_many_labels():
    places = np.random.default_rng(0).uniform((-0.4, 0.1, -0.4), (-0.1, 0.4, 0.4), (2000, 3))
    lobes = [["RUL" if z > -0.15 else "RLL"] for z in places[:, 2]]
    model = LobeModel()
    assert accuracy(model, places, lobes) < 0.8
    fit_lobes(model, model.weights, places, lobes, np.ones(2000))
    assert accuracy(model, places, lobes) > 0.93


def test_ten_correct_labels_do_not_harm_the_lobe_model(real_data):
    maps = np.load(real_data / "lobes.npz")["lobes"]
    rng = np.random.default_rng(0)
    places = rng.uniform((0.1, -0.3, -0.35), (0.4, 0.4, 0.35), (2000, 3)) * rng.choice([[-1, 1, 1], [1, 1, 1]], 2000)
    codes = np.array([values_at(maps[rng.integers(len(maps))], (place + 0.5) * 32 - 0.5) for place in places])
    on_its_side = (codes <= 3) == (places[:, 0] < 0)
    names = [(), ("RUL",), ("RML",), ("RLL",), ("LUL", "LINGULA"), ("LLL",)]
    lobes = [names[code] for code in codes[on_its_side]]
    places = places[on_its_side]
    for first in range(0, 100, 10):
        model = LobeModel()
        fit_lobes(model, model.weights, places[first : first + 10], lobes[first : first + 10], np.ones(10))
        assert accuracy(model, places, lobes) > accuracy(LobeModel(), places, lobes) - 0.015
