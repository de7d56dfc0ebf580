"""The scans that a training works on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, counted
from ..io.files import as_path
from ..phantoms import phantom_datalist
from ..ranks import by_the_leader
from ..tables.datalists import DataList, Item, identities, item_is_complete, read_datalist

logger = logging.getLogger(__name__)

DEFAULT_LIST = "datalist.json"


@dataclass(frozen=True)
class TrainingData(DataList):
    are_phantoms: bool = False


def phantom_data(output_dir: str | Path) -> TrainingData:
    logger.warning(
        "No data was given, so this run uses generated chest PHANTOMS. It shows that the workflow runs; "
        "its weights and scores say nothing about real scans. For real data, pass --data_list_file_path."
    )
    made = by_the_leader(lambda: phantom_datalist(as_path(output_dir) / "phantoms"))
    return TrainingData(made.training, made.validation, made.weak, are_phantoms=True)


def read_training_data(
    data_list_file_path: str | Path | None,
    dataset_dir: str | Path | None,
    weak_list_file_path: str | Path | None = None,
    takes_weak_labels: bool = False,
) -> TrainingData:
    """The user's data lists as one. With no list and no folder it is empty."""
    folder = None if dataset_dir is None else as_path(dataset_dir)
    paths = [as_path(name) for name in (data_list_file_path, weak_list_file_path) if name is not None]
    if folder is not None and data_list_file_path is None:
        if (folder / DEFAULT_LIST).is_file():
            paths.append(folder / DEFAULT_LIST)
        elif not paths:
            raise InputError(
                f"{folder} holds no {DEFAULT_LIST}. Make a data list with `nodules prepare`, "
                "and pass it as --data_list_file_path"
            )
    lists = [read_datalist(path, folder) for path in dict.fromkeys(paths)]
    weak = [item for data in lists for item in data.weak]
    if weak and not takes_weak_labels:
        raise InputError("The list holds weak labels, which only weak_em_nodule_detection learns from")
    training = _without_reported_nodules([item for data in lists for item in data.training], weak)
    validation = _without_reported_nodules([item for data in lists for item in data.validation], weak)
    weak = _with_boxes_ignored(_without_validation_patients(weak, validation), training)
    return TrainingData(training, validation, weak)


def _scan_keys(item: Item) -> set[str]:
    return {key for key in identities(item) if not key.startswith("patient")}


def _without_reported_nodules(items: Sequence[Item], weak: Sequence[Item]) -> list[Item]:
    reported = {key for item in weak for key in _scan_keys(item)}
    kept = [
        item for item in items if item["box"] or not item_is_complete(item) or reported.isdisjoint(identities(item))
    ]
    if len(kept) < len(items):
        message = "%s with no box cannot count as nodule-free, because of a reported nodule."
        logger.warning(message, counted(len(items) - len(kept), "scan"))
    return kept


def _with_boxes_ignored(weak: Sequence[Item], training: Sequence[Item]) -> list[Item]:
    """Where a scan has both boxes and a report, the report's copy must not take a boxed nodule for background."""
    boxes: dict[str, list[list[float]]] = {}
    for item in training:
        for key in _scan_keys(item):
            boxes.setdefault(key, []).extend([*item["box"], *item.get("ignore", [])])
    items = []
    for item in weak:
        known = sorted({tuple(box) for key in _scan_keys(item) for box in boxes.get(key, [])})
        items.append({**item, "ignore": [*item.get("ignore", []), *map(list, known)]} if known else item)
    return items


def _without_validation_patients(weak: Sequence[Item], validation: Sequence[Item]) -> list[Item]:
    held_out = {key for item in validation for key in identities(item)}
    kept = [item for item in weak if held_out.isdisjoint(identities(item))]
    if len(kept) < len(weak):
        logger.warning("Left out %s of validation patients.", counted(len(weak) - len(kept), "weakly labelled scan"))
    return kept


def held_out_items(validation: Sequence[Item], held_out_list_file_path: str | None) -> list[Item]:
    """The scans whose patients give no graft: the validation scans, and a further list's, such as a test fold."""
    other = DataList() if held_out_list_file_path is None else read_datalist(as_path(held_out_list_file_path))
    return [*validation, *other.training, *other.validation]
