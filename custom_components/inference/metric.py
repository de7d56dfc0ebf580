"""LUNA16's score as an Ignite metric."""

import math

from ignite.engine import Engine
from ignite.metrics import Metric

from ..metrics import Froc, ScanHits
from ..ranks import gathered


class CPM(Metric):
    """The competition performance metric; NaN where the scans hold no nodule."""

    def reset(self) -> None:
        self.scans: list[ScanHits] = []

    def update(self, hits: ScanHits) -> None:
        self.scans.append(hits)

    def iteration_completed(self, engine: Engine) -> None:
        if engine.state.output:
            self.update(engine.state.output["hits"])

    def compute(self) -> float:
        scans = gathered(self.scans)
        return Froc(scans).cpm if scans else math.nan
