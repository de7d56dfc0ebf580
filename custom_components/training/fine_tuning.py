"""Keeping what trained weights know while they learn from a few scans."""

from collections.abc import Sequence

import torch
from ignite.engine import Engine, Events
from torch.optim import Optimizer

from ..tables.datalists import Item

MAX_PULL = 0.06  # ours: even one nodule must be able to move the weights


class StayNear:
    """After each step pulls the weights back towards their start, by ``pull`` over the number of labelled nodules.

    So a few nodules adjust the weights, and hundreds may replace them. The pull follows the learning rate's
    schedule.
    """

    def __init__(self, optimizer: Optimizer, data: Sequence[Item], pull: float = 0.2) -> None:
        nodules = sum(len(item.get("box") or item.get("weak_labels") or ()) for item in data)
        self.optimizer = optimizer
        self.pull = min(pull / max(nodules, 1), MAX_PULL)
        self._start = [[tensor.detach().clone() for tensor in group["params"]] for group in optimizer.param_groups]

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._pull_back)

    @torch.no_grad()
    def _pull_back(self) -> None:
        for group, start in zip(self.optimizer.param_groups, self._start, strict=True):
            for now, then in zip(group["params"], start, strict=True):
                now.lerp_(then, self.pull * group["lr"] / group["initial_lr"])
