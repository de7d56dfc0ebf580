"""Running a network in torch, on the CPU or a GPU."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import chain

import torch
from torch import Tensor, nn

from ...errors import InputError

Forward = Callable[..., Tensor]
PRECISIONS = ("auto", "float32")


def device_of(network: nn.Module) -> torch.device:
    tensors = chain(network.parameters(), network.buffers())
    return next((tensor.device for tensor in tensors), torch.device("cpu"))


class TorchRuntime:
    """Runs the network on its own device. On a GPU that is in float16, channels last, ``gpu_tiles`` at a time.

    Only the network is in half precision: resampling is float32, and boxes are decoded in float64. A ``precision`` of
    ``float32`` keeps the network in float32 too.
    """

    def __init__(self, gpu_tiles: int = 2, gpu_half_precision: bool = True, precision: str = "auto") -> None:
        if precision not in PRECISIONS:
            raise InputError(f"precision must be {' or '.join(PRECISIONS)}, not {precision!r}")
        self.gpu_tiles = gpu_tiles
        self.gpu_half_precision = gpu_half_precision
        self.precision = precision

    @property
    def may_quantise(self) -> bool:
        return False

    def tiles_at_once(self, network: nn.Module) -> int:
        return 1 if device_of(network).type == "cpu" else self.gpu_tiles

    def half_type(self, network: nn.Module) -> torch.dtype | None:
        is_allowed = self.gpu_half_precision and self.precision == "auto"
        return torch.float16 if is_allowed and device_of(network).type == "cuda" else None

    def precision_of(self, network: nn.Module, example: Sequence[Tensor]) -> str:
        """What ``prepare`` runs the network in."""
        return str(self.half_type(network) or torch.float32).removeprefix("torch.")

    def prepare(self, network: nn.Module, example: Sequence[Tensor], any_size: bool = True) -> Forward:
        """A function from tensors like ``example`` to the network's float32 output, on the network's device.

        The batch may have any length, and with ``any_size`` so may the sides of a volume. The example's values must be
        as varied as real ones.
        """
        device = device_of(network)
        half_type = self.half_type(network)
        network.to(memory_format=torch.channels_last_3d)

        @torch.no_grad()
        def forward(*inputs: Tensor) -> Tensor:
            with torch.autocast(device.type, half_type) if half_type else nullcontext():
                return network(*(tensor.to(device) for tensor in inputs)).float()

        return forward
