"""The benchmark's baseline: MONAI's stock parts over the whole scan, with the paper's Res18 in plain torch.

The weights are random, which changes the marks but not the time.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from monai.inferers import SlidingWindowInferer
from monai.transforms import Compose, LoadImage, ScaleIntensityRange, Spacing

from custom_components.deepem import Res18


@torch.no_grad()
def main(series: Path, table: Path) -> None:
    load = [
        LoadImage(ensure_channel_first=True),
        Spacing(1.0),
        ScaleIntensityRange(-1200, 600, -1, 1, clip=True),
    ]
    image = Compose(load)(series)
    network = Res18().eval()

    def as_map(window: torch.Tensor) -> torch.Tensor:
        return network(window).mT.reshape(1, 24, 24, 24, 15).permute(0, 4, 1, 2, 3)

    scores = SlidingWindowInferer((96, 96, 96), overlap=0.25)(image.as_tensor()[None], as_map)[0, ::5].amax(dim=0)
    best = scores.flatten().topk(100)
    voxels = np.column_stack(np.unravel_index(best.indices.numpy(), scores.shape)) * 4 + 1.5
    affine = image.affine.numpy()
    np.savetxt(
        table,
        np.column_stack([voxels @ affine[:3, :3].T + affine[:3, 3], best.values.sigmoid()]),
        delimiter=",",
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
