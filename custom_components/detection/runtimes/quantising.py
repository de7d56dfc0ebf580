"""Marking a trained network's convolutions to be run in 8-bit integers."""

import copy
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

HEADROOM = 1.5  # ours: a real scan may drive a layer this much harder than the example did
MAX_UNSIGNED = 255
MAX_SIGNED = 127
MAX_WEIGHT = 63  # Processors without VNNI add two products in 16 bits, which larger weights could overflow.


class _RoundedWeights(nn.Module):
    """Each output channel has a step of its own."""

    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self.steps = weights.detach().flatten(1).abs().amax(dim=1).clamp(min=1e-12) / MAX_WEIGHT
        self.zeros = torch.zeros(len(weights), dtype=torch.int32)

    def forward(self, weights: Tensor) -> Tensor:
        return torch.fake_quantize_per_channel_affine(weights, self.steps, self.zeros, 0, -MAX_SIGNED, MAX_SIGNED)


def _rounded_input(step: float, limits: tuple[int, int], _layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return torch.fake_quantize_per_tensor_affine(inputs[0], step, 0, *limits)


def quantised(network: nn.Module, example: Sequence[Tensor]) -> nn.Module:
    """A copy whose convolutions and poolings round their input, where that is never negative.

    The ``example`` shows the range of each. The heads, which give the scores, stay in float32. So does the layer that
    reads the image, unless its output is as large as that, and would take most of the memory.
    """
    network = copy.deepcopy(network)
    for layer, (lowest, highest) in _input_ranges(network, example).items():
        if _keeps_full_resolution(layer) and -1 <= lowest < 0 and highest <= 1:
            layer.register_forward_pre_hook(partial(_rounded_input, 1 / MAX_SIGNED, (-MAX_SIGNED - 1, MAX_SIGNED)))
        elif 0 <= lowest < highest:
            step = HEADROOM * highest / MAX_UNSIGNED
            layer.register_forward_pre_hook(partial(_rounded_input, step, (0, MAX_UNSIGNED)))
        else:
            continue
        if isinstance(layer, nn.Conv3d):
            parametrize.register_parametrization(layer, "weight", _RoundedWeights(layer.weight))
    return network


def _keeps_full_resolution(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Conv3d) and layer.in_channels == 1 and layer.stride == (1, 1, 1)


@torch.no_grad()
def _input_ranges(network: nn.Module, example: Sequence[Tensor]) -> dict[nn.Module, tuple[float, float]]:
    extremes: dict[nn.Module, list[float]] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        extremes.setdefault(layer, []).extend(map(float, inputs[0].aminmax()))

    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv3d | nn.MaxPool3d)]
    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    network(*example)
    for hook in hooks:
        hook.remove()
    return {layer: (min(values), max(values)) for layer, values in extremes.items()}
