"""The layers that the networks are built from."""

import math

import torch
from torch import nn
from torch.nn import functional

PRIOR = 0.01  # the FPN paper's, through focal loss: what an untrained network gives every anchor


def conv_norm_relu(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    """A kernel two wider than the stride keeps each output centred on its cell, as pooling does."""
    conv = nn.Conv3d(inputs, outputs, stride + 2, stride, padding=1)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


def upsampling(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.ConvTranspose3d(inputs, outputs, 2, 2), nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *conv_norm_relu(inputs, outputs),
            nn.Conv3d(outputs, outputs, 3, padding=1),
            nn.BatchNorm3d(outputs),
        )
        projection = [nn.Conv3d(inputs, outputs, 1), nn.BatchNorm3d(outputs)] if inputs != outputs else []
        self.shortcut = nn.Sequential(*projection)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return torch.relu_(self.body(features) + self.shortcut(features))


def residual_stage(inputs: int, outputs: int, blocks: int, pool: bool = False) -> nn.Sequential:
    first = [nn.MaxPool3d(2)] if pool else []
    return nn.Sequential(*first, *(ResidualBlock(outputs if n else inputs, outputs) for n in range(blocks)))


class AnchorHeads(nn.Module):
    """The classification and regression heads of one feature map, giving ``(B, 5, N)``."""

    def __init__(self, width: int, anchors_per_cell: int) -> None:
        super().__init__()
        self.width = width
        self.classification = nn.Conv3d(width, anchors_per_cell, 1)
        self.regression = nn.Conv3d(width, anchors_per_cell * 4, 1)
        for head, bias in ((self.classification, math.log(PRIOR / (1 - PRIOR))), (self.regression, 0.0)):
            nn.init.normal_(head.weight, std=0.01)
            head.bias = nn.Parameter(torch.full((head.out_channels,), bias))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        # Both heads as one convolution, whose channels are ordered by quantity and then by anchor.
        logits = self.classification
        offsets = self.regression
        weight = torch.cat([logits.weight.reshape(-1, 1, self.width), offsets.weight.reshape(-1, 4, self.width)], dim=1)
        bias = torch.cat([_bias(logits.bias).reshape(-1, 1), _bias(offsets.bias).reshape(-1, 4)], dim=1)
        kernel = weight.transpose(0, 1).reshape(-1, self.width, 1, 1, 1)
        output = functional.conv3d(features, kernel, bias.t().flatten())
        by_anchor = output.reshape(features.shape[0], 5, logits.out_channels, -1)
        if logits.out_channels > 1:
            by_anchor = by_anchor.transpose(2, 3)
        return by_anchor.flatten(2).float()


def _bias(bias: torch.Tensor | None) -> torch.Tensor:
    assert bias is not None  # TorchScript takes a layer's bias for optional.
    return bias
