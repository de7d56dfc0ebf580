"""Whole scans with real nodules grafted in, for the experiments."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import torch
from real_data import scan_items, table_rows, with_parts

from custom_components.anatomy import Lungs
from custom_components.io import Scan, ScanSource, read_scan
from custom_components.io.scan import whole_hu
from custom_components.phantoms import write_nifti
from custom_components.tables.datalists import Item, item_nodules, labelled_item
from custom_components.transforms import FindLungs, RandGraftd, read_donors
from custom_components.transforms.grafting.donors import Donor
from custom_components.transforms.images import as_image

TABLE = "nodules/nodules.csv"
TRIES = 20


def attached_donors(data: Path, split: str) -> list[Donor]:
    """Each nodule of the split once, with what is attached to it, in the table's order."""
    return [donor for donor in read_donors(data / TABLE, split=split) if donor.form == "attached"]


def validation_rows(data: Path) -> list[dict[str, str]]:
    """The table's `validation` nodules. Each has a ``part``: patients go by turns to tuning and reported."""
    rows = table_rows(data / TABLE, ["patient", "split"])
    return with_parts([row for row in rows if row["split"] == "validation"])


@lru_cache(8)
def opened(image: str, seriesuid: str | None) -> tuple[Scan, Lungs]:
    return (scan := read_scan(image, seriesuid)), FindLungs()(scan)


def grafted(host: Item, donors: Sequence[Donor], path: Path, seed: int) -> Item:
    """Write ``host`` with every donor in it. Its item lists its own nodules, and then the grafts in order."""
    (scan, lungs), ignore = opened(host["image"], host["seriesuid"]), item_nodules(host, "ignore")
    image, rng = as_image(torch.from_numpy(scan.hu), scan.affine), np.random.RandomState(seed)
    item = {"image": image, "nodules": item_nodules(host, "box"), "ignore": ignore, "lungs": lungs}
    for donor in donors:
        graft = RandGraftd([donor], (1, 1), zoom=(1, 1), faint_share=0, min_hu_mm=-np.inf).set_random_state(state=rng)
        item = next(one for one in (graft(item) for _ in range(TRIES)) if len(one["nodules"]) > len(item["nodules"]))
    write_nifti(Scan(whole_hu(item["image"].as_tensor()[0].numpy()), scan.affine), path)
    labelled = labelled_item(ScanSource(path.stem, path), item["nodules"], ignore)
    return {**labelled, "patient": host.get("patient", host["seriesuid"])}


def grafted_training(data: Path, folder: Path, counts: Sequence[int]) -> list[Item]:
    """Every `train` nodule once, dealt at random into copies of the `train` scans: ``counts[n]`` into copy n.

    The scans' own three nodules are among the donors, so in their own places they are ignored.
    """
    hosts = [{**host, "box": [], "ignore": host["ignore"] + host["box"]} for host in scan_items(data, "train")]
    donors = attached_donors(data, "train")
    donors = [donors[at] for at in np.random.default_rng(0).permutation(len(donors))]
    dealt = [donors[start:stop] for start, stop in pairwise([0, *accumulate(counts)])]
    return [grafted(hosts[n % len(hosts)], some, folder / f"train-{n}.nii", n) for n, some in enumerate(dealt)]


def grafted_validation(data: Path, folder: Path) -> list[Item]:
    """Each item has ``origins``: for each box its patient, and its part, which is "real" for the scan's own."""
    hosts, donors, rows = scan_items(data, "validation"), attached_donors(data, "validation"), validation_rows(data)
    return [
        {
            **grafted(host, donors[number :: len(hosts)], folder / f"grafted-validation-{number}.nii", number),
            "origins": [[host["seriesuid"], "real"]] * len(host["box"])
            + [[row["patient"], row["part"]] for row in rows[number :: len(hosts)]],
        }
        for number, host in enumerate(hosts)
    ]
