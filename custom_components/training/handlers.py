"""Small handlers that MONAI and Ignite lack."""

import logging
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from ignite.engine import Engine, Events
from ignite.handlers import ProgressBar
from monai.engines import IterationEvents

from ..errors import InputError
from ..ranks import gathered, leading, rank

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attach:
    """Lists ``parts`` that are declared elsewhere among the handlers, where MONAI's tools allow no reference."""

    parts: Sequence[Any]

    def attach(self, engine: Engine) -> None:
        for part in self.parts:
            part.attach(engine)


@dataclass(frozen=True)
class SeedEachEpoch:
    """Dropout and mining then depend on the epoch alone, so a resumed run repeats an uninterrupted one."""

    seed: int

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED, self._seed)

    def _seed(self, engine: Engine) -> None:
        torch.manual_seed(hash((self.seed, engine.state.epoch)) + rank())


class StopOnNonFiniteLoss:
    """Stops before the optimiser's step, with an error. Ignite's own would end the run as if it had finished."""

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(IterationEvents.LOSS_COMPLETED, self._check)

    def _check(self, engine: Engine) -> None:
        if not engine.state.output["loss"].isfinite():
            raise InputError(f"The loss is not finite at step {engine.state.iteration}; try a lower learning rate")


class Progress:
    """A bar within each epoch, and a line with its mean loss after it."""

    def __init__(self) -> None:
        self._losses: list[float] = []

    def attach(self, engine: Engine) -> None:
        ProgressBar(mininterval=1, disable=not leading()).attach(engine, output_transform=self._note)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._report)

    def _note(self, output: Mapping[str, Any]) -> dict[str, float]:
        self._losses.append(output["loss"].item())
        return {"loss": self._losses[-1]}

    def _report(self, engine: Engine) -> None:
        mean = statistics.fmean(gathered(self._losses))
        logger.info("Epoch %d of %d: mean loss %.4f", engine.state.epoch, engine.state.max_epochs, mean)
        self._losses.clear()
