import numpy as np

from custom_components.anatomy import LobeModel
from custom_components.deepem import SliceLikelihood, estimate_slice_likelihood
from custom_components.deepem.likelihoods import choose_map, choose_sampled, fit_lobes, posterior


def test_equation_3_slice_term():
    # 4.01 mm is one sigma beyond mu, and 6.39 mm is two.
    np.testing.assert_allclose(SliceLikelihood()(np.array([0, -1.63, 4.01, -6.39])), [0, 0, -0.5, -2])
    np.testing.assert_allclose(SliceLikelihood()(np.array([2.88, 5.26]), slice_mm=2.5), [0, -0.5], atol=1e-12)


def test_luna16_gives_mu_and_sigma(real_data):
    estimated = estimate_slice_likelihood(real_data / "luna16/annotations.csv")
    assert (round(estimated.mu_mm, 2), round(estimated.sigma_mm, 2)) == (1.63, 2.38)


def test_equations_5_and_6():
    # 0.9 x 0.1 x 0.5, 0.3 x 1 x 0.5 and 0.5 x 1 x 0.01 are 0.045, 0.15 and 0.005.
    probabilities = posterior(np.array([0.9, 0.3, 0.5]), np.log([0.1, 1, 1]), np.log([0.5, 0.5, 0.01]))
    np.testing.assert_allclose(probabilities, [0.225, 0.75, 0.025])
    # As odds the scores are 9, 3/7 and 1, which give 0.45, 0.214286 and 0.01.
    odds = posterior(np.array([0.9, 0.3, 0.5]), np.log([0.1, 1, 1]), np.log([0.5, 0.5, 0.01]), as_odds=True)
    np.testing.assert_allclose(odds, [0.667373, 0.317797, 0.014831], atol=1e-6)
    assert choose_map(probabilities).tolist() == [0, 1, 0]


def test_equation_7_draws_twice_with_replacement():
    rng = np.random.default_rng(0)
    weights = np.array([choose_sampled(np.array([0.25, 0.75]), 2, rng) for _ in range(4000)])
    assert (weights.sum(axis=1) == 1).all()
    shares = [(weights[:, 0] == value).mean() for value in (0, 0.5, 1)]
    np.testing.assert_allclose(shares, [9 / 16, 6 / 16, 1 / 16], atol=0.02)


def test_the_m_step_moves_a_boundary_to_the_labels_and_few_labels_move_it_little():
    places = np.random.default_rng(0).uniform((-0.4, 0.1, -0.4), (-0.1, 0.4, 0.4), (2000, 3))
    lobes = [["RUL" if z > -0.15 else "RLL"] for z in places[:, 2]]

    def accuracy_after(count):
        fit_lobes(model := LobeModel(), places[:count], lobes[:count], np.ones(count), inertia=0.2)
        return np.mean([[guess] == named for guess, named in zip(model.likeliest(places), lobes, strict=True)])

    assert accuracy_after(0) <= accuracy_after(3) < 0.9 < 0.97 < accuracy_after(2000)
