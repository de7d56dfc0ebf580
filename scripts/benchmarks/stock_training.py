"""The training baseline: the pipeline of MONAI's detection tutorial, with the weak-EM bundle's network and batch.

Its loss is a stand-in that costs nothing, which favours it.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ignite.engine import Engine
from monai import transforms
from monai.apps.detection.transforms import dictionary as boxes
from monai.data import DataLoader, PersistentDataset

from benchmarks.training_rate import STEPS, Stopwatch
from custom_components.bundle.launching import resolve
from custom_components.bundle_files import WEAK_EM_BUNDLE
from custom_components.devices import choose_device
from custom_components.tables.datalists import read_datalist
from custom_components.training import default_workers

PATCH = (64, 64, 64)
PATCHES_A_SCAN = 4
SCANS_A_BATCH = 2


def main(data_list: str, out: str) -> None:
    keys = {"box_keys": "box", "box_ref_image_keys": "image"}
    steps = [
        transforms.LoadImaged("image", ensure_channel_first=True),
        transforms.EnsureTyped(["box", "label"]),
        transforms.Orientationd("image", "RAS"),
        transforms.Spacingd("image", 1.0),
        transforms.ScaleIntensityRanged("image", -1200, 600, -1, 1, clip=True),
        boxes.StandardizeEmptyBoxd(**keys),
        boxes.ConvertBoxToStandardModed("box", "cccwhd"),
        boxes.AffineBoxToImageCoordinated(**keys, affine_lps_to_ras=True),
        boxes.RandCropBoxByPosNegLabeld("image", "box", "label", PATCH, num_samples=PATCHES_A_SCAN),
        boxes.RandZoomBoxd("image", **keys, prob=0.2, min_zoom=0.7, max_zoom=1.4),
        *(boxes.RandFlipBoxd("image", **keys, prob=0.5, spatial_axis=axis) for axis in range(3)),
        transforms.RandGaussianNoised("image", prob=0.1),
    ]
    items = [
        {"image": item["image"], "box": np.reshape(item["box"], (-1, 6)), "label": np.array(item["label"], int)}
        for item in read_datalist(data_list).training
    ]
    dataset = PersistentDataset(
        items, transforms.Compose(steps), Path(out, "stock-cache"), track_meta=True, weights_only=False
    )
    for _ in dataset:  # Fills the cache, which is not timed.
        pass
    device = choose_device()
    order = np.arange(STEPS * SCANS_A_BATCH) % len(items)
    loader = DataLoader(
        dataset, default_workers(device), batch_size=SCANS_A_BATCH, sampler=order.tolist(), collate_fn=_images
    )
    network = resolve(WEAK_EM_BUNDLE, "network_def").to(device)
    optimizer = torch.optim.AdamW(network.parameters())

    def step(engine: Engine, images: torch.Tensor) -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", enabled=device.type == "cuda"):
            network(images.to(device)).square().mean().backward()
        optimizer.step()

    trainer = Engine(step)
    watch = Stopwatch(trainer, PATCHES_A_SCAN * SCANS_A_BATCH)
    trainer.run(loader)
    print(json.dumps({"": watch.figures()}))


def _images(scans: list[list[dict[str, Any]]]) -> torch.Tensor:
    return torch.stack([patch["image"].as_tensor() for patches in scans for patch in patches])


if __name__ == "__main__":
    main(*sys.argv[1:])
