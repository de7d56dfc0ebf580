"""The seconds that the UCB sampler takes to draw, and learn from, a patch for each of a given number of scans."""

import sys
import time

from monai.transforms import Compose

from custom_components.curriculum import UCBSampler
from custom_components.transforms import FindLungs, PatchDataset, ScanCache

if __name__ == "__main__":
    dataset = PatchDataset([], ScanCache("unused", FindLungs()), Compose())
    dataset.data = [{}] * int(sys.argv[1])  # The sampler reads no scan.
    sampler = UCBSampler(dataset, len(dataset), seed=0)
    start = time.perf_counter()
    scans = [draw.scan for draw in sampler]
    sampler.record(scans, [1.0] * len(scans))
    print(time.perf_counter() - start)
