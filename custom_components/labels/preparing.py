"""``nodules prepare``: read the labels, check them against their scans, draw them, and write the list."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ..errors import InputError, ScanError, counted
from ..io import ScanSource
from ..io.files import rename_earlier, set_aside
from ..io.naming import UNNAMED
from ..io.walking import OUTLINES_SUFFIX
from ..outputs.contact_sheet import ContactSheet
from ..tables.datalists import DataList, Item, item_nodules, write_datalist
from .checks import FrameCheck
from .items import labelled_items
from .options import LabelOptions
from .splits import split_by_patient

logger = logging.getLogger(__name__)


def prepare(
    sources: Sequence[ScanSource],
    annotations: Path,
    out: Path,
    excluded: Path | None = None,
    validation_share: float | None = None,
    partial: bool = False,
    options: LabelOptions | None = None,
    outlines: bool = False,
) -> DataList:
    """Write the data list ``out`` and its contact sheets. A scan that cannot be read is left out, and named.

    With ``outlines`` each drawn nodule's mask is saved beside the list, for the segmenter to train on.
    """
    if out.is_dir():
        raise InputError(f"{out} is a folder; name the list to write, such as {out / 'datalist.json'}")
    by_id = {source.seriesuid: source for source in sources}
    unread = [source for source in sources if source.fault and source.seriesuid.startswith(UNNAMED)]
    for source in unread:
        logger.warning("Left out: %s", ScanError(source.fault, source.path))
    for source in sources:
        if source.skipped:
            level = logging.WARNING if source.fault else logging.INFO
            logger.log(level, "Skipped %s: %s", source.seriesuid, source.skipped)
    outline_folder = out.absolute().with_name(f"{out.stem}{OUTLINES_SUFFIX}") if outlines else None
    items = labelled_items(sources, annotations, excluded, partial, options, outline_folder=outline_folder)
    if outline_folder:
        _report_outlines(items, outline_folder)

    set_aside(out.parent, [path.name for path in ContactSheet.pages_of(out)])
    sheet = ContactSheet(out)
    check = FrameCheck()
    readable = []
    for item in tqdm(items, "Checking scans", unit="scan", delay=1):
        try:
            scan = by_id[item["seriesuid"]].read()
        except ScanError as error:
            logger.warning("Left out, with its %s: %s", counted(len(item["box"]), "nodule"), error)
            continue
        readable.append(item)
        nodules = item_nodules(item, "box")
        if nodules:
            check.add(item["seriesuid"], scan, nodules)
            sheet.add(item["seriesuid"], scan, nodules)
    pages = sheet.close()
    if pages:
        logger.info(
            "Check the labels by eye: %s", ", ".join(map(str, pages if len(pages) <= 3 else [*pages[:3], "..."]))
        )
    if not readable:
        raise InputError("There is no labelled CT volume that can be read among the scans")
    check.require_sound(frame_is_declared=bool(options and options.frame))
    faint = check.total - check.visible["LPS"]
    if faint:
        logger.info("%d of %d labels have little contrast with their surroundings.", faint, check.total)

    data = split_by_patient(readable, validation_share)
    rename_earlier(out)
    write_datalist(out, data)
    logger.info(
        "Wrote %s: %d training and %s.", out, len(data.training), counted(len(data.validation), "validation scan")
    )
    failed = len(items) - len(readable) + len(unread)
    if failed:
        raise InputError(f"{counted(failed, 'scan')} could not be read, and could not be put in the list")
    return data


def _report_outlines(items: Sequence[Item], folder: Path) -> None:
    paths = [path for item in items for path in item["outline"]]
    if not any(paths):
        raise InputError("No label has an outline. --outlines needs masks, DICOM SEG or RTSTRUCT")
    logger.info("%d of %d nodules have an outline, saved in %s.", sum(map(bool, paths)), len(paths), folder)
