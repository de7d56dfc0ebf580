"""Detection on whole scans as an Ignite engine, and LUNA16's score as its metric."""

import logging
import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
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
from ..io.locating import Locator
from ..metrics import Froc, ScanHits, match_marks
from ..ranks import gathered, own_share
from ..tables.datalists import Item, item_id, item_is_complete, item_nodules
from ..transforms import FindLungs
from ..transforms.images import as_scan
from .describing import Searched

logger = logging.getLogger(__name__)


@dataclass
class ScanLoader:
    """Reads this rank's scans, and finds their lungs, in ``readers`` threads while the detector works.

    A scan that cannot be read comes with an ``error`` and stops nothing. Where ``recall`` knows an item's
    detections from an interrupted run, its scan is not read again. A rank with no scan gets one None,
    since an engine cannot run on nothing, and the other ranks wait for it.
    """

    dataset: Dataset
    find_lungs: FindLungs | None = None
    recall: Callable[[Item], Nodules | None] | None = None
    readers: int = 1

    def __len__(self) -> int:
        return max(len(own_share(self.dataset.data)), 1) if len(self.dataset) else 0

    def __iter__(self) -> Iterator[Item | None]:
        if not (items := own_share(self.dataset.data)):
            yield None
        locator = Locator()
        with ThreadPoolExecutor(self.readers) as pool:
            started = (pool.submit(self._load, item, locator) for item in items)
            coming = deque(islice(started, self.readers))
            while coming:
                item = coming.popleft().result()
                coming.extend(islice(started, 1))
                yield item

    def _load(self, item: Item, locator: Locator) -> Item:
        item = {**item, "source": _source_of(item, locator)}
        if self.recall and (found := self.recall(item)) is not None:
            return {**item, "recalled": found}
        try:
            item = self.dataset.transform({**item, "image": item["source"]})
        except (RuntimeError, ScanError) as error:
            if not isinstance(cause := first_cause(error, ScanError), ScanError):
                raise
            return {**item, "error": cause.cause}
        with suppress(Exception):  # The inferer then meets the same fault, and reports it as this scan's.
            item["lungs"] = self.find_lungs and self.find_lungs(as_scan(item["image"]))
        return item


def _source_of(item: Item, locator: Locator) -> ScanSource:
    if isinstance(item["image"], ScanSource):
        return item["image"]
    try:
        return replace(locator.find(item["image"], item.get("seriesuid")), seriesuid=item_id(item))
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
            scan = replace(as_scan(item["image"]), notes=item.get("notes", ()))
            lungs = item.get("lungs") or self.detector.find_lungs(scan)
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

    def run(self, global_epoch: int = 1) -> None:
        if not self.state.epoch_length:
            raise InputError("Say what to search with --dataset_dir: a volume file, a DICOM folder or a tree of them")
        super().run(global_epoch)

    def _iteration(self, engine: Engine, item: Item | None) -> dict[str, Any]:
        if item is None:
            return {}
        searched = self.inferer(item)
        if self.stop_on_failure and searched.message:
            raise ScanError(searched.message, searched.source.path)
        return {
            "searched": searched,
            "nodules": item_nodules(item, "box"),
            "ignore": item_nodules(item, "ignore"),
            "complete": item_is_complete(item),
        }


class CPM(Metric):
    """LUNA16's competition performance metric; NaN where the scans hold no nodule."""

    def reset(self) -> None:
        self.scans: list[ScanHits] = []

    def update(self, output: Mapping[str, Any]) -> None:
        self.scans.append(
            match_marks(output["searched"].found, output["nodules"], output["ignore"], output["complete"])
        )

    def iteration_completed(self, engine: Engine) -> None:
        if engine.state.output:
            self.update(engine.state.output)

    def compute(self) -> float:
        return Froc(scans).cpm if (scans := gathered(self.scans)) else math.nan
