"""One sign that the EM loop learns: a few boxes alone, against the same boxes and simulated reports.

Both arms start from the same random weights and take the same number of steps, with a small network.
The reported nodules are grafts in the training scans, and their lobes come from real lobe maps.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from bundle_runs import evaluate, train
from grafted_scans import grafted, grafted_validation, real_items

from custom_components.bundle_files import WEAK_EM_BUNDLE
from custom_components.geometry import Array
from custom_components.geometry.frames import values_at
from custom_components.io import read_scan
from custom_components.io.datalists import DataList, Item, item_nodules, write_datalist
from custom_components.io.tables import read_table, write_table
from custom_components.transforms import FindLungs, read_donors
from custom_components.weak_labels import WeakLabel, WeakScan

BOXED_NODULES, WEAK_SCANS, GRAFTS_EACH = 8, 48, 6
MAP_LOBES = {1: ("RUL",), 2: ("RML",), 3: ("RLL",), 4: ("LUL", "LINGULA"), 5: ("LLL",)}
RECIPE = Path(__file__).resolve().with_name("recipes") / "em_check.json"


def reported(item: Item, lobe_map: Array) -> Item:
    """The item with its boxes reduced to a lobe and the nearest slice."""
    scan, centers = read_scan(item["image"]), item_nodules(item, "box").center_lps_mm
    codes = values_at(lobe_map, (FindLungs()(scan).places(centers) + 0.5) * lobe_map.shape - 0.5)
    step, first = scan.affine[2, 2:]
    heights = first + np.rint((centers[:, 2] - first) / step) * step
    labels = tuple(WeakLabel(MAP_LOBES[code], z) for code, z in zip(codes.tolist(), heights.tolist(), strict=True))
    return {**{key: item[key] for key in ("image", "seriesuid", "patient", "ignore")}, **WeakScan(labels).as_fields()}


def make_data(data: Path, out: Path) -> None:
    rng, hosts = np.random.default_rng(0), real_items(data, "train")
    table = read_table(data / "nodules/nodules.csv", ["image", "mask", "split"])
    rows = [cells for (_, cells), split in zip(table.rows, table.texts("split"), strict=True) if split == "train"]
    rows = [
        [str((data / "nodules" / name).resolve()) for name in rows[at][:2]] + rows[at][2:]
        for at in rng.permutation(len(rows))
    ]
    write_table(out / "boxed.csv", table.header, rows[:BOXED_NODULES])
    write_table(out / "reported.csv", table.header, rows[BOXED_NODULES:][: WEAK_SCANS * GRAFTS_EACH])

    donors, lobe_maps = read_donors(out / "reported.csv")[1::2], np.load(data / "lobes.npz")["lobes"]
    weak = [
        reported(grafted(hosts[n % len(hosts)], donors[n::WEAK_SCANS], out / f"scans/weak-{n}.nii", n)[0], lobe_maps[n])
        for n in range(WEAK_SCANS)
    ]
    validation = grafted_validation(data, out / "scans")
    write_datalist(out / "grafted.json", DataList(validation=validation))
    write_datalist(out / "real.json", DataList(validation=real_items(data, "validation")))
    write_datalist(out / "boxes.json", DataList(hosts))
    write_datalist(out / "em.json", DataList(hosts, weak=weak))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data; see docs/development.md")
    parser.add_argument("--out", required=True, type=Path)
    options = parser.parse_args()
    out = options.out.resolve()
    if not (out / "em.json").exists():
        make_data(options.data, out)

    recipe, scores = json.loads(RECIPE.read_text()), {}
    every_patch = recipe["patches_per_epoch"] + recipe["weak_patches_per_epoch"]
    for arm, overrides in (("boxes", {"patches_per_epoch": every_patch}), ("em", {})):
        run = train(
            WEAK_EM_BUNDLE, out / f"{arm}.json", out / arm, [RECIPE], graft_table=out / "boxed.csv", **overrides
        )
        for name in ("grafted", "real"):
            scored = evaluate(WEAK_EM_BUNDLE, out / f"{name}.json", run / "model_final.pt", run / name, [RECIPE])
            scores[arm, name] = json.loads((scored / "froc.json").read_text())
    for (arm, name), score in scores.items():
        low, high = score["cpm_interval"]
        nodules = f"{score['counts']['nodules']:>3} {name:<8} nodules"
        print(f"{arm:<6} on {nodules}: CPM {score['cpm']:.3f} ({low:.3f} to {high:.3f})")


if __name__ == "__main__":
    main()
