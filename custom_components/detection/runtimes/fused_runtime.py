"""Running a network as one compiled graph, where that is possible."""

import hashlib
import logging
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .openvino_compiler import compile_network
from .torch_runtime import Forward, TorchRuntime, device_of

logger = logging.getLogger(__name__)

KEPT_COMPILED = 4  # enough for a proposal network and a cascade of reducers


class FusedRuntime(TorchRuntime):
    """Compiles a network on the CPU with OpenVINO, in float32, and again whenever its weights change.

    A network on a GPU runs in torch, and so does a TorchScript one, whose lists OpenVINO cannot follow. If OpenVINO
    fails to load or to compile, a notice says so, and torch runs the networks from then on.
    """

    def __init__(self, gpu_tiles: int = 2, gpu_half_precision: bool = True) -> None:
        super().__init__(gpu_tiles, gpu_half_precision)
        self._compiled: dict[bytes, Forward] = {}
        self._has_failed = False

    def prepare(self, network: nn.Module, example: Sequence[Tensor], any_size: bool = True) -> Forward:
        if self._has_failed or device_of(network).type != "cpu" or isinstance(network, torch.jit.ScriptModule):
            return super().prepare(network, example)
        shapes = [[-1, *tensor.shape[1:]] for tensor in example]
        if any_size:
            shapes[0][2:] = -1, -1, -1
        key = _digest(network, shapes)
        if key not in self._compiled:
            try:
                self._compiled[key] = compile_network(network, example, shapes)
            except Exception as error:  # A broken library, or a layer that it lacks, can raise almost anything.
                cause = str(error).strip().partition("\n")[0]
                logger.warning("OpenVINO cannot be used, so torch runs the network, which is slower. (%s)", cause)
                self._has_failed = True
                return super().prepare(network, example)
            self._compiled = dict(list(self._compiled.items())[-KEPT_COMPILED:])
        return self._compiled[key]

    def __reduce__(self) -> tuple[Any, ...]:
        """A compiled model cannot be copied; a copy compiles its own."""
        return type(self), (self.gpu_tiles, self.gpu_half_precision)


def _digest(network: nn.Module, shapes: list[list[int]]) -> bytes:
    digest = hashlib.sha256(repr((network, shapes)).encode())
    for tensor in network.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    return digest.digest()
