"""Marking a trained network's convolutions to be run in 8-bit integers."""

import copy
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

HEADROOM = 1.5  # ours: a real scan may drive a layer this much harder than the example did
MAX_ACTIVATION = 255
MAX_WEIGHT = 63  # Processors without VNNI add two products in 16 bits, which larger weights could overflow.


def _rounded_input(step: float, _layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return torch.fake_quantize_per_tensor_affine(inputs[0], step, 0, 0, MAX_ACTIVATION)


class _RoundedWeights(nn.Module):
    """Each output channel has a step of its own."""

    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self.steps = weights.detach().flatten(1).abs().amax(dim=1).clamp(min=1e-12) / MAX_WEIGHT
        self.zeros = torch.zeros(len(weights), dtype=torch.int32)

    def forward(self, weights: Tensor) -> Tensor:
        return torch.fake_quantize_per_channel_affine(weights, self.steps, self.zeros, 0, -127, 127)


def quantised(network: nn.Module, example: Sequence[Tensor]) -> nn.Module:
    """A copy whose layers round what they are given, wherever ``example`` shows that this is never negative.

    So the layers that read the image and that give the scores stay in float32.
    """
    network = copy.deepcopy(network)
    for name, peak in _peaks(network, example).items():
        layer = network.get_submodule(name)
        if isinstance(layer, nn.Conv3d):
            parametrize.register_parametrization(layer, "weight", _RoundedWeights(layer.weight))
        layer.register_forward_pre_hook(partial(_rounded_input, HEADROOM * peak / MAX_ACTIVATION))
    return network


@torch.no_grad()
def _peaks(network: nn.Module, example: Sequence[Tensor]) -> dict[str, float]:
    """The largest input of each convolution and pooling that follows a ReLU."""
    names = {layer: name for name, layer in network.named_modules() if isinstance(layer, nn.Conv3d | nn.MaxPool3d)}
    ranges: dict[str, list[float]] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        ranges.setdefault(names[layer], []).extend([float(inputs[0].min()), float(inputs[0].max())])

    hooks = [layer.register_forward_pre_hook(note) for layer in names]
    network(*example)
    for hook in hooks:
        hook.remove()
    return {name: max(values) for name, values in ranges.items() if min(values) >= 0 and max(values) > 0}
