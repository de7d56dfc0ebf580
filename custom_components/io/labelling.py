"""From found scans and annotation tables to a data list."""

import hashlib
import logging
from collections.abc import Mapping, Sequence

from ..errors import InputError
from ..geometry import Nodules
from .datalists import DataList, Item, labelled_item
from .sources import ScanSource

logger = logging.getLogger(__name__)


def labelled_items(
    sources: Sequence[ScanSource], nodules: Mapping[str, Nodules], excluded: Mapping[str, Nodules]
) -> list[Item]:
    """An item for each CT volume. A scan with no row in ``nodules`` is taken to have none."""
    for source in sources:
        if source.fault:
            raise InputError(f"Cannot use {source.path}: {source.fault}")
        if source.skipped:
            logger.info("Skipped %s in %s: %s", source.seriesuid, source.path, source.skipped)
    scans, none = [source for source in sources if not source.skipped], Nodules.of()
    require_some_match([source.seriesuid for source in scans], nodules, "annotations")
    items = [
        labelled_item(scan, nodules.get(scan.seriesuid, none), excluded.get(scan.seriesuid, none)) for scan in scans
    ]
    logger.info(
        "%d scans hold %d nodules. %d of them have no annotation, and are treated as free of nodules.",
        len(items),
        sum(len(item["box"]) for item in items),
        sum(not item["box"] for item in items),
    )
    return items


def require_some_match(ids: Sequence[str], table: Mapping[str, Nodules], name: str) -> None:
    """A table may cover more scans than are at hand, but one that covers none has the wrong ids."""
    if not ids:
        raise InputError("There is no CT volume among the scans")
    if table and not table.keys() & set(ids):
        raise InputError(f"No id in the {name} (such as {next(iter(table))!r}) is a scan's (such as {ids[0]!r})")
    if others := table.keys() - set(ids):
        logger.info("Left out the %s of %d other scans, such as %s.", name, len(others), min(others))


def split_by_patient(items: Sequence[Item], validation_share: float) -> DataList:
    """The same items always split the same way. Where the patient is unknown, each scan counts as one."""
    if not 0 <= validation_share <= 1:
        raise InputError(f"The validation share must be from 0 to 1, not {validation_share}")
    patients = [str(item.get("patient") or item["seriesuid"]) for item in items]
    shuffled = sorted(set(patients), key=lambda name: hashlib.sha256(name.encode()).digest())
    count = round(validation_share * len(shuffled))
    if 0 < validation_share < 1:
        count = min(max(count, 1), len(shuffled) - 1)
    held_out = set(shuffled[:count])
    return DataList(
        training=[item for item, patient in zip(items, patients, strict=True) if patient not in held_out],
        validation=[item for item, patient in zip(items, patients, strict=True) if patient in held_out],
    )
