"""The scans that each config works on."""

import logging
from collections.abc import Callable, Sequence

from ..errors import InputError
from ..io import ScanSource, choose_series, find_scans
from ..io.files import as_path
from ..labels import LabelOptions, labelled_items
from ..phantoms import phantom_datalist
from ..ranks import by_the_leader
from ..tables.datalists import DataList, Item, identities, read_datalist

logger = logging.getLogger(__name__)

DEFAULT_LIST = "datalist.json"


def training_data(
    data_list_file_path: str | None,
    dataset_dir: str | None,
    output_dir: str,
    weak_list_file_path: str | None = None,
    takes_weak_labels: bool = False,
    supplied: bool = False,
) -> DataList:
    """The user's data lists. Phantoms stand in only when no list or folder is given, and no items are ``supplied``."""
    lists = [as_path(name) for name in (data_list_file_path, weak_list_file_path) if name is not None]
    folder = None if dataset_dir is None else as_path(dataset_dir)
    if not lists and folder is None:
        if supplied:
            return DataList()
        logger.warning(
            "No data was given, so this run uses generated chest PHANTOMS. It shows that the workflow runs; "
            "its weights and scores say nothing about real scans. For real data, pass --data_list_file_path."
        )
        return by_the_leader(lambda: phantom_datalist(as_path(output_dir) / "phantoms"))
    if folder is not None and data_list_file_path is None and (not lists or (folder / DEFAULT_LIST).is_file()):
        if not (folder / DEFAULT_LIST).is_file():
            raise InputError(
                f"{folder} holds no {DEFAULT_LIST}. Make a data list with `nodules prepare`, "
                "and pass it as --data_list_file_path"
            )
        lists.append(folder / DEFAULT_LIST)

    parts = [read_datalist(path, folder) for path in dict.fromkeys(lists)]
    training, validation, weak = ([item for part in parts for item in vars(part)[name]] for name in vars(parts[0]))
    if weak and not takes_weak_labels:
        raise InputError("The list holds weak labels, which only weak_em_nodule_detection learns from")
    reported = {key for item in weak for key in identities(item) if not key.startswith("patient")}
    sizes = len(training) + len(validation)
    training, validation = (
        [one for one in part if one["box"] or reported.isdisjoint(identities(one))] for part in (training, validation)
    )
    if dropped := sizes - len(training) - len(validation):
        logger.warning("%d scans with no box have a reported nodule, so they do not count as nodule-free.", dropped)
    held_out = {key for item in validation for key in identities(item)}
    usable = [item for item in weak if held_out.isdisjoint(identities(item))]
    if len(usable) < len(weak):
        logger.warning("Left out %d weak scans of validation patients.", len(weak) - len(usable))
    return DataList(training, validation, usable)


def held_out_items(validation: Sequence[Item], list_file_path: str | None) -> list[Item]:
    """The scans whose patients give no graft: the validation scans, and a further list's, such as a test fold."""
    other = DataList() if list_file_path is None else read_datalist(as_path(list_file_path))
    return [*validation, *other.training, *other.validation]


def evaluation_items(data: DataList) -> list[Item]:
    if not data.validation:
        raise InputError("The data list has no validation scans to evaluate")
    return data.validation


def inference_items(
    dataset_dir: str | Sequence[str] | None,
    series: str | Sequence[str] | None = None,
    annotations: str | None = None,
    excluded: str | None = None,
    partial: bool = False,
    frame: str | None = None,
    found: Callable[[], list[ScanSource]] | None = None,
    columns: str | Sequence[str] | None = None,
    select: str | Sequence[str] | None = None,
    min_readers: int = 1,
    incomplete: bool = False,
    reviewed: bool = False,
) -> list[Item]:
    """An item for each volume file and DICOM series in the inputs; with ``annotations``, labelled ones.

    ``found`` gives the inputs' scans, where the caller has already begun to look for them. The other arguments
    are those of ``labelled_items`` and ``LabelOptions``.
    """
    if dataset_dir is None:
        return []  # MONAI's checks build the dataset with no data.
    sources = by_the_leader(
        lambda: choose_series(found() if found else find_scans(_texts(dataset_dir)), _texts(series))
    )
    labels: dict[str, Item] = {}
    if annotations is not None:
        options = LabelOptions(frame and str(frame), min_readers, _texts(select), _texts(columns), incomplete, reviewed)
        ignored = None if excluded is None else as_path(excluded)
        labelled = labelled_items(sources, as_path(annotations), ignored, partial, options)
        labels = {item["seriesuid"]: item for item in labelled}
    return [{**labels.get(source.seriesuid, {}), "image": source, "seriesuid": source.seriesuid} for source in sources]


def _texts(value: object) -> list[str]:
    return [] if value is None else list(map(str, value if isinstance(value, list | tuple) else [value]))
