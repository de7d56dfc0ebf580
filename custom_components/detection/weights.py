"""Weights files: bare state dicts, read without unpickling code, and used whole or not at all.

A file's settings lie in the state dict's ``_metadata``, where torch keeps each layer's version. They are no entry of
the dict, so any tool that loads a state dict loads these.
"""

import hashlib
import json
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..io.files import as_path, atomic_write

SETTINGS_KEY = "nodule_detector"


def read_tensors(path: Path) -> Any:
    """What ``torch.save`` wrote, if that was tensors and plain data."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged archive or pickle can raise almost anything.
        raise InputError(f"{path} is damaged, or is not a PyTorch file of tensors alone") from error


def read_weights(path: str | Path) -> dict[str, Tensor]:
    path = as_path(path)
    if not path.is_file():
        raise InputError(f"There is no weights file at {path}")
    weights = read_tensors(path)
    if not isinstance(weights, dict) or not all(isinstance(value, Tensor) for value in weights.values()):
        raise InputError(f"{path} is not a bare state dict; use a run's model.pt, not its checkpoint.pt")
    return weights


def settings_text(weights: Mapping[str, Tensor]) -> str | None:
    """The JSON that ``save_weights`` was given, if any."""
    return getattr(weights, "_metadata", {}).get("", {}).get(SETTINGS_KEY)


def load_weights(network: nn.Module, path: str | Path, device: str | torch.device = "cpu") -> nn.Module:
    """Put the weights at ``path`` into ``network``, and return it on ``device``."""
    weights = read_weights(path)
    wanted = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    given = {name: tuple(tensor.shape) for name, tensor in weights.items()}
    odd = [name for name in wanted | given if wanted.get(name) != given.get(name)]
    if odd:
        raise InputError(
            f"{path} does not fit this {type(network).__name__}: {len(odd)} tensors differ, such as {odd[0]} "
            f"(file: {given.get(odd[0], 'absent')}; network: {wanted.get(odd[0], 'absent')}). "
            "Use the bundle and the overlay, such as paper.json, that it was trained with"
        )
    broken = [name for name, tensor in weights.items() if not tensor.isfinite().all()]
    if broken:
        raise InputError(f"{path} holds values that are not finite, in {broken[0]}")
    network.load_state_dict(weights)
    return network.to(device)


def save_weights(weights: Mapping[str, Tensor], path: Path, settings: Mapping[str, Any]) -> None:
    state: Any = OrderedDict((name, tensor.cpu().contiguous()) for name, tensor in weights.items())
    state._metadata = {"": {SETTINGS_KEY: json.dumps(settings)}}
    with atomic_write(path) as draft, draft.open("wb") as stream:
        torch.save(state, stream)


def file_sha256(path: str | Path) -> str:
    with as_path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
