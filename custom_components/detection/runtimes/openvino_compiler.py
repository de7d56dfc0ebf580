"""All use of OpenVINO, with the workarounds that it needs."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from types import ModuleType
from typing import Any, Self

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class CompiledNetwork:
    model: Any

    @classmethod
    def of(cls, network: nn.Module, example: Sequence[Tensor], shapes: list[list[int]]) -> Self:
        """``shapes`` are those of the inputs, with -1 for a length that is free."""
        openvino = _import_openvino()
        first = tuple(tensor[:1] for tensor in example)
        with warnings.catch_warnings(action="ignore"), torch.no_grad():  # Tracing warns that it is deprecated.
            traced = torch.jit.trace(network, first, check_trace=False)
            model = openvino.convert_model(traced, example_input=first, input=shapes, share_weights=False)
        return cls(_core().compile_model(model, "CPU", _settings()))

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls(_core().import_model(BytesIO(stored), "CPU", _settings()))

    def as_bytes(self) -> bytes:
        return bytes(self.model.export_model().getvalue())

    def __call__(self, *inputs: Tensor) -> Tensor:
        return torch.from_numpy(self.model([tensor.contiguous().numpy() for tensor in inputs], share_inputs=True)[0])


def compiler_version() -> str:
    """What a compiled network depends on: the library's build and the processor."""
    return f"{_import_openvino().get_version()} {_core().get_property('CPU', 'FULL_DEVICE_NAME')}"


def _settings() -> dict[str, Any]:
    # Left alone, OpenVINO runs float32 layers in bfloat16 where the processor has it, and results vary by machine.
    return {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_CPU_PINNING": False,
    }


def _core() -> Any:
    """One for the life of the process. Each sets its own signal stack, and cores that end out of order
    leave a freed one in place, so that the next signal, such as a worker's exit, is a crash.

    OpenVINO's module keeps it, since MONAI Label imports this one afresh for every request.
    """
    kept = vars(_import_openvino())
    if "nodule_core" not in kept:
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
