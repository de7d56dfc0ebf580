"""A harder measure of a bundle's weights than the 8 nodules of the four `validation` scans.

False positives come from those whole scans. Sensitivity comes from the `validation` nodules, each searched in its
own box of real surroundings. Tune on one part; look at the other only to report it.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from grafted_scans import TABLE, opened, real_items, validation_rows
from scipy import ndimage
from scoring import Scores, markdown, resampled, with_interval

from custom_components.api import NoduleFinder
from custom_components.bundle_files import DEFAULT_BUNDLE, bundle_names
from custom_components.geometry import Nodules, grid_affine, spacing_mm
from custom_components.io import Scan, read_scan
from custom_components.io.scan import turned_to_lps
from custom_components.io.volume_files import read_volume
from custom_components.metrics import match_marks
from custom_components.outputs.contact_sheet import ContactSheet
from custom_components.tables.datalists import Item, item_nodules

CONTINUED_MM = 16.0
PICTURED = 16
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)

Pictured = tuple[float, Scan, Nodules]


def boxed_nodule(data: Path, row: Item) -> tuple[Scan, Nodules]:
    """Most boxes end where their nodule does. Their end slices are repeated, with the nodule painted out."""
    folder = (data / TABLE).parent
    scan, mask = read_scan(folder / row["image"]), turned_to_lps(*read_volume(folder / row["mask"]))[0] > 0
    count, ends = int(CONTINUED_MM / spacing_mm(scan.affine)[2]), []
    for end in (0, -1):
        hole = ndimage.binary_dilation(mask[:, :, end], iterations=2)
        nearest = ndimage.distance_transform_edt(hole, return_distances=False, return_indices=True)
        ends.append(np.repeat(scan.hu[:, :, end][tuple(nearest)][..., None], count, axis=2))
    continued = Scan(np.dstack([ends[0], scan.hu, ends[1]]), scan.affine @ grid_affine((0, 0, -count), 1))
    return continued, Nodules.of([float(row[f"coord{axis}"]) for axis in "XYZ"], float(row["diameter_mm"]))


def false_positives(
    finder: Callable[[Scan], Nodules], items: Sequence[Item]
) -> tuple[list[list[float]], list[float], list[Pictured]]:
    """Each scan's false scores, its own nodules' scores, and the false findings."""
    false, own, pictured = [], [], []
    for item in items:
        found = finder(scan := opened(item["image"], item["seriesuid"])[0])
        hits = match_marks(found, item_nodules(item, "box"), item_nodules(item, "ignore"))
        false.append(hits.false_positive_score.tolist())
        own += hits.nodule_score.clip(min=0).tolist()
        pictured += [(score, scan, found[found.score == score][:1]) for score in false[-1][:PICTURED]]
    return false, own, pictured


def found_in_boxes(
    finder: Callable[[Scan], Nodules], data: Path, rows: Sequence[Item]
) -> tuple[list[Pictured], list[float]]:
    """Each nodule with its best hit's score, and that hit's error of diameter."""
    pictured, errors = [], []
    for row in rows:
        scan, nodule = boxed_nodule(data, row)
        found = finder(scan)
        best = found[nodule.cover(found.center_lps_mm)][:1]
        pictured.append((float(best.score.sum()), scan, nodule))
        errors += (best.diameter_mm - nodule.diameter_mm).tolist()
    return pictured, errors


def draw(findings: Sequence[Pictured], name: Path) -> None:
    sheet = ContactSheet(name)
    for score, scan, nodule in findings[:PICTURED]:
        sheet.add(f"score {score:.3f}", scan, nodule)
    sheet.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data; see docs/development.md")
    parser.add_argument("--bundle", choices=bundle_names(), default=DEFAULT_BUNDLE)
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--overlay", help="a config to lay over inference.json")
    parser.add_argument("--report", action="store_true", help="also measure the reported part, which is never pictured")
    parser.add_argument("--out", required=True, type=Path, help="for the scores, and pictures of the worst errors")
    options = parser.parse_args()
    finder = NoduleFinder(options.bundle, options.weights, options.overlay)
    parts = ["tuning", "reported"] if options.report else ["tuning"]

    scans = real_items(options.data, "validation")
    false, own, mistaken = false_positives(finder, scans)
    rows = [row for row in validation_rows(options.data) if row["part"] in parts]
    nodules, errors = found_in_boxes(finder, options.data, rows)
    scores = Scores(
        [score for score, *_ in nodules] + own,
        [row["patient"] for row in rows] + [item["seriesuid"] for item in scans for _ in item["box"]],
        [row["part"] for row in rows] + ["real"] * len(own),
        false,
    )
    tuning = [one for one, row in zip(nodules, rows, strict=True) if row["part"] == "tuning"]
    draw(sorted(tuning, key=lambda one: one[0]), options.out / "missed")
    draw(sorted(mistaken, key=lambda one: -one[0]), options.out / "false")
    (options.out / "scores.json").write_text(json.dumps(asdict(scores)))

    groups = [["real"], *([part] for part in parts), *([parts] if options.report else [])]
    figures = [
        [" and ".join(group), scores.count(group), with_interval(scores.cpm(group), resampled([scores], group))]
        for group in groups
    ]
    print(markdown(["Part", "Nodules", "CPM"], figures))
    every_false, found = np.concatenate(false), np.array(scores.nodules[: len(rows)])
    shown = [
        [at, f"{(every_false >= at).sum() / len(false):.2f}", f"{(found >= at).sum()} of {len(rows)}"]
        for at in THRESHOLDS
    ]
    print(markdown(["Threshold", "False positives a scan", "Boxed nodules shown"], shown))
    medians = np.median(np.random.default_rng(0).choice(np.abs(errors), (1000, len(errors))), axis=1)
    print(f"Diameter, {len(errors)} nodules: median error {with_interval(np.median(np.abs(errors)), medians)} mm")
    print(f"Median signed error {np.median(errors):+.2f} mm")


if __name__ == "__main__":
    main()
