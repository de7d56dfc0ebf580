"""``nodules weak-labels``: write the data list, the table of what gave no label, and a summary."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..anatomy import LOBES
from ..errors import InputError, counted, without_names
from ..io import ScanSource
from ..io.files import rename_earlier, set_aside
from ..tables import write_table
from ..tables.datalists import DataList, scan_item, write_datalist
from .cases import Case
from .placing import Rules, place
from .records import Mention, WeakLabel, WeakScan

logger = logging.getLogger(__name__)

# The median height of the DeepEM authors' 18,349 NLST labels in the lung box, by location.
NLST_HEIGHTS = dict(zip(LOBES, (0.74, 0.49, 0.45, 0.75, 0.47, 0.40), strict=True))


def write_weak_list(cases: Iterable[Case], rules: Rules, out: Path) -> DataList:
    if out.is_dir():
        raise InputError(f"{out} is a folder; name the list to write, such as {out / 'weak.json'}")
    sources: dict[str, ScanSource] = {}
    weak: dict[str, WeakScan] = defaultdict(lambda: WeakScan(()))
    left_out = []
    heights = defaultdict(list)
    for case in tqdm(list(cases), "Placing labels", unit="exam", delay=1):
        placed = place(case, rules)
        left_out += [(case.name, mention) for mention in placed.left_out]
        if placed.scan:
            seriesuid = placed.scan.seriesuid
            sources[seriesuid] = placed.scan
            weak[seriesuid] = weak[seriesuid].joined(placed.weak)
        for label, height in zip(placed.weak.labels, placed.heights, strict=True):
            heights[_one_lobe(label)].append(height)

    items = [{**scan_item(sources[uid]), **found.as_fields()} for uid, found in weak.items() if found.labels]
    total = counted(sum(map(len, heights.values())), "weak label")
    logger.info("%s in %s.\n%s", total, counted(len(items), "scan"), depth_by_lobe(heights))
    skipped = out.with_name(f"{out.stem}-skipped.csv")
    _write_skipped(skipped, left_out)
    data = DataList(weak=items)
    rename_earlier(out)
    write_datalist(out, data)
    logger.info("Wrote %s", out)
    if not items:
        raise InputError(f"No label could be placed in a scan; {skipped} says why")
    return data


def _write_skipped(path: Path, left_out: Sequence[tuple[str, Mention]]) -> None:
    rows = [
        [name, mention.where, without_names(mention.reason), mention.text, mention.series_number, mention.slice_number]
        for name, mention in left_out
    ]
    set_aside(path.parent, [path.name])
    write_table(path, ["id", "where", "reason", "text", "series", "image"], rows)
    logger.info("%d mentions gave no label; each is in %s. The most common reasons:", len(rows), path)
    for reason, count in Counter(row[2] for row in rows).most_common(8):
        logger.info("%7d  %s", count, reason)


def _one_lobe(label: WeakLabel) -> str:
    """A label that allows the left upper lobe and its lingula counts for the lobe."""
    return label.lobes[0] if len(label.lobes) == 1 or label.lobes == ("LUL", "LINGULA") else "other"


def depth_by_lobe(heights: Mapping[str, Sequence[float]]) -> str:
    lines = ["Median height of the labels by lobe, from 0 (lowest slice) to 1 (highest):"]
    lines.append(f"  {'lobe':<9}{'labels':>7}{'height':>8}{'in NLST':>9}")
    for lobe in (*LOBES, "other"):
        found = heights.get(lobe)
        if found:
            usual = f"{NLST_HEIGHTS[lobe]:.2f}" if lobe in NLST_HEIGHTS else ""
            lines.append(f"  {lobe:<9}{len(found):>7}{np.median(found):>8.2f}{usual:>9}")
    upper = [*heights.get("RUL", ()), *heights.get("LUL", ())]
    lower = [*heights.get("RLL", ()), *heights.get("LLL", ())]
    if upper and lower and np.median(upper) < np.median(lower):
        lines.append("WARNING: the upper lobes lie below the lower ones. The order looks reversed; see --slice-order.")
    return "\n".join(lines)
