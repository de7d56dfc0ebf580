"""The seconds that the UCB sampler takes to draw, and learn from, a patch for each of a given number of scans."""

import sys
import time

import numpy as np

from custom_components.curriculum import UCBSampler
from custom_components.geometry import Array
from custom_components.training import PatchDataset


class EvenScans(PatchDataset):
    """The sampler reads no scan."""

    def __init__(self, count: int) -> None:
        self.data = [{}] * count

    def probabilities(self) -> Array:
        return np.ones(len(self))


if __name__ == "__main__":
    dataset = EvenScans(int(sys.argv[1]))
    sampler = UCBSampler(dataset, len(dataset), seed=0)
    start = time.perf_counter()
    scans = [draw.scan for draw in sampler]
    sampler.record(scans, [1.0] * len(scans))
    print(time.perf_counter() - start)
