"""Drawing scans by an upper confidence bound on their loss (the FPN paper's section 3.1)."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from ignite.engine import Engine, Events
from torch import Tensor

from ..errors import InputError
from ..geometry import Array
from ..ranks import gathered
from ..training import Draw, PatchDataset, PatchSampler

EPOCH_SHARE = 0.1  # the paper's: an epoch draws a tenth of the set
MAX_CURVES = 12  # TensorBoard gets a curve for each scan up to this many, and always a histogram


def ucb_weights(mean_loss: Array, visits: Array, alpha: float) -> Array:
    """Eq. 1, ``L + alpha / sqrt(N)``, rescaled to [0, 1]. A scan that was never seen gets 1."""
    weights = np.ones(len(visits))
    seen = visits > 0
    if seen.any():
        bounds = mean_loss[seen] + alpha / np.sqrt(visits[seen])
        weights[seen] = (bounds - bounds.min()) / (np.ptp(bounds) or 1.0)
    return weights


def sampling_distribution(weights: Array, epsilon: float, temperature: float = 1.0) -> Array:
    """Algorithm 1's ``(1 - epsilon) softmax(w) + epsilon / n``."""
    odds = np.exp((weights - weights.max()) / temperature)
    return (1 - epsilon) * odds / odds.sum() + epsilon / len(weights)


class UCBSampler(PatchSampler):
    """Draws scans whose last ``memory`` losses were high, or that were seldom seen.

    An epoch's draws are all made when it starts, in the main process, and each batch says which scans
    it came from, so workers and prefetching change nothing. ``alpha`` and ``epsilon`` are the paper's.
    At its ``temperature`` of 1 the likeliest scan is at most e times as likely as the least; lower is
    stronger. With ``patches_per_epoch`` None an epoch is the paper's tenth of the set.
    """

    def __init__(
        self,
        dataset: PatchDataset,
        patches_per_epoch: int | None,
        seed: int,
        alpha: float = 2.0,
        epsilon: float = 0.2,
        temperature: float = 1.0,
        memory: int = 5,
    ) -> None:
        super().__init__(dataset, patches_per_epoch or math.ceil(EPOCH_SHARE * len(dataset)), seed)
        if not (0 <= epsilon <= 1 and temperature > 0 and memory >= 1):
            raise InputError("The sampler needs epsilon from 0 to 1, a positive temperature and a memory of 1 or more")
        self.alpha = alpha
        self.epsilon = epsilon
        self.temperature = temperature
        self.memory = memory
        self._losses = np.zeros((len(dataset), memory))
        self._visits = np.zeros(len(dataset), dtype=np.int64)
        self._noted: list[tuple[Draw, float]] = []

    def record(self, scans: Sequence[int], losses: Sequence[float]) -> None:
        for scan, loss in zip(scans, losses, strict=True):
            self._losses[scan, self._visits[scan] % self.memory] = loss
            self._visits[scan] += 1

    def probabilities(self) -> Array:
        mean_loss = self._losses.sum(axis=1) / np.clip(self._visits, 1, self.memory)
        weights = ucb_weights(mean_loss, self._visits, self.alpha)
        probabilities = sampling_distribution(weights, self.epsilon, self.temperature) * self._dataset.probabilities()
        return probabilities / probabilities.sum()

    def attach(self, engine: Engine) -> None:
        super().attach(engine)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._note)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._learn)

    def _note(self, engine: Engine) -> None:
        self._noted += zip(engine.state.batch.draws, engine.loss_function.patch_losses, strict=True)

    def _learn(self) -> None:
        """From every rank's patches, so that all ranks draw the next epoch alike."""
        own = [(draw.scan, loss) for draw, loss in gathered(self._noted) if not draw.source]
        self.record([scan for scan, _ in own], [loss for _, loss in own])
        self._noted.clear()

    def log(self, writer: Any, epoch: int) -> None:
        relative = self.probabilities() * len(self._visits)
        writer.add_histogram("curriculum/chance_over_uniform", relative, epoch)
        writer.add_scalar("curriculum/likeliest_over_least_likely", relative.max() / relative.min(), epoch)
        if len(relative) <= MAX_CURVES:
            for scan, value in enumerate(relative):
                writer.add_scalar(f"curriculum_scans/{scan}", value, epoch)

    def state_dict(self) -> dict[str, Tensor]:
        return {"losses": torch.tensor(self._losses), "visits": torch.tensor(self._visits)}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        if state["losses"].shape != self._losses.shape:
            raise ValueError("It is the state of another set")
        self._losses = state["losses"].numpy().copy()
        self._visits = state["visits"].numpy().copy()
