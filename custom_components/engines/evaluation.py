"""Detection on whole scans as an Ignite engine, and LUNA16's score as its metric."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine
from ignite.metrics import Metric
from monai.data import Dataset
from monai.engines import Evaluator

from ..detection import Detector
from ..errors import InputError, ScanError, first_cause
from ..geometry import Nodules
from ..io import ScanSource
from ..io.datalists import Item, item_id, item_nodules
from ..io.finding import find_one_scan
from ..metrics import Froc, ScanHits, match_marks
from ..transforms.images import as_scan
from .describing import Searched

logger = logging.getLogger(__name__)


@dataclass
class ScanLoader:
    """Loads one scan ahead, in a thread. One that cannot be read comes with an ``error`` and stops nothing.

    Where ``recall`` knows an item's detections from an interrupted run, its scan is not read again.
    """

    dataset: Dataset
    recall: Callable[[Item], Nodules | None] | None = None

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[Item]:
        with ThreadPoolExecutor(1) as reader:
            coming = [reader.submit(self._load, item) for item in self.dataset.data[:1]]
            for place in range(1, len(self) + 1):
                item = coming.pop().result()
                coming += [reader.submit(self._load, item) for item in self.dataset.data[place : place + 1]]
                yield item

    def _load(self, item: Item) -> Item:
        item = {**item, "source": _source_of(item)}
        if self.recall and (found := self.recall(item)) is not None:
            return {**item, "recalled": found}
        try:
            return self.dataset.transform({**item, "image": item["source"]})
        except (RuntimeError, ScanError) as error:
            if not isinstance(cause := first_cause(error, ScanError), ScanError):
                raise
            return {**item, "error": cause.cause}


def _source_of(item: Item) -> ScanSource:
    if isinstance(item["image"], ScanSource):
        return item["image"]
    try:
        return replace(find_one_scan(item["image"], item.get("seriesuid")), seriesuid=item_id(item))
    except ScanError as error:
        return ScanSource(item_id(item), Path(item["image"]), fault=error.cause)


@dataclass(frozen=True)
class ScanInferer:
    """Runs the detector on one loaded item. Whatever goes wrong with that scan alone is its result."""

    detector: Detector

    def __call__(self, item: Item) -> Searched:
        source = item["source"]
        if "recalled" in item or "error" in item:
            return Searched(source, item.get("recalled", Nodules.of()), message=item.get("error", ""))
        try:
            scan = as_scan(item["image"])
            lungs = self.detector.find_lungs(scan)
            return Searched(source, self.detector.detect(scan, lungs), scan, lungs)
        except InputError:
            raise  # A wrong setting would fail every scan.
        except Exception as error:
            logger.debug("Detection failed", exc_info=True)
            return Searched(source, Nodules.of(), message=f"detection failed: {type(error).__name__}: {error}")


class ScanEvaluator(Evaluator):
    """Each iteration's output is one scan's ``searched``, beside its ``nodules`` and what to ``ignore``.

    With ``stop_on_failure`` a failed scan is an error, as it must be where a score picks weights.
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
        searched = self.inferer(item)
        if self.stop_on_failure and searched.message:
            raise ScanError(searched.message, searched.source.path)
        return {"searched": searched, "nodules": item_nodules(item, "box"), "ignore": item_nodules(item, "ignore")}


class CPM(Metric):
    """LUNA16's competition performance metric; NaN where the scans hold no nodule."""

    def reset(self) -> None:
        self.scans: list[ScanHits] = []

    def update(self, output: Mapping[str, Any]) -> None:
        self.scans.append(match_marks(output["searched"].found, output["nodules"], output["ignore"]))

    def iteration_completed(self, engine: Engine) -> None:
        self.update(engine.state.output)

    def compute(self) -> float:
        return Froc(self.scans).cpm if self.scans else math.nan
