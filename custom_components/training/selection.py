"""Which weights a run leaves as ``model.pt``."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events
from torch import nn

from ..detection import Calibration
from ..detection.model_settings import ModelSettings
from ..errors import counted
from ..inference import ScanEvaluator
from ..metrics import ScanHits
from ..ranks import by_the_leader, gathered, leading
from .operating_points import Calibrate, OperatingPoint, ValidationScores
from .runs import Run
from .score_probe import ScoreProbe

logger = logging.getLogger(__name__)


class KeepBestWeights:
    """Keeps the best weights by the validator's key metric, or the latest while there is no such figure.

    Trained ``initial_weights`` compete too, and win a tie. One instance serves all the stages of a run. Every file
    that it writes has the ``model``'s settings, with a calibration and a threshold of its own.
    """

    def __init__(
        self,
        run: Run,
        network: nn.Module,
        validator: ScanEvaluator,
        model: ModelSettings,
        calibrate: Calibrate,
        initial_weights: str | Path | None = None,
        probe: ScoreProbe | None = None,
    ) -> None:
        self.run = run
        self.network = network
        self.validator = validator
        self.model = model
        self.calibrate = calibrate
        self._has_start = initial_weights is not None
        self._probe = probe if self._has_start else None
        self._prior = OperatingPoint(model.build("calibration"), model.entries["display_threshold"])
        self._latest = self._prior
        self._best = -math.inf
        self._start = -math.inf
        self._start_levels: list[float] | None = None
        self._figure: float | None = None  # this epoch's, once it is validated
        self._scans: list[tuple[ScanHits, bool]] = []
        self._validated: list[tuple[ScanHits, bool]] = []  # the last validation's, from all ranks
        validator.add_event_handler(Events.ITERATION_COMPLETED, self._note_scan)
        validator.add_event_handler(Events.COMPLETED, self._note_validation)

    @property
    def kept_the_start(self) -> bool:
        return self._start == self._best > -math.inf

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._enter_the_start)
        engine.add_event_handler(Events.EPOCH_STARTED, self._forget_figure)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._enter_the_epoch)

    def finish(self) -> None:
        """Save ``model_final.pt``, which marks the run as finished, and say what ``model.pt`` holds."""
        self._save("model_final.pt")
        self.run.release()
        best = self.run.folder / "model.pt"
        if self.kept_the_start:
            message = (
                "Finished. Training did not improve the validation score (%.3f), so %s holds the starting weights."
            )
            logger.warning(f"{message} The last ones are model_final.pt.", self._start, best)
        elif self._best == -math.inf:
            logger.warning("Finished. %s holds the last weights, unvalidated: no validation scan has a nodule.", best)
        else:
            logger.info(
                "Finished. The best weights (validation score %.3f) are %s; the last are model_final.pt.",
                self._best,
                best,
            )

    def _note_scan(self, validator: Engine) -> None:
        output = validator.state.output
        if output:
            self._scans.append((output["hits"], output["searched"].lungs.found))

    def _note_validation(self, validator: Engine) -> None:
        self._validated = gathered(self._scans)
        self._scans = []
        self._figure = validator.state.metrics[validator.state.key_metric_name]
        figures = ", ".join(f"{name} {value:.3f}" for name, value in validator.state.metrics.items())
        logger.info("Validation on %s: %s", counted(len(self._validated), "scan"), figures)

    def _scores(self) -> ValidationScores:
        hits = [scan for scan, _ in self._validated]
        is_whole = [shows_lungs for _, shows_lungs in self._validated]
        return ValidationScores.of(hits, is_whole, self._probe() if self._probe else math.nan)

    def _forget_figure(self) -> None:
        self._figure = None
        self._validated = []

    def _enter_the_start(self) -> None:
        folder = self.run.folder
        has_begun = by_the_leader(lambda: any(folder.glob("checkpoint*.pt")))
        if has_begun or not self._has_start:
            return
        logger.info("Scoring the starting weights")
        self.validator.run()
        scores = self._scores()
        self._start_levels = scores.levels()
        self._latest = self.calibrate(self._prior, scores, self._start_levels)
        if self._figure is not None and not math.isnan(self._figure):
            self._start = self._figure
            self._best = self._figure
            self._save("model.pt")

    def _enter_the_epoch(self, engine: Engine) -> None:
        if self._figure is None and engine.state.epoch == engine.state.max_epochs:
            self.validator.run(engine.state.epoch)
        figure = math.nan if self._figure is None else self._figure
        if self._figure is not None or self._best == -math.inf:
            self._latest = self.calibrate(self._prior, self._scores(), self._start_levels)
        if figure >= self._best and figure > self._start:  # Of equals, the later has trained longer.
            self._best = figure
            self._save("model.pt")
        elif self._best == -math.inf:
            self._save("model.pt")

    def _save(self, name: str) -> None:
        if leading():
            model = self.model.calibrated(self._latest.calibration, self._latest.display_threshold)
            model.save_with(self.network.state_dict(), self.run.folder / name)

    def log(self, writer: Any, epoch: int) -> None:
        if self._figure is not None:
            for name, value in self.validator.state.metrics.items():
                writer.add_scalar(f"validation/{name}", value, epoch)

    def state_dict(self) -> dict[str, Any]:
        return {
            "best": float(self._best),
            "start": float(self._start),
            "start_levels": self._start_levels,
            "calibration": vars(self._latest.calibration),
            "display_threshold": self._latest.display_threshold,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._best = state["best"]
        self._start = state["start"]
        self._start_levels = state["start_levels"]
        self._latest = OperatingPoint(Calibration(**state["calibration"]), state["display_threshold"])
