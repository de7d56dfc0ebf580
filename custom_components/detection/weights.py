"""Weights files: bare state dicts, read without unpickling code, and used whole or not at all."""

from pathlib import Path

import torch
from torch import nn

from ..errors import InputError
from ..io.files import as_path, written_whole


def load_weights(network: nn.Module, path: str | Path, device: str | torch.device = "cpu") -> nn.Module:
    """Put the weights at ``path`` into ``network``, and return it on ``device``."""
    path = as_path(path)
    if not path.is_file():
        raise InputError(f"There is no weights file at {path}")
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged archive or pickle can raise almost anything.
        raise InputError(f"{path} is damaged, or is not a PyTorch file of tensors alone") from error
    if not isinstance(weights, dict) or not all(isinstance(value, torch.Tensor) for value in weights.values()):
        raise InputError(f"{path} is not a bare state dict; use a run's model.pt, not its checkpoint.pt")

    wanted = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    given = {name: tuple(tensor.shape) for name, tensor in weights.items()}
    if odd := [name for name in {**wanted, **given} if wanted.get(name) != given.get(name)]:
        raise InputError(
            f"{path} does not fit this {type(network).__name__}: {len(odd)} tensors differ, such as {odd[0]} "
            f"(file: {given.get(odd[0], 'absent')}; network: {wanted.get(odd[0], 'absent')}). "
            "Use the bundle and the overlay, such as paper.json, that it was trained with"
        )
    if broken := [name for name, tensor in weights.items() if not tensor.isfinite().all()]:
        raise InputError(f"{path} holds values that are not finite, in {broken[0]}")
    network.load_state_dict(weights)
    return network.to(device)


def save_weights(network: nn.Module, path: Path) -> None:
    with written_whole(path) as draft, draft.open("wb") as stream:
        torch.save({name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}, stream)
