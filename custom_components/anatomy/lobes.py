"""Which lobe a place in the lung box lies in: the softmax regression of DeepEM's Eq. 3."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..geometry import Array

LOBES = ("RUL", "RML", "RLL", "LUL", "LINGULA", "LLL")  # in the order of NLST's codes 1 to 6

# Each lobe's share of the lungs and its mean place, in fractions of the lung box along L, P and S, from
# 51 public lobe masks of LUNA16 scans (deep-voxel). They have no lingula: ours mirrors the right middle
# lobe, and the left upper lobe is what then remains.
_SHARES = (0.20, 0.09, 0.24, 0.18, 0.07, 0.22)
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

    Places are ``(N, 3)``, from -0.5 to 0.5 over the lung box, in the patient's own left and right.
    """

    def __init__(self) -> None:
        means = np.array(_MEANS) - 0.5
        slopes = means / np.square(_DEVIATIONS)
        self.weights = np.column_stack([slopes, np.log(_SHARES) - (slopes * means).sum(axis=1) / 2])  # (6, 4)

    def log_chances(self, places: Array) -> Array:
        """``[place, lobe]``"""
        logits = places @ self.weights[:, :3].T + self.weights[:, 3]
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    def log_likelihood(self, places: Array, lobes: Sequence[str]) -> Array:
        """That each place lies in one of ``lobes``. With no lobe named the term drops out."""
        return np.logaddexp.reduce(self.log_chances(places)[:, allowed_lobes(lobes)], axis=1)

    def likeliest(self, places: Array) -> list[str]:
        return [LOBES[lobe] for lobe in self.log_chances(places).argmax(axis=1)]

    def state_dict(self) -> dict[str, Any]:
        return {"lobes": list(LOBES), "weights": self.weights.tolist()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.weights = np.array(state["weights"], dtype=float).reshape(len(LOBES), 4)


def allowed_lobes(lobes: Sequence[str]) -> Array:
    return np.array([lobe in lobes or not lobes for lobe in LOBES])
