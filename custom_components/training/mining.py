"""Hard-negative mining over whole scans. Random patches seldom hold the few places that a detector gets wrong."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from ignite.engine import Engine, Events
from torch import Tensor

from ..detection import Detector
from ..geometry import Nodules
from .patch_dataset import PatchDataset


@dataclass(frozen=True)
class MineFalsePositives:
    """Every ``mining_interval`` epochs, searches the fully labelled training scans for the detector's mistakes.

    With ``at_start`` it also does so before the first epoch, which suits weights that are already trained.
    """

    detector: Detector
    dataset: PatchDataset
    mining_interval: int
    at_start: bool = False

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED, self._mine)

    def _mine(self, engine: Engine) -> None:
        done = engine.state.epoch - 1
        is_due = done % self.mining_interval == 0 and (done or self.at_start)
        if is_due and self.dataset.mix.false_positive_fraction:
            self.dataset.mine(lambda scan, lungs: self.detector.propose(scan, lungs).nodules)

    def state_dict(self) -> dict[str, list[Tensor]]:
        return {"false_positives": [torch.from_numpy(some.as_table()) for some in self.dataset.false_positives]}

    def load_state_dict(self, state: Mapping[str, list[Tensor]]) -> None:
        self.dataset.set_false_positives([Nodules.from_table(table.numpy()) for table in state["false_positives"]])
