"""Which device the networks run on."""

import logging
import os

import torch
from torch.nn import functional

from .errors import InputError

logger = logging.getLogger(__name__)


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """``cpu``, ``cuda`` or ``cuda:N``; ``auto`` takes a GPU if there is one. Under torchrun, this process's own."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}") from error
    if device.type == "cpu":
        return device
    if device.type != "cuda":
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    count = torch.cuda.device_count()
    if (device.index or 0) >= count:
        raise InputError(f"There is no device {name}: this build of torch sees {count} GPUs")
    if device.index is None:
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % count)
    try:
        _try_a_convolution(device)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        logger.warning("This build of torch cannot run on %s, so the CPU is used. (%s)", device, cause)
        return torch.device("cpu")
    torch.cuda.set_device(device)
    return device


def _try_a_convolution(device: torch.device) -> None:
    """Torch lists a GPU as available even if it was built with no kernels for it."""
    ones = torch.ones(1, 1, 3, 3, 3, device=device)
    functional.conv3d(ones, ones).item()
