"""All use of OpenVINO, with the workarounds that it needs."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from .torch_runtime import Forward


def compile_network(network: nn.Module, example: Sequence[Tensor], shapes: list[list[int]]) -> Forward:
    """``shapes`` are those of the inputs, with -1 for a length that is free."""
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
