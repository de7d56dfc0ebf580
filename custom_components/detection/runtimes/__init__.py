"""Ways to run a trained network. Plain torch is the reference; OpenVINO is quicker on a CPU."""

from .fused_runtime import FusedRuntime
from .torch_runtime import Forward, TorchRuntime, device_of

__all__ = ["Forward", "FusedRuntime", "TorchRuntime", "device_of"]
