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
    schedule. List it before the handlers that resume a run, so that it sees the start.
    """

    def __init__(self, optimizer: Optimizer, data: Sequence[Item], pull: float = 0.2) -> None:
        nodules = sum(len(item.get("box") or item.get("weak_labels") or ()) for item in data)
        self.optimizer, self.pull = optimizer, min(pull / max(nodules, 1), MAX_PULL)

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._remember)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._pull_back)

    def _remember(self) -> None:
        self._start = [[one.detach().clone() for one in group["params"]] for group in self.optimizer.param_groups]

    @torch.no_grad()
    def _pull_back(self) -> None:
        for group, start in zip(self.optimizer.param_groups, self._start, strict=True):
            for now, then in zip(group["params"], start, strict=True):
                now.lerp_(then, self.pull * group["lr"] / group["initial_lr"])
