"""The 3D feature pyramid, and the two networks that are built on it."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..detection.blocks import AnchorHeads, conv_norm_relu, residual_stage, upsampling
from ..errors import InputError

STRIDES = (1, 2, 4, 8, 16)


class TopDownStep(nn.Module):
    def __init__(self, coarse_width: int, width: int) -> None:
        super().__init__()
        self.up = upsampling(coarse_width, width)
        self.smooth = conv_norm_relu(width, width)

    def forward(self, coarse: Tensor, lateral: Tensor) -> Tensor:
        return self.smooth(self.up(coarse) + lateral)


class FeaturePyramid(nn.Module):
    """Feature maps from ``finest_stride`` to stride 8, finest first. Stride 16 only lends them context.

    ``widths`` and ``blocks`` describe the residual backbone from its first stride, 1 or 2, down to 16.
    Each map keeps its own stage's width: one width for all, as in 2D, would make the finest map cost
    more than the rest together. Each side of the image must be a multiple of 16.
    """

    def __init__(self, widths: Sequence[int], blocks: Sequence[int], finest_stride: int) -> None:
        super().__init__()
        strides = STRIDES[-len(widths) :]
        if len(widths) not in (4, 5) or len(blocks) != len(widths) or finest_stride not in strides[:-1]:
            raise InputError(f"A pyramid needs 4 or 5 widths, as many blocks, and a finest stride in {strides[:-1]}")
        finest = strides.index(finest_stride)
        self.widths = list(widths[finest:-1])
        stem = nn.Sequential(
            conv_norm_relu(1, widths[0], stride=strides[0]), *residual_stage(widths[0], widths[0], blocks[0])
        )
        later = [residual_stage(widths[n - 1], widths[n], blocks[n], pool=True) for n in range(1, len(widths))]
        self.bottom_up = nn.ModuleList([stem, *later])
        self.top_down = nn.ModuleList(
            TopDownStep(widths[n + 1], widths[n]) for n in reversed(range(finest, len(widths) - 1))
        )

    def forward(self, image: Tensor) -> list[Tensor]:
        laterals: list[Tensor] = []
        for stage in self.bottom_up:
            image = stage(image)
            laterals.append(image)
        features = laterals.pop()
        maps: list[Tensor] = []
        for step in self.top_down:
            features = step(features, laterals.pop())
            maps.insert(0, features)
        return maps


class ProposalNetwork(nn.Module):
    """One anchor at every cell of every map: ``(B, 5, N)``, the finest level first."""

    def __init__(self, pyramid: FeaturePyramid) -> None:
        super().__init__()
        self.pyramid = pyramid
        self.heads = nn.ModuleList(AnchorHeads(width, 1) for width in pyramid.widths)

    def forward(self, image: Tensor) -> Tensor:
        maps = self.pyramid(image)
        levels: list[Tensor] = []
        for level, heads in enumerate(self.heads):
            levels.append(heads(maps[level]))
        return torch.cat(levels, dim=2)


class Reducer(nn.Module):
    """Feature pyramid pooling: one logit ``(B,)`` for each cube, from all maps through one linear layer.

    Each map is averaged over the middle ``pooled_share`` of each side. Pooling all of it, at 1, lets a
    nodule near the cube's edge lift a false positive at its centre. ``trained`` is saved with the
    weights, so that a detector can pass over a reducer that is still random.
    """

    trained: Tensor

    def __init__(self, pyramid: FeaturePyramid, pooled_share: float = 1.0) -> None:
        super().__init__()
        self.pyramid = pyramid
        self.pooled_share = float(pooled_share)
        self.linear = nn.Linear(sum(pyramid.widths), 1)
        self.register_buffer("trained", torch.tensor(False))

    def forward(self, cubes: Tensor) -> Tensor:
        pooled: list[Tensor] = []
        for features in self.pyramid(cubes):
            side = int(features.shape[2])
            rim = min(round(side * (1 - self.pooled_share) / 2), (side - 1) // 2)
            middle = slice(int(rim), int(side - rim))
            pooled.append(features[:, :, middle, middle, middle].float().mean(dim=(2, 3, 4)))
        return self.linear(torch.cat(pooled, dim=1)).flatten().float()


class TwoStageNetwork(nn.Module):
    """Both stages in one module and one weights file. ``forward`` is the proposal network's.

    There are ``cascade`` reducers, each starting as a copy of ``reducer``.
    """

    def __init__(self, proposer: ProposalNetwork, reducer: Reducer, cascade: int = 1) -> None:
        super().__init__()
        self.proposer = proposer
        self.reducers = nn.ModuleList(copy.deepcopy(reducer) for _ in range(cascade))

    def forward(self, image: Tensor) -> Tensor:
        return self.proposer(image)
