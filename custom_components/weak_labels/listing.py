"""``nodules weak-labels``: write the data list, the table of what gave no label, and a summary."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..anatomy import LOBES
from ..errors import InputError, without_names
from ..io import ScanSource
from ..io.files import rename_earlier, set_aside
from ..tables import write_table
from ..tables.datalists import DataList, scan_item, write_datalist
from .cases import Case
from .placing import Rules, place
from .records import WeakScan

logger = logging.getLogger(__name__)

# The median height of the DeepEM authors' 18,349 NLST labels in the lung box, by location.
NLST_HEIGHTS = dict(zip(LOBES, (0.74, 0.49, 0.45, 0.75, 0.47, 0.40), strict=True))


def write_weak_list(cases: Iterable[Case], rules: Rules, out: Path) -> DataList:
    if out.is_dir():
        raise InputError(f"{out} is a folder; name the list to write, such as {out / 'weak.json'}")
    scans: dict[str, tuple[ScanSource, WeakScan]] = {}
    left_out, heights = [], defaultdict(list)
    for case in tqdm(list(cases), "Placing labels", unit="exam", delay=1):
        placed = place(case, rules)
        left_out += [
            [case.name, mention.where, without_names(mention.reason), mention.text] for mention in placed.left_out
        ]
        if placed.scan:
            _, earlier = scans.get(placed.scan.seriesuid, (None, WeakScan(())))
            scans[placed.scan.seriesuid] = placed.scan, _joined(earlier, placed.weak)
            for label, height in zip(placed.weak.labels, placed.heights, strict=True):
                heights[label.lobes[0] if len(set(label.lobes) - {"LINGULA"}) <= 1 and label.lobes else "other"].append(
                    height
                )

    skipped = out.with_name(f"{out.stem}-skipped.csv")
    set_aside(out.parent, [skipped.name])
    write_table(skipped, ["id", "where", "reason", "text"], left_out)
    logger.info("%d weak labels in %d scans.\n%s", sum(map(len, heights.values())), len(scans), depth_by_lobe(heights))
    logger.info("%d rows or sentences gave no label; each is in %s. The commonest reasons:", len(left_out), skipped)
    for reason, count in Counter(row[2] for row in left_out).most_common(8):
        logger.info("%7d  %s", count, reason)
    data = DataList(weak=[{**scan_item(scan), **weak.as_fields()} for scan, weak in scans.values()])
    rename_earlier(out)
    write_datalist(out, data)
    logger.info("Wrote %s", out)
    if not scans:
        raise InputError(f"No label could be placed in a scan; {skipped} says why")
    return data


def _joined(one: WeakScan, other: WeakScan) -> WeakScan:
    both = replace(one, labels=one.labels + other.labels, other_z_mm=one.other_z_mm + other.other_z_mm)
    return replace(both, unlocated=one.unlocated or other.unlocated)


def depth_by_lobe(heights: Mapping[str, Sequence[float]]) -> str:
    lines = ["Depth by lobe, as the median height in the scan from 0 (lowest slice) to 1 (highest):"]
    lines.append(f"  {'lobe':<9}{'labels':>7}{'height':>8}{'in NLST':>9}")
    for lobe in (*LOBES, "other"):
        if found := heights.get(lobe):
            usual = f"{NLST_HEIGHTS[lobe]:.2f}" if lobe in NLST_HEIGHTS else ""
            lines.append(f"  {lobe:<9}{len(found):>7}{np.median(found):>8.2f}{usual:>9}")
    upper, lower = ([at for lobe in pair for at in heights.get(lobe, ())] for pair in (("RUL", "LUL"), ("RLL", "LLL")))
    if upper and lower and np.median(upper) < np.median(lower):
        lines.append("WARNING: the upper lobes lie below the lower ones. The order looks reversed; see --slice-order.")
    return "\n".join(lines)
