"""Learning rates as functions of a run's progress, so they follow ``max_epochs`` and resume unaided."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ignite.engine import Engine, Events
from torch.optim import Optimizer


def progress(engine: Engine) -> float:
    """From 0 to 1 over the run, at the middle of the current iteration."""
    return (engine.state.iteration - 0.5) / (engine.state.max_epochs * engine.state.epoch_length)


@dataclass(frozen=True)
class CosineDecay:
    warmup_share: float = 0.03

    def __call__(self, done: float) -> float:
        return done / self.warmup_share if done < self.warmup_share else (1 + math.cos(math.pi * done)) / 2


@dataclass(frozen=True)
class StepDecay:
    """Multiplies the rate by ``factor`` at each share of the run in ``at``."""

    at: Sequence[float]
    factor: float = 0.1

    def __call__(self, done: float) -> float:
        return self.factor ** sum(done >= share for share in self.at)


@dataclass(frozen=True)
class LearningRate:
    optimizer: Optimizer
    schedule: Callable[[float], float]

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_STARTED, self._set)

    def _set(self, engine: Engine) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = group.setdefault("initial_lr", group["lr"]) * self.schedule(progress(engine))
