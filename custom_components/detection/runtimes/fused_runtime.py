"""Running a network as one compiled graph, where that is possible."""

import hashlib
import logging
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ... import __version__
from . import compiled_cache
from .openvino_compiler import CompiledNetwork, compiler_version
from .quantising import quantised
from .torch_runtime import Forward, TorchRuntime, device_of

logger = logging.getLogger(__name__)

KEPT_COMPILED = 4  # enough for a proposal network and a cascade of reducers
# Ours: how far any output for the example may lie from torch's. The shipped networks' int8 outputs lie within 0.11.
TOLERANCES = {"int8": 0.3, "float32": 0.01}
INT8_MACHINES = ("x86_64", "AMD64")


@dataclass(frozen=True)
class _Prepared:
    forward: Forward
    precision: str


class FusedRuntime(TorchRuntime):
    """Compiles a network on the CPU with OpenVINO, and again whenever its weights change.

    With ``precision`` at ``auto`` its convolutions run in int8, if that leaves its output for the example close to
    torch's, and otherwise in float32. A network on a GPU runs in torch, and so does a TorchScript one, whose lists
    OpenVINO cannot follow. If OpenVINO fails to load or to compile, a notice says so, and torch runs the networks from
    then on.
    """

    def __init__(self, gpu_tiles: int = 2, gpu_half_precision: bool = True, precision: str = "auto") -> None:
        super().__init__(gpu_tiles, gpu_half_precision, precision)
        self._prepared: dict[str, _Prepared] = {}
        self._has_failed = False

    @property
    def may_quantise(self) -> bool:
        return self.precision == "auto" and platform.machine() in INT8_MACHINES and not self._has_failed

    def prepare(self, network: nn.Module, example: Sequence[Tensor], any_size: bool = True) -> Forward:
        prepared = self._compiled(network, example, any_size)
        return prepared.forward if prepared else super().prepare(network, example)

    def precision_of(self, network: nn.Module, example: Sequence[Tensor]) -> str:
        prepared = self._compiled(network, example, any_size=True)
        return prepared.precision if prepared else super().precision_of(network, example)

    def _compiled(self, network: nn.Module, example: Sequence[Tensor], any_size: bool) -> _Prepared | None:
        if self._has_failed or device_of(network).type != "cpu" or isinstance(network, torch.jit.ScriptModule):
            return None
        shapes = [[-1, *tensor.shape[1:]] for tensor in example]
        if any_size:
            shapes[0][2:] = -1, -1, -1
        key = _digest((network, shapes, self.precision), list(network.state_dict().values()))
        if key not in self._prepared:
            expected = super().prepare(network, example)(*example)
            if not expected.isfinite().all():
                return None
            try:
                self._prepared[key] = self._quickest_faithful(network, example, shapes, expected, key)
            except Exception as error:  # A broken library, or a layer that it lacks, can raise almost anything.
                cause = str(error).strip().partition("\n")[0]
                logger.warning("OpenVINO cannot be used, so torch runs the network, which is slower. (%s)", cause)
                self._has_failed = True
                return None
            self._prepared = dict(list(self._prepared.items())[-KEPT_COMPILED:])
        return self._prepared[key]

    def _quickest_faithful(
        self, network: nn.Module, example: Sequence[Tensor], shapes: list[list[int]], expected: Tensor, key: str
    ) -> _Prepared:
        for precision in TOLERANCES if self.may_quantise else ["float32"]:
            # The weights do not say what the network's code does with them. Its output does.
            name = _digest((key, precision, __version__, compiler_version()), [*example, expected])
            forward = compiled_cache.read(name)
            if forward is None:
                source = quantised(network, example) if precision == "int8" else network
                forward = CompiledNetwork.of(source, example, shapes)
                compiled_cache.write(name, forward)
            if (forward(*example) - expected).abs().max() <= TOLERANCES[precision]:
                return _Prepared(forward, precision)
        raise ValueError("its output differs from torch's")

    def __reduce__(self) -> tuple[Any, ...]:
        """A compiled model cannot be copied; a copy compiles its own."""
        return type(self), (self.gpu_tiles, self.gpu_half_precision, self.precision)


def _digest(description: object, tensors: Sequence[Tensor]) -> str:
    digest = hashlib.sha256(repr(description).encode())
    for tensor in tensors:
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()
