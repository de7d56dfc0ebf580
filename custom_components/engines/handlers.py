"""What happens round the training steps. A config lists these in the order in which they act."""

import logging
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from ignite.engine import Engine, Events
from ignite.handlers import ProgressBar
from monai.engines import Evaluator, IterationEvents
from torch import nn

from ..detection.weights import save_weights
from ..errors import InputError
from ..io.files import written_whole
from ..ranks import by_the_leader, gathered, leading, rank
from .runs import Run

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
    """Stops before the optimiser's step, so that the weights on disk stay sound."""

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


@dataclass(frozen=True)
class Validate:
    """Runs the validator every ``interval`` epochs and after the last, and hands its metrics to the trainer."""

    validator: Evaluator
    interval: int = 1

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._validate)

    def _validate(self, engine: Engine) -> None:
        epoch, scans = engine.state.epoch, len(self.validator.data_loader.dataset)
        engine.state.metrics.clear()
        if scans and (epoch % self.interval == 0 or epoch == engine.state.max_epochs):
            self.validator.run(epoch)
            engine.state.metrics.update(self.validator.state.metrics)
            figures = ", ".join(f"{name} {value:.3f}" for name, value in engine.state.metrics.items())
            logger.info("Validation on %d scans: %s", scans, figures)


@dataclass(frozen=True)
class TensorBoard:
    """Logs each step's loss and each epoch's metrics in the run's folder ``stage``.

    Each of the ``parts`` that has a ``log(writer, epoch)`` adds what it has to show.
    """

    run: Run
    stage: str = "events"
    parts: Sequence[Any] = ()

    @cached_property
    def _writer(self) -> Any:
        from torch.utils.tensorboard import SummaryWriter  # Detection does without it.

        return SummaryWriter(str(self.run.folder / self.stage))

    def attach(self, engine: Engine) -> None:
        if not leading():
            return
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._step)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._epoch)
        engine.add_event_handler(Events.COMPLETED, lambda: self._writer.close())

    def _step(self, engine: Engine) -> None:
        self._writer.add_scalar("train/loss", engine.state.output["loss"].item(), engine.state.iteration)
        self._writer.add_scalar("train/learning_rate", engine.optimizer.param_groups[0]["lr"], engine.state.iteration)

    def _epoch(self, engine: Engine) -> None:
        for name, value in engine.state.metrics.items():
            self._writer.add_scalar(f"validation/{name}", value, engine.state.epoch)
        for part in self.parts:
            if hasattr(part, "log"):
                part.log(self._writer, engine.state.epoch)
        self._writer.flush()


@dataclass
class KeepBestWeights:
    """Keeps ``model.pt``: the best weights by ``metric``, or the latest while there is no such figure."""

    run: Run
    network: nn.Module
    metric: str | None = "cpm"
    best: float = field(default=-math.inf, init=False)

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._keep)

    def _keep(self, engine: Engine) -> None:
        figure = engine.state.metrics.get(self.metric, math.nan)
        if figure >= self.best:  # Of equals, the later has trained longer.
            self.best = figure
        elif self.best > -math.inf:
            return
        if leading():
            save_weights(self.network, self.run.folder / "model.pt")

    def state_dict(self) -> dict[str, float]:
        return {"best": self.best}

    def load_state_dict(self, state: Mapping[str, float]) -> None:
        self.best = state["best"]


@dataclass(frozen=True)
class Checkpoints:
    """After each epoch saves those of the ``parts`` that have a state, and resumes from that."""

    run: Run
    parts: Mapping[str, Any]
    name: str = "checkpoint.pt"

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._resume)
        engine.add_event_handler(Events.EPOCH_COMPLETED, lambda: by_the_leader(lambda: self._save(engine)))

    @property
    def _stateful(self) -> dict[str, Any]:
        return {name: part for name, part in self.parts.items() if hasattr(part, "state_dict")}

    def _resume(self, engine: Engine) -> None:
        if not (path := self.run.folder / self.name).exists():
            logger.info("Training in %s", self.run.folder)
            return
        saved = torch.load(path, map_location="cpu", weights_only=True)
        for name, part in self._stateful.items():
            try:
                if name in saved:  # A part that an earlier release did not have starts afresh.
                    part.load_state_dict(saved[name])
            except (KeyError, RuntimeError, ValueError) as error:
                raise InputError(f"The {name} in {path} does not fit; give the run's own overlays and data") from error
        engine.state.epoch, engine.state.iteration = (
            saved["epoch"],
            saved["epoch"] * engine.state.epoch_length,
        )
        logger.info("Resuming %s after epoch %d", self.run.folder, saved["epoch"])

    def _save(self, engine: Engine) -> None:
        states = {name: part.state_dict() for name, part in self._stateful.items()}
        with written_whole(self.run.folder / self.name) as draft, draft.open("wb") as stream:
            torch.save({**states, "epoch": engine.state.epoch}, stream)
