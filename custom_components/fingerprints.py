"""Settings and components as plain data that changes when they do, to tell whether work can be resumed."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn


def fingerprint(value: Any) -> Any:
    """An object becomes its class and public attributes. Bulky parts, and paths, become digests."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Path):
        return digest(str(value))
    if isinstance(value, np.ndarray | np.generic):
        return digest(value.tobytes())
    if isinstance(value, nn.Module):
        weights = b"".join(tensor.cpu().numpy().tobytes() for tensor in value.state_dict().values())
        return {"class": type(value).__name__, "layers": digest(repr(value)), "weights": digest(weights)}
    if isinstance(value, Mapping):
        return {str(key): fingerprint(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [fingerprint(entry) for entry in value]
    return {"class": getattr(value, "__name__", type(value).__name__), **fingerprint(public_attributes(value))}


def public_attributes(value: Any) -> dict[str, Any]:
    attributes = getattr(value, "__dict__", {})
    return {name: entry for name, entry in attributes.items() if not name.startswith("_")}


def digest(content: Any) -> str:
    """Of bytes, or of anything that JSON can hold."""
    if not isinstance(content, bytes):
        content = json.dumps(content, default=str).encode()
    return hashlib.sha256(content).hexdigest()[:16]
