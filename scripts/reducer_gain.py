"""False positives of the FPN bundle with and without its reducer, at equal sensitivity."""

import argparse
from pathlib import Path

import numpy as np

from custom_components.api import resolve
from custom_components.io import read_scan
from custom_components.metrics import Froc, ScanHits, match_marks
from custom_components.tables.datalists import item_truth, read_datalist


def false_positives_to_find(froc: Froc, count: int) -> int | None:
    """How many false positives score at least as much as the ``count``-th nodule found."""
    score = froc.nodules.score[count - 1]
    return int((froc.false_positives.score >= score).sum()) if np.isfinite(score) else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_list", type=Path, help="its validation scans are measured")
    parser.add_argument("--weights", type=Path)
    options = parser.parse_args()
    detector = resolve("fpn_curriculum_nodule_detection", "detector", weights=options.weights)

    before, after = list[ScanHits](), list[ScanHits]()
    for item in read_datalist(options.data_list).validation:
        scan, truth = (
            read_scan(item["image"], item.get("seriesuid")),
            item_truth(item),
        )
        proposals = detector.propose(scan, detector.find_lungs(scan))
        before.append(match_marks(proposals.nodules, *truth))
        after.append(match_marks(detector.reduce(scan, proposals).nodules, *truth))

    curves = Froc(before), Froc(after)
    total = len(curves[0].nodules.score)
    print(f"{total} nodules in {len(before)} scans\n{'':<30}{'proposals':>10}{'reduced':>10}")
    print(f"{'CPM':<30}" + "".join(f"{froc.cpm:>10.3f}" for froc in curves))
    for count in sorted({int(np.ceil(share * total)) for share in (0.7, 0.8, 0.85, 0.9, 0.95, 1)}):
        counts = "".join(f"{false_positives_to_find(froc, count)!s:>10}" for froc in curves)
        print(f"{f'false positives to find {count}':<30}{counts}")


if __name__ == "__main__":
    main()
