"""Reading scans ahead of the detector."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from monai.data import Dataset

from ..anatomy import Lungs
from ..errors import ScanError, first_cause
from ..geometry import Nodules
from ..io import Scan, ScanSource
from ..io.locating import Locator
from ..ranks import own_share
from ..tables.datalists import Item, item_id
from ..transforms import FindLungs
from ..transforms.images import as_scan

LARGE_ABOVE_BYTES = 300_000_000  # ours: about 570 slices of 512 x 512


@dataclass
class ScanLoader:
    """Reads this rank's scans, and finds their lungs, in ``readers`` threads while the detector works.

    To bound the memory, no further reading begins while the detector has a very large scan.
    A scan that cannot be read comes with an ``error`` and stops nothing. Where ``recall`` knows an item's
    detections from an interrupted run, its scan is not read again. A rank with no scan gets one None,
    since an engine cannot run on nothing, and the other ranks wait for it.
    """

    dataset: Dataset
    find_lungs: FindLungs | None = None
    recall: Callable[[Item], Nodules | None] | None = None
    readers: int = 1
    known_lungs: Callable[[FindLungs, Scan], Lungs | None] | None = None  # where the caller may have found them already

    def __len__(self) -> int:
        return max(len(own_share(self.dataset.data)), 1) if len(self.dataset) else 0

    def __iter__(self) -> Iterator[Item | None]:
        items = own_share(self.dataset.data)
        if not items:
            yield None
        locator = Locator()
        with ThreadPoolExecutor(self.readers) as pool:
            started = (pool.submit(self._load, item, locator) for item in items)
            coming = deque(islice(started, self.readers))
            while coming:
                item = coming.popleft().result()
                if not _is_large(item):
                    coming.extend(islice(started, 1))
                yield item
                del item
                coming.extend(islice(started, self.readers - len(coming)))

    def _load(self, item: Item, locator: Locator) -> Item:
        item = {**item, "source": _source_of(item, locator)}
        found = self.recall(item) if self.recall else None
        if found is not None:
            return {**item, "recalled": found}
        try:
            item = self.dataset.transform({**item, "image": item["source"]})
        except (RuntimeError, ScanError) as error:
            cause = first_cause(error, ScanError)
            if not isinstance(cause, ScanError):
                raise
            return {**item, "error": cause.cause}
        with suppress(Exception):  # The inferer then meets the same fault, and reports it as this scan's.
            item["lungs"] = self._lungs(as_scan(item["image"]))
        return item

    def _lungs(self, scan: Scan) -> Lungs | None:
        if self.find_lungs is None:
            return None
        known = self.known_lungs(self.find_lungs, scan) if self.known_lungs else None
        return known or self.find_lungs(scan)


def _is_large(item: Item) -> bool:
    return getattr(item["image"], "nbytes", 0) > LARGE_ABOVE_BYTES


def _source_of(item: Item, locator: Locator) -> ScanSource:
    if isinstance(item["image"], ScanSource):
        return item["image"]
    try:
        return replace(locator.find(item["image"], item.get("seriesuid")), seriesuid=item_id(item))
    except ScanError as error:
        return ScanSource(item_id(item), Path(item["image"]), fault=error.cause)
