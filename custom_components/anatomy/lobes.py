"""Which of its lung's lobes a place lies in: the softmax regression of DeepEM's Eq. 3."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..geometry import Array
from .sides import LEFT, RIGHT, UNKNOWN, Locations

LOBES = ("RUL", "RML", "RLL", "LUL", "LINGULA", "LLL")  # in the order of NLST's codes 1 to 6
SIDE_OF_LOBE = np.array([RIGHT] * 3 + [LEFT] * 3)
_LETTERS = {RIGHT: "R", LEFT: "L", UNKNOWN: ""}
LIKELY_FROM = 0.2  # ours: a second lobe is named from this probability up

# Each lobe's fraction of the lungs and its mean place, in fractions of the lung box along L, P and S, from
# 51 public lobe masks of LUNA16 scans (deep-voxel). They have no lingula: ours mirrors the right middle
# lobe, and the left upper lobe is what then remains.
_FRACTIONS = (0.20, 0.09, 0.24, 0.18, 0.07, 0.22)
_MEANS = (
    (0.27, 0.49, 0.70),
    (0.24, 0.28, 0.43),
    (0.24, 0.68, 0.37),
    (0.75, 0.50, 0.73),
    (0.76, 0.28, 0.45),
    (0.76, 0.71, 0.38),
)
_DEVIATIONS = (0.105, 0.18, 0.14)  # pooled over the lobes


class LobeModel:
    """Starts from anatomy: the discriminant of Gaussians with the lobes' means and one pooled variance.

    Places are ``(N, 3)``, from -0.5 to 0.5 over the lung box, as ``Locations`` has them. The half of the box that a
    place is in tells its lung, and the model only chooses among that lung's lobes: no training can change a side.
    """

    def __init__(self) -> None:
        means = np.array(_MEANS) - 0.5
        slopes = means / np.square(_DEVIATIONS)
        self.weights = np.column_stack([slopes, np.log(_FRACTIONS) - (slopes * means).sum(axis=1) / 2])  # (6, 4)

    def log_probabilities(self, places: Array) -> Array:
        """``[place, lobe]``"""
        logits = places @ self.weights[:, :3].T + self.weights[:, 3]
        logits[np.where(places[:, :1] < 0, RIGHT, LEFT) != SIDE_OF_LOBE] = -np.inf
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    def log_likelihood(self, locations: Locations, lobes: Sequence[str]) -> Array:
        """That each point lies in one of ``lobes``; minus infinity in the other lung. No lobe named allows all.

        Where a point's place is unknown, the lobes that it may be in count by their sizes.
        """
        possible = (locations.side[:, None] == SIDE_OF_LOBE) | (locations.side[:, None] == UNKNOWN)
        by_size = np.where(possible, np.log(_FRACTIONS), -np.inf)
        by_size -= np.logaddexp.reduce(by_size, axis=1, keepdims=True)
        logs = np.where(locations.has_lobe[:, None], self.log_probabilities(locations.places), by_size)
        return np.logaddexp.reduce(logs[:, allowed_lobes(lobes)], axis=1)

    def likeliest(self, places: Array) -> list[str]:
        return [LOBES[lobe] for lobe in self.log_probabilities(places).argmax(axis=1)]

    def names(self, locations: Locations) -> list[str]:
        """For each point "RUL", or "RUL or RML" where both are likely, or "R" for the side alone, or nothing."""
        probabilities = np.exp(self.log_probabilities(locations.places))
        return [
            _likely_lobes(dict(zip(LOBES, row, strict=True))) if has_lobe else _LETTERS[side]
            for row, side, has_lobe in zip(probabilities, locations.side, locations.has_lobe, strict=True)
        ]

    def state_dict(self) -> dict[str, Any]:
        return {"lobes": list(LOBES), "weights": self.weights.tolist()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.weights = np.array(state["weights"], dtype=float).reshape(len(LOBES), 4)


def allowed_lobes(lobes: Sequence[str]) -> Array:
    return np.array([lobe in lobes or not lobes for lobe in LOBES])


def _likely_lobes(probabilities: dict[str, float]) -> str:
    """The lingula is part of the left upper lobe, so it is named only where the rest of that lobe is unlikely."""
    upper = probabilities.pop("LUL")
    whole = upper + probabilities.pop("LINGULA")
    probabilities["LUL" if upper >= LIKELY_FROM * whole else "LINGULA"] = whole
    first, second = sorted(probabilities, key=probabilities.__getitem__, reverse=True)[:2]
    return f"{first} or {second}" if probabilities[second] >= LIKELY_FROM else first
