"""Training the stages in order, and handing over from one to the next."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from ignite.engine import Engine, Events
from monai.engines import Trainer
from torch import Tensor

from ..anatomy.lungs import Lungs
from ..detection import load_weights
from ..engines import Run
from ..errors import InputError
from ..geometry import Nodules
from ..io import Scan
from ..transforms import PatchDataset, Window
from .detector import TwoStageDetector
from .networks import TwoStageNetwork

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainStages:
    """Runs ``stages``: ``both``, ``proposals`` or ``reducer``. The last needs ``initial_weights``."""

    stages: str
    initial_weights: str | None
    proposals: Trainer
    reducer: Trainer

    def __post_init__(self) -> None:
        if self.stages not in ("both", "proposals", "reducer"):
            raise InputError(f"stages must be both, proposals or reducer, not {self.stages!r}")
        if not self.proposals.state.epoch_length:
            raise InputError("The data list has no training scans")
        if self.stages == "reducer" and self.initial_weights is None:
            raise InputError("To train the reducer alone, give a trained proposal network with --initial_weights")

    def run(self) -> None:
        for name, trainer in (("proposals", self.proposals), ("reducer", self.reducer)):
            if self.stages in ("both", name):
                logger.info("Stage: %s", name)
                trainer.run()


@dataclass(frozen=True)
class StartReducer:
    """Before reducer ``number`` trains: takes up the run's best weights so far, and mines their proposals.

    With ``warm_start`` an untrained reducer's pyramid starts from the proposal network's, where their
    layers match. Mining repeats exactly, so a resumed run gets the same proposals.
    """

    run: Run
    network: TwoStageNetwork
    miner: TwoStageDetector
    dataset: PatchDataset
    number: int = 0
    warm_start: bool = True

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._start)

    def _start(self, engine: Engine) -> None:
        if (best := self.run.folder / "model.pt").exists():
            load_weights(self.network, best, engine.state.device)
        reducer = self.network.get_submodule(f"reducers.{self.number}")
        if self.warm_start and not reducer.trained:
            own, lent = (
                reducer.get_submodule("pyramid").state_dict(),
                self.network.proposer.pyramid.state_dict(),
            )
            for name in own.keys() & lent.keys():
                if own[name].shape == lent[name].shape:
                    own[name].copy_(lent[name])

        def propose(scan: Scan, lungs: Lungs) -> Nodules:
            return self.miner.reduce(scan, self.miner.propose(scan, lungs), stop=self.number).nodules

        self.dataset.mine(propose)
        reducer.get_buffer("trained").fill_(True)


@dataclass(frozen=True)
class PrepareCubes:
    """The reducer's ``prepare_batch``."""

    window: Window

    def __call__(
        self, batch: Sequence[Tensor], device: torch.device, non_blocking: bool = False
    ) -> tuple[Tensor, Tensor]:
        cubes, labels = (part.to(device, non_blocking=non_blocking) for part in batch)
        return self.window(cubes), labels
