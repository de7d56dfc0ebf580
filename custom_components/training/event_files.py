"""What MONAI's ``TensorBoardStatsHandler`` writes to, and what the parts of a training add to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ignite.engine import Engine

from ..ranks import leading
from .runs import Run


@dataclass(frozen=True)
class EventFile:
    """A ``SummaryWriter`` in a subfolder of the run. It opens at its first use, and only in the leading process."""

    run: Run
    subfolder: str = "events"

    @cached_property
    def _writer(self) -> Any:
        from torch.utils.tensorboard import SummaryWriter  # Detection does without it.

        return SummaryWriter(str(self.run.folder / self.subfolder))

    def add_scalar(self, tag: str, value: float, step: int) -> None:
        if leading():
            self._writer.add_scalar(tag, value, step)

    def add_histogram(self, tag: str, values: Any, step: int) -> None:
        if leading():
            self._writer.add_histogram(tag, values, step)

    def flush(self) -> None:
        if leading():
            self._writer.flush()


@dataclass(frozen=True)
class LogParts:
    """An ``epoch_event_writer``: the learning rate, and what each part that has a ``log(writer, epoch)`` shows."""

    parts: Sequence[Any]

    def __call__(self, engine: Engine, writer: EventFile) -> None:
        writer.add_scalar("train/learning_rate", engine.optimizer.param_groups[0]["lr"], engine.state.iteration)
        for part in self.parts:
            if hasattr(part, "log"):
                part.log(writer, engine.state.epoch)
        writer.flush()
