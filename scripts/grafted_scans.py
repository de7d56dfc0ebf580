"""Whole scans with real nodules grafted in, for measurements that eight real nodules are too few for.

Run by itself, it grafts every `validation` nodule into the `validation` scans, and writes their data list.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from custom_components.geometry import Nodules
from custom_components.io import Scan, ScanSource, choose_series, find_scans, read_scan
from custom_components.io.datalists import DataList, Item, item_nodules, labelled_item, write_datalist
from custom_components.io.scan import whole_hu
from custom_components.labels import labelled_items
from custom_components.phantoms import write_nifti
from custom_components.transforms import FindLungs, RandGraftd, read_donors
from custom_components.transforms.donors import Donor
from custom_components.transforms.images import as_image


def real_items(data: Path, split: str) -> list[Item]:
    scans, tables = choose_series(find_scans([data / "scans" / split])), data / "luna16"
    return labelled_items(scans, tables / "annotations.csv", tables / "annotations_excluded.csv")


def grafted(host: Item, donors: Sequence[Donor], path: Path, seed: int) -> tuple[Item, Nodules]:
    """Write ``host`` with the donors in it. Returns its item, which lists its own nodules too, and the grafts."""
    scan, own, ignore = read_scan(host["image"]), item_nodules(host, "box"), item_nodules(host, "ignore")
    image, rng = as_image(torch.from_numpy(scan.hu), scan.affine), np.random.RandomState(seed)
    item = {"image": image, "nodules": own, "ignore": ignore, "lungs": FindLungs()(scan)}
    for donor in donors:
        item = RandGraftd([donor], (1, 1), zoom=(1, 1), faint_share=0, min_hu_mm=-np.inf).set_random_state(state=rng)(item)
    write_nifti(Scan(whole_hu(item["image"].as_tensor()[0].numpy()), scan.affine), path)
    labelled = labelled_item(ScanSource(path.stem, path), item["nodules"], ignore)
    return {**labelled, "patient": host.get("patient", host["seriesuid"])}, item["nodules"][len(own) :]


def grafted_validation(data: Path, folder: Path) -> list[Item]:
    """Each donor comes with what is attached to it, which is the harder of its two forms."""
    hosts, forms = real_items(data, "validation"), read_donors(data / "nodules/nodules.csv", split="validation")
    donors = [donor for donor in forms if donor.form == "attached"]
    return [
        grafted(host, donors[number :: len(hosts)], folder / f"grafted-validation-{number}.nii", number)[0]
        for number, host in enumerate(hosts)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data; see docs/development.md")
    parser.add_argument("--out", required=True, type=Path)
    options = parser.parse_args()
    write_datalist(options.out / "datalist.json", DataList(validation=grafted_validation(options.data, options.out)))
