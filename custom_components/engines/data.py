"""The scans that each config works on."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..io import find_scans
from ..io.datalists import DataList, Item, read_datalist
from ..phantoms import phantom_datalist

logger = logging.getLogger(__name__)

DEFAULT_LIST = "datalist.json"


def training_data(data_list_file_path: str | None, dataset_dir: str | None, output_dir: str) -> DataList:
    """The user's data list. Phantoms stand in only when neither a list nor a folder is given."""
    if data_list_file_path is None and dataset_dir is None:
        logger.warning(
            "No data was given, so this run uses generated chest PHANTOMS. It shows that the workflow runs; "
            "its weights and scores say nothing about real scans. For real data, pass --data_list_file_path."
        )
        return phantom_datalist(Path(str(output_dir)).expanduser() / "phantoms")
    folder = None if dataset_dir is None else Path(str(dataset_dir)).expanduser()
    if data_list_file_path is not None:
        return read_datalist(str(data_list_file_path), folder)
    if folder is None or not (folder / DEFAULT_LIST).is_file():
        raise InputError(
            f"{folder} holds no {DEFAULT_LIST}. Make a data list with `nodules prepare`, "
            "and pass it as --data_list_file_path"
        )
    return read_datalist(folder / DEFAULT_LIST)


def evaluation_items(data: DataList) -> list[Item]:
    if not data.validation:
        raise InputError("The data list has no validation scans to evaluate")
    return data.validation


def inference_items(dataset_dir: str | Sequence[str] | None) -> list[Item]:
    """An item for each volume file and DICOM series in one input or several."""
    if dataset_dir is None:
        raise InputError("Say what to search with --dataset_dir: a volume file, a DICOM folder or a tree of them")
    inputs = dataset_dir if isinstance(dataset_dir, list | tuple) else [dataset_dir]
    sources = find_scans(map(str, inputs))
    return [{"image": source, "seriesuid": source.seriesuid} for source in sources]
