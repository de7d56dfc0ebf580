"""Cubes that look enough like a chest to drive each of a network's layers as hard as a real scan does."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

# All ours.
VOXELS = 200_000  # in all the cubes together
LUNG_HU = -880
TISSUE_HU = 50
BONE_HU = 650
NOISE_HU = (20, 90)  # from the first cube to the last
NODULES = ((4, 1.0), (5, 1.0), (7, 1.0), (8, 0.4), (10, 1.0), (14, 0.5), (14, 1.0), (22, 1.0))  # diameter and solidity
EDGE_VOXELS = 1.5


@cache
def painted_cubes(size: int) -> Tensor:
    """Hounsfield units ``(B, 1, size, size, size)`` of vessels, chest wall, bone and nodules. Always the same."""
    generator = torch.Generator().manual_seed(0)
    count = max(math.ceil(VOXELS / size**3), 2)

    def waves(voxels: int) -> Tensor:
        """Smooth noise that changes over that many voxels."""
        coarse = torch.randn(count, 1, *[size // voxels + 2] * 3, generator=generator)
        return functional.interpolate(coarse, (size,) * 3, mode="trilinear")

    vessels = 1.2 - 9 * torch.hypot(waves(12), waves(12))
    wall = 12 * (waves(32) - 0.5)
    solidity = torch.maximum(vessels, wall).clamp(0, 1)
    for diameter, nodule_solidity in NODULES:
        centers = size * (0.15 + 0.7 * torch.rand(3, count, 1, generator=generator))
        x, y, z = (torch.arange(size) - centers).square()
        distance = (x[:, :, None, None] + y[:, None, :, None] + z[:, None, None]).sqrt()[:, None]
        nodule = (0.5 + (diameter / 2 - distance) / EDGE_VOXELS).clamp(0, 1)
        solidity = torch.maximum(solidity, nodule_solidity * nodule)
    tissue = TISSUE_HU + (BONE_HU - TISSUE_HU) * (2 * waves(16) - 1).clamp(0, 1)
    noise = torch.randn(solidity.shape, generator=generator) * torch.linspace(*NOISE_HU, count).view(-1, 1, 1, 1, 1)
    return LUNG_HU + solidity * (tissue - LUNG_HU) + noise
