"""The scans that inference and evaluation work on."""

from collections.abc import Callable, Sequence

from ..errors import InputError
from ..io import ScanSource, choose_series, find_scans
from ..io.archives import exists
from ..io.files import as_path
from ..labels import LabelOptions, labelled_items
from ..labels.given import given_nodules
from ..ranks import by_the_leader
from ..tables.datalists import DataList, Item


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
    sources = _chosen_sources(dataset_dir, series, found)
    labels: dict[str, Item] = {}
    if annotations is not None:
        options = LabelOptions(frame and str(frame), min_readers, _texts(select), _texts(columns), incomplete, reviewed)
        ignored = None if excluded is None else as_path(excluded)
        labelled = labelled_items(sources, as_path(annotations), ignored, partial, options)
        labels = {item["seriesuid"]: item for item in labelled}
    return [{**labels.get(source.seriesuid, {}), "image": source, "seriesuid": source.seriesuid} for source in sources]


def measurement_items(
    dataset_dir: str | Sequence[str] | None,
    annotations: str | None,
    series: str | Sequence[str] | None = None,
    partial: bool = False,
    frame: str | None = None,
    columns: str | Sequence[str] | None = None,
    select: str | Sequence[str] | None = None,
    min_readers: int = 1,
    incomplete: bool = False,
    reviewed: bool = False,
    found: Callable[[], list[ScanSource]] | None = None,
) -> list[Item]:
    """An item with its ``given`` nodules for each labelled scan, and one that accounts for each other scan or id."""
    if dataset_dir is None:
        return []
    if annotations is None:
        raise InputError("Say which nodules to measure with --annotations: a table of points, or any other labels")
    sources = _chosen_sources(dataset_dir, series, found)
    options = LabelOptions(frame and str(frame), min_readers, _texts(select), _texts(columns), incomplete, reviewed)
    given = given_nodules(sources, as_path(annotations), partial, options)
    return [{"image": source, "seriesuid": source.seriesuid, "given": nodules} for source, nodules in given]


def _chosen_sources(inputs: object, series: object, found: Callable[[], list[ScanSource]] | None) -> list[ScanSource]:
    paths = list(map(as_path, _texts(inputs)))
    if paths and not any(map(exists, paths)):  # A typo must not put an empty report in the place of earlier results.
        raise InputError(f"There is no file or folder {paths[0]}")
    return by_the_leader(lambda: choose_series(found() if found else find_scans(_texts(inputs)), _texts(series)))


def _texts(value: object) -> list[str]:
    return [] if value is None else list(map(str, value if isinstance(value, list | tuple) else [value]))
