"""Handlers that save an evaluator's results."""

import logging
from pathlib import Path

from ignite.engine import Engine, Events
from tqdm import tqdm

from ..errors import ScanError
from ..metrics import Froc
from ..outputs.results import ScanResult, describe_result, write_results
from ..outputs.scores import describe_score, write_score
from .evaluation import CPM

logger = logging.getLogger(__name__)


class WriteDetections:
    """Writes ``detections.csv`` and ``scans.csv``, and only then raises if a scan failed.

    Findings from ``display_threshold`` up are also logged; the files hold all of them.
    """

    def __init__(self, output_dir: str | Path, display_threshold: float = 0.5) -> None:
        self.folder, self.display_threshold = Path(str(output_dir)).expanduser(), display_threshold
        self.results: list[ScanResult] = []

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._start)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._collect)
        engine.add_event_handler(Events.COMPLETED, self._write)

    def _start(self, engine: Engine) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)  # A bad folder should fail before the work.
        self.results = []

    def _collect(self, engine: Engine) -> None:
        self.results.append(engine.state.output["result"])
        place = f"[{len(self.results)}/{engine.state.epoch_length}]"
        tqdm.write(f"{place} {describe_result(self.results[-1], self.display_threshold)}")

    def _write(self, engine: Engine) -> None:
        write_results(self.folder, self.results)
        logger.info("Wrote detections.csv and scans.csv in %s", self.folder)
        statuses = [result.status for result in self.results]
        if "failed" in statuses:
            raise ScanError(f"{statuses.count('failed')} of {len(statuses)} scans failed; see {self.folder}/scans.csv")
        if "ok" not in statuses:
            raise ScanError(f"The input holds no CT volume; see {self.folder}/scans.csv")


class WriteScore:
    """Writes the metric's ``froc.json`` and ``froc.png``."""

    def __init__(self, metric: CPM, output_dir: str | Path) -> None:
        self.metric, self.folder = metric, Path(str(output_dir)).expanduser()

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._write)

    def _write(self, engine: Engine) -> None:
        logger.info("%s", describe_score(write_score(self.folder, Froc(self.metric.scans))))
