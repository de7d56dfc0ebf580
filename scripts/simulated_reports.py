"""Boxes reduced to what a report gives: a lobe and a slice, a fifth of them wrong or missing."""

import numpy as np
from grafted_scans import opened

from custom_components.geometry import Array
from custom_components.geometry.frames import values_at
from custom_components.tables.datalists import Item, item_nodules
from custom_components.weak_labels import WeakLabel, WeakScan

MAP_LOBES = (("RUL",), ("RML",), ("RLL",), ("LUL", "LINGULA"), ("LLL",))  # the maps' codes 1 to 5
FATES = {"right": 0.8, "missing": 0.1, "wrong lobe": 0.05, "wrong slice": 0.05}


def reported(item: Item, lobe_map: Array, rng: np.random.Generator) -> Item:
    """The item with weak labels for its boxes. ``truth``, which training never reads, keeps what was there."""
    scan, lungs = opened(item["image"], item.get("seriesuid"))
    centers = item_nodules(item, "box").center_lps_mm
    places = lungs.places(centers)
    lobes = values_at(lobe_map, (places + 0.5) * lobe_map.shape - 0.5).astype(int) - 1
    (step, first), labels = scan.affine[2, 2:], []
    for lobe, z_mm in zip(lobes, centers[:, 2], strict=True):
        fate = rng.choice(list(FATES), p=list(FATES.values()))
        named = (lobe + (fate == "wrong lobe") * rng.integers(1, len(MAP_LOBES))) % len(MAP_LOBES)
        height = z_mm + (fate == "wrong slice") * rng.choice([-1, 1]) * rng.uniform(10, 60)
        if fate != "missing":
            labels.append(WeakLabel(MAP_LOBES[named], float(first + np.rint((height - first) / step) * step)))
    truth = {"image": item["image"], "box": item["box"], "places": places.tolist(), "lobes": lobes.tolist()}
    kept = {key: value for key, value in item.items() if key not in ("box", "label")}
    return {**kept, **WeakScan(tuple(labels)).as_fields(), "truth": truth}
