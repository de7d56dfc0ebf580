"""Ways to run a trained network. Plain torch is the reference; OpenVINO is quicker on a CPU."""

import gc
import hashlib
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

Forward = Callable[..., Tensor]

KEPT_COMPILED = 4  # enough for a proposal network and a cascade of reducers


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


class TorchRuntime:
    """Runs the network on its own device. On a GPU that is in float16, channels last, ``gpu_tiles`` at a time.

    Only the network is in half precision: resampling is float32, and boxes are decoded in float64.
    """

    def __init__(self, gpu_tiles: int = 2, gpu_half_precision: bool = True) -> None:
        self.gpu_tiles, self.gpu_half_precision = gpu_tiles, gpu_half_precision

    def tiles_at_once(self, network: nn.Module) -> int:
        return 1 if device_of(network).type == "cpu" else self.gpu_tiles

    def half_type(self, network: nn.Module) -> torch.dtype | None:
        return torch.float16 if self.gpu_half_precision and device_of(network).type == "cuda" else None

    def prepare(self, network: nn.Module, example: Sequence[Tensor], any_size: bool = True) -> Forward:
        """A function from tensors like ``example`` to the network's float32 output, on the network's device.

        The batch may have any length, and with ``any_size`` so may the sides of a volume.
        """
        device, half_type = device_of(network), self.half_type(network)
        network.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

        @torch.no_grad()
        def forward(*inputs: Tensor) -> Tensor:
            with torch.autocast(device.type, half_type) if half_type else nullcontext():
                return network(*(tensor.to(device) for tensor in inputs)).float()

        return forward


class FusedRuntime(TorchRuntime):
    """Compiles a network on the CPU with OpenVINO, in float32, and again whenever its weights change.

    A network on a GPU runs in torch, and so does a TorchScript one, whose lists OpenVINO cannot follow,
    and any where OpenVINO is not installed.
    """

    def __init__(self, gpu_tiles: int = 2, gpu_half_precision: bool = True) -> None:
        super().__init__(gpu_tiles, gpu_half_precision)
        self._compiled: dict[bytes, Forward] = {}

    def prepare(self, network: nn.Module, example: Sequence[Tensor], any_size: bool = True) -> Forward:
        if device_of(network).type != "cpu" or isinstance(network, torch.jit.ScriptModule) or not find_spec("openvino"):
            return super().prepare(network, example)
        shapes = [[-1, *tensor.shape[1:]] for tensor in example]
        if any_size:
            shapes[0][2:] = -1, -1, -1
        digest = hashlib.sha256(repr((network, shapes)).encode())
        for tensor in network.state_dict().values():
            digest.update(tensor.numpy().tobytes())
        if (key := digest.digest()) not in self._compiled:
            self._compiled[key] = _compile(network, example, shapes)
            self._compiled = dict(list(self._compiled.items())[-KEPT_COMPILED:])
        return self._compiled[key]

    def __reduce__(self) -> tuple[Any, ...]:
        """A compiled model cannot be copied; a copy compiles its own."""
        return type(self), (self.gpu_tiles, self.gpu_half_precision)


def _compile(network: nn.Module, example: Sequence[Tensor], shapes: list[list[int]]) -> Forward:
    openvino = _import_openvino()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # Tracing warns that it is deprecated.
        traced = torch.jit.trace(network, tuple(example), check_trace=False)
        model = openvino.convert_model(traced, example_input=tuple(example), input=shapes, share_weights=False)
    # Left alone, OpenVINO drops to bfloat16 where the processor has it, and results vary by machine.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": torch.get_num_threads()}
    request = _core().compile_model(model, "CPU", {**settings, "ENABLE_CPU_PINNING": False})

    def forward(*inputs: Tensor) -> Tensor:
        return torch.from_numpy(request([tensor.contiguous().numpy() for tensor in inputs], share_inputs=True)[0])

    return forward


def _core() -> Any:
    """One for the life of the process. Each sets its own signal stack, and cores that end out of order
    leave a freed one in place, so that the next signal, such as a worker's exit, is a crash.

    OpenVINO's module keeps it, since MONAI Label imports this one afresh for every request.
    """
    if "nodule_core" not in (kept := vars(_import_openvino())):
        kept["nodule_core"] = kept["Core"]()
        # A forked loader worker that collected a dead compiled model would wait for threads that it does not
        # have, and hang. So a child's collector leaves alone all that it inherits.
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=gc.freeze, after_in_parent=gc.unfreeze)
    return kept["nodule_core"]


@cache
def _import_openvino() -> ModuleType:
    """OpenVINO reports its use over the network, unless its telemetry package cannot be imported."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    # If the host program imported OpenVINO first, the converter already holds the real package.
    from openvino.tools.ovc import convert_impl, telemetry_stub, telemetry_utils, utils

    convert_impl.tm = telemetry_utils.tm = utils.tm = telemetry_stub
    return openvino
