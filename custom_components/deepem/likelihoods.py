"""The paper's Eq. 3, 5, 6 and 7, and the lobe model's M-step. All in logs, and up to constants."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from ..anatomy.lobes import LobeModel, allowed_lobes
from ..errors import InputError
from ..geometry import Array, Nodules
from ..tables.annotations import read_annotations


@dataclass(frozen=True)
class SliceLikelihood:
    """Eq. 3's first factor: flat within ``mu_mm`` of the reported slice, and a half-Gaussian beyond.

    The defaults are what LUNA16's nodules give; ``mu_mm`` is the paper's.
    """

    mu_mm: float = 1.63
    sigma_mm: float = 2.38

    def __call__(self, distance_mm: Array, slice_mm: float = 0.0) -> Array:
        """A slice stands for all that lies within it, so half its thickness widens the flat part."""
        return -np.square(np.maximum(np.abs(distance_mm) - self.mu_mm - slice_mm / 2, 0)) / (2 * self.sigma_mm**2)


def estimate_slice_likelihood(annotations: str | Path) -> SliceLikelihood:
    """mu is half the smallest diameter in an annotation table, and sigma half their standard deviation."""
    diameters = Nodules.join(read_annotations(Path(annotations)).values()).diameter_mm
    if len(set(diameters)) < 2:
        raise InputError(f"{annotations} needs nodules of different sizes to estimate mu and sigma from")
    return SliceLikelihood(float(diameters.min() / 2), float(diameters.std() / 2))


def posterior(scores: Array, log_slice: Array, log_lobe: Array, as_odds: bool = False) -> Array:
    """Eq. 5, normalised over the proposals: the detector's probability times both factors of Eq. 3.

    With ``as_odds`` the first factor is ``p / (1 - p)``: the chance that this proposal is the nodule *and
    the others are not*. Otherwise a few hundred proposals at 0.08 outweigh one at 0.99.
    """
    return softmax(log_joint(scores, log_slice, log_lobe, as_odds))


def log_joint(scores: Array, log_slice: Array, log_lobe: Array, as_odds: bool) -> Array:
    return np.log(scores) - as_odds * np.log1p(-scores.clip(max=1 - 1e-12)) + log_slice + log_lobe


def label_belief(log_joints: Array, wrong_odds: float) -> float:
    """Ours: the chance that a label is right, where its being wrong has the weight ``wrong_odds``."""
    return float(expit(np.logaddexp.reduce(log_joints) - np.log(wrong_odds))) if wrong_odds else 1.0


def choose_map(probabilities: Array) -> Array:
    """Eq. 6: each proposal's weight in the M-step, which is 1 for the likeliest."""
    return np.eye(1, len(probabilities), int(probabilities.argmax()))[0]


def choose_sampled(probabilities: Array, draws: int, rng: np.random.Generator) -> Array:
    """Eq. 7: each proposal's weight in the M-step, ``1 / draws`` for each time that it is drawn."""
    return rng.multinomial(draws, probabilities) / draws


def fit_lobes(model: LobeModel, places: Array, lobes: Sequence[Sequence[str]], weights: Array, inertia: float) -> None:
    """Maximise the lobe term of Eq. 4 over inferred nodules, in place.

    A penalty of ``inertia / 2`` on the squared change makes each epoch's few labels refine the model
    without replacing it. Each place must lie in a lung that has one of its ``lobes``.
    """
    if not len(places):
        return
    before = model.weights.copy()
    features = np.column_stack([places, np.ones(len(places))])
    allowed = np.array([allowed_lobes(named) for named in lobes])

    def cost(flat: Array) -> tuple[float, Array]:
        model.weights = flat.reshape(before.shape)
        logs = model.log_probabilities(places)
        among = np.where(allowed, logs, -np.inf)
        likelihood = np.logaddexp.reduce(among, axis=1)
        change = model.weights - before
        pull = (np.exp(logs) - np.exp(among - likelihood[:, None])) * weights[:, None]
        value = -weights @ likelihood + inertia / 2 * np.square(change).sum()
        gradient = pull.T @ features + inertia * change
        return value, gradient.ravel()

    model.weights = minimize(cost, before.ravel(), jac=True, method="L-BFGS-B").x.reshape(before.shape)
