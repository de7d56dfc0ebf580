"""Detection on whole scans as an Ignite engine, and LUNA16's score as its metric."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from ignite.engine import Engine
from ignite.metrics import Metric
from monai.data import Dataset
from monai.engines import Evaluator

from ..detection import Detector
from ..errors import ScanError, first_cause
from ..geometry import Nodules
from ..io import ScanSource
from ..io.datalists import Item, item_id, item_nodules
from ..metrics import Froc, ScanHits, match_marks
from ..outputs.results import ScanResult
from ..transforms.images import as_scan

NO_LUNGS = "no lungs were recognised, so the whole volume was searched"


@dataclass(frozen=True)
class ScanLoader:
    """Loads one scan ahead, in a thread. One that cannot be read comes with an ``error`` and stops nothing."""

    dataset: Dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[Item]:
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self._load, 0) if len(self) else None
            for index in range(1, len(self) + 1):
                assert coming is not None
                item = coming.result()
                coming = reader.submit(self._load, index) if index < len(self) else None
                yield item

    def _load(self, index: int) -> Item:
        item = self.dataset.data[index]
        named = {"id": item_id(item), "source": item["image"]}
        try:
            return {**self.dataset[index], **named}
        except (RuntimeError, ScanError) as error:
            if (cause := first_cause(error, ScanError)) is None:
                raise
            return {**item, **named, "error": str(cause)}


@dataclass(frozen=True)
class ScanInferer:
    """Runs the detector on one loaded item."""

    detector: Detector

    def __call__(self, item: Item) -> ScanResult:
        source = item["source"]
        path = str(source.path if isinstance(source, ScanSource) else source)
        if isinstance(source, ScanSource) and source.skipped:
            return ScanResult(item["id"], "skipped", source.skipped, path, Nodules.of())
        if "error" in item:
            return ScanResult(item["id"], "failed", item["error"], path, Nodules.of())
        scan = as_scan(item["image"])
        lungs = self.detector.find_lungs(scan)
        return ScanResult(item["id"], "ok", "" if lungs.found else NO_LUNGS, path, self.detector.detect(scan, lungs))


class ScanEvaluator(Evaluator):
    """Each iteration's output is one scan's ``result``, beside its ``nodules`` and what to ``ignore``.

    With ``stop_on_failure`` an unreadable scan is an error, as it must be where a score picks weights.
    """

    def __init__(
        self,
        device: torch.device | str,
        val_data_loader: ScanLoader,
        inferer: ScanInferer,
        key_val_metric: Mapping[str, Metric] | None = None,
        val_handlers: Sequence[Any] | None = None,
        stop_on_failure: bool = False,
    ) -> None:
        super().__init__(
            device, val_data_loader, key_val_metric=key_val_metric, val_handlers=val_handlers, decollate=False
        )
        self.inferer, self.stop_on_failure = inferer, stop_on_failure

    def _iteration(self, engine: Engine, item: Item) -> dict[str, Any]:
        result = self.inferer(item)
        if self.stop_on_failure and result.status == "failed":
            raise ScanError(result.message)
        return {
            "result": result,
            "nodules": item_nodules(item, "box"),
            "ignore": item_nodules(item, "ignore"),
        }


class CPM(Metric):
    """LUNA16's competition performance metric; NaN where the scans hold no nodule."""

    def reset(self) -> None:
        self.scans: list[ScanHits] = []

    def update(self, output: Mapping[str, Any]) -> None:
        self.scans.append(match_marks(output["result"].nodules, output["nodules"], output["ignore"]))

    def iteration_completed(self, engine: Engine) -> None:
        self.update(engine.state.output)

    def compute(self) -> float:
        return Froc(self.scans).cpm if self.scans else math.nan
