"""Detection on whole scans as an Ignite engine."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from ignite.engine import Engine, Events
from ignite.metrics import Metric
from monai.engines import Evaluator

from ..detection import Detector
from ..errors import InputError, ScanError
from ..geometry import Nodules
from ..io import Scan
from ..metrics import match_marks
from ..tables.datalists import Item, item_is_complete, item_nodules
from ..transforms.images import as_scan
from .findings import Searched
from .loader import ScanLoader
from .measurer import Measurer

logger = logging.getLogger(__name__)


def loaded_scan(item: Item) -> Scan:
    return replace(as_scan(item["image"]), frames=item.get("frames", ()), notes=item.get("notes", ()))


def unloaded(item: Item) -> Searched:
    """The result of a scan that an interrupted run has finished, or that could not be read."""
    return Searched(item["source"], item.get("recalled", Nodules.of()), message=item.get("error", ""))


@dataclass(frozen=True)
class ScanInferer:
    """Searches one loaded item, and measures what it finds. Whatever goes wrong with that scan alone is its result."""

    detector: Detector
    measurer: Measurer | None = None

    def __call__(self, item: Item) -> Searched:
        source = item["source"]
        if "recalled" in item or "error" in item:
            return unloaded(item)
        try:
            scan = loaded_scan(item)
            lungs = item.get("lungs") or self.detector.find_lungs(scan)
            found = self.detector.detect(scan, lungs)
            measurements = self.measurer(scan, found) if self.measurer else None
            return Searched(source, found, scan, lungs, measurements=measurements)
        except InputError:
            raise  # A wrong setting would fail every scan.
        except Exception as error:
            logger.debug("Detection failed", exc_info=True)
            return Searched(source, Nodules.of(), message=f"detection failed: {type(error).__name__}: {error}")


class ScanEvaluator(Evaluator):
    """Each iteration's output is one scan's ``searched``, with the ``truth`` of its labels and its ``hits``.

    With ``stop_on_failure`` a failed scan is an error, as it must be where a score picks weights. With ``optional``
    it does nothing if there are no scans.
    """

    def __init__(
        self,
        device: torch.device | str,
        val_data_loader: ScanLoader,
        inferer: Callable[[Item], Searched],
        key_val_metric: Mapping[str, Metric] | None = None,
        val_handlers: Sequence[Any] | None = None,
        stop_on_failure: bool = False,
        optional: bool = False,
    ) -> None:
        super().__init__(
            device, val_data_loader, key_val_metric=key_val_metric, val_handlers=val_handlers, decollate=False
        )
        self.inferer = inferer
        self.stop_on_failure = stop_on_failure
        self.optional = optional
        self.add_event_handler(Events.GET_BATCH_STARTED, self._release_the_last_scan)

    def _release_the_last_scan(self) -> None:
        """Ignite would keep it in memory until the next one has been read."""
        self.state.output = None

    @property
    def has_scans(self) -> bool:
        return bool(self.state.epoch_length)

    def run(self, global_epoch: int = 1) -> None:
        if self.has_scans:
            super().run(max(global_epoch, 1))
        elif not self.optional:
            raise InputError("Say what to search with --dataset_dir: a volume file, a DICOM folder or a folder tree")

    def _iteration(self, engine: Engine, item: Item | None) -> dict[str, Any]:
        if item is None:
            return {}
        searched = self.inferer(item)
        if self.stop_on_failure and searched.message:
            raise ScanError(searched.message, searched.source.path)
        truth = item_nodules(item, "box"), item_nodules(item, "ignore"), item_is_complete(item)
        return {"searched": searched, "truth": truth, "hits": match_marks(searched.found, *truth)}
