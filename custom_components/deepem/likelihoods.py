"""The paper's Eq. 3, 5, 6 and 7, and the lobe model's M-step.

``evidence`` is ``[label, proposal]``: the numerator of Eq. 5, and 0 where a proposal is no candidate. A label may also
speak of none of the proposals, an explanation whose evidence is ``wrong_odds``. With ``jointly`` no two labels speak of
one proposal. The paper has neither.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize

from ..anatomy.lobes import LobeModel, allowed_lobes
from ..errors import InputError
from ..geometry import Array, Nodules
from ..tables.annotations import read_annotations

LEAST_WRONG_ODDS = 1e-60  # a label that has no candidate left must still have an explanation
MESSAGE_ROUNDS = 100
LOBE_PRIOR_DEVIATION = 0.35  # ours: with a wider prior, ten correct labels make the model worse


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


def posterior(evidence: Array, wrong_odds: float = 0.0, jointly: bool = False) -> Array:
    """Eq. 5, ``[label, proposal]``. What a row lacks of 1 is the probability that its label speaks of no proposal.

    The joint posterior comes from belief propagation (Williams and Lau, 2014). It is exact unless two labels share two
    candidates.
    """
    odds = evidence / max(wrong_odds, LEAST_WRONG_ODDS)
    other_labels = 1 - np.eye(odds.shape[0])
    other_proposals = 1 - np.eye(odds.shape[1])
    unclaimed = np.ones_like(odds)  # by the other labels
    for _ in range(MESSAGE_ROUNDS if jointly else 0):
        claims = odds / (1 + (odds * unclaimed) @ other_proposals)
        unclaimed = 1 / (1 + other_labels @ claims)
    available = odds * unclaimed
    return available / (1 + available.sum(axis=1, keepdims=True))


def choose_map(evidence: Array, wrong_odds: float = 0.0, jointly: bool = False) -> Array:
    """Eq. 6, ``[label, proposal]``: the weights in the M-step, which are 1 for the likeliest explanation."""
    return _best(_log_explanations(evidence, wrong_odds), jointly)


def choose_sampled(
    evidence: Array, draws: int, rng: np.random.Generator, wrong_odds: float = 0.0, jointly: bool = False
) -> Array:
    """Eq. 7, ``[label, proposal]``: the weights in the M-step, ``1 / draws`` for each time that a pair is drawn.

    The best explanation under Gumbel noise is a draw from the posterior, exactly so for a label that has no rival.
    """
    logs = _log_explanations(evidence, wrong_odds)
    return np.mean([_best(logs + rng.gumbel(size=logs.shape), jointly) for _ in range(draws)], axis=0)


def _log_explanations(evidence: Array, wrong_odds: float) -> Array:
    """After the proposals, each label has a column of its own for being wrong."""
    wrong = np.eye(len(evidence)) * max(wrong_odds, LEAST_WRONG_ODDS)
    with np.errstate(divide="ignore"):
        return np.log(np.hstack([evidence, wrong]))


def _best(logs: Array, jointly: bool) -> Array:
    labels = len(logs)
    chosen = np.zeros_like(logs)
    if labels:
        columns = linear_sum_assignment(logs, maximize=True)[1] if jointly else logs.argmax(axis=1)
        chosen[np.arange(labels), columns] = 1
    return chosen[:, : logs.shape[1] - labels]


def fit_lobes(model: LobeModel, start: Array, places: Array, lobes: Sequence[Sequence[str]], weights: Array) -> None:
    """Maximise the lobe term of Eq. 4 over inferred nodules, in place.

    Each coefficient has a normal prior round its ``start``, so a few labels move the model little. Each place must lie
    in a lung that has one of its ``lobes``.
    """
    if not len(places):
        return
    features = np.column_stack([places, np.ones(len(places))])
    allowed = np.array([allowed_lobes(named) for named in lobes])

    def cost(flat: Array) -> tuple[float, Array]:
        model.weights = flat.reshape(start.shape)
        logs = model.log_probabilities(places)
        among = np.where(allowed, logs, -np.inf)
        likelihood = np.logaddexp.reduce(among, axis=1)
        deviations = (model.weights - start) / LOBE_PRIOR_DEVIATION
        pull = (np.exp(logs) - np.exp(among - likelihood[:, None])) * weights[:, None]
        value = -weights @ likelihood + np.square(deviations).sum() / 2
        gradient = pull.T @ features + deviations / LOBE_PRIOR_DEVIATION
        return value, gradient.ravel()

    model.weights = minimize(cost, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(start.shape)
