"""Where a training writes, and what it starts from."""

import hashlib
import itertools
import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import BaseFileLock, FileLock, Timeout
from torch import nn

from ..detection.weights import load_weights, save_weights
from ..errors import InputError
from ..io.files import as_path, written_whole
from ..ranks import by_the_leader, leading

logger = logging.getLogger(__name__)


def starting_network(network: nn.Module, initial_weights: str | None, device: str | torch.device) -> nn.Module:
    """The network on its device, channels last, which trains quicker; random unless given weights."""
    if initial_weights is not None:
        load_weights(network, initial_weights)
    return network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]


class Run:
    """A folder ``output_dir/run-N`` that this training holds alone, taken when it is first needed.

    It is an unfinished run's if that had the same ``settings``, and otherwise a new one. ``resume`` names
    an unfinished run to go on with although they have changed, as after an upgrade.
    """

    def __init__(self, output_dir: str | Path, settings: Mapping[str, Any], resume: str | Path | None = None) -> None:
        self._root, self._resume = as_path(output_dir), resume
        self._described = json.dumps(describe(settings), indent=1) + "\n"
        self._lock: BaseFileLock | None = None

    @cached_property
    def folder(self) -> Path:
        return by_the_leader(self._choose if self._resume is None else self._take_up)

    def _choose(self) -> Path:
        self._root.mkdir(parents=True, exist_ok=True)
        for folder in filter(_unfinished, sorted(self._root.glob("run-*"), reverse=True)):
            if (folder / "settings.json").read_text() == self._described and self._hold(folder):
                return folder
            logger.info("%s is unfinished, but is running or has other settings. Adding --resume takes it up.", folder)
        for number in itertools.count(1):
            with suppress(FileExistsError):
                (folder := self._root / f"run-{number:03d}").mkdir()
                break
        self._hold(folder)
        with written_whole(folder / "settings.json") as draft:
            draft.write_text(self._described)
        return folder

    def _take_up(self) -> Path:
        if not (_unfinished(folder := as_path(self._resume)) and self._hold(folder)):
            raise InputError(f"Cannot resume {folder}: it is no run's folder, or the run is finished or still going")
        if (was := _outline((folder / "settings.json").read_text())) != (now := _outline(self._described)):
            self.release()
            raise InputError(f"Cannot resume {folder}: it had {was}, not {now}. Add --resume to its own command")
        return folder

    def _hold(self, folder: Path) -> bool:
        self._lock = FileLock(folder / ".lock")
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        return True

    def release(self) -> None:
        if self._lock:
            self._lock.release()

    def finish(self, network: nn.Module) -> None:
        """Save ``model_final.pt``, which marks the run as finished."""
        if leading():
            save_weights(network, self.folder / "model_final.pt")
        self.release()
        logger.info("Finished. The best weights are %s; the last are model_final.pt.", self.folder / "model.pt")


def _outline(described: str) -> str:
    """What stays the same from release to release, and wherever the data lies."""
    settings = json.loads(described)
    scans = settings["training"]
    return (
        f"{len(scans) if isinstance(scans, list) else scans.split()[0]} training scans and {settings['epochs']} epochs"
    )


def _unfinished(folder: Path) -> bool:
    return (folder / "settings.json").is_file() and not (folder / "model_final.pt").exists()


def describe(value: Any) -> Any:
    """Settings and components as plain data that changes when they do. Bulky parts become digests."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, np.ndarray | np.generic):
        return _digest(value.tobytes())
    if isinstance(value, nn.Module):
        weights = b"".join(tensor.cpu().numpy().tobytes() for tensor in value.state_dict().values())
        return {
            "class": type(value).__name__,
            "layers": _digest(repr(value).encode()),
            "weights": _digest(weights),
        }
    if isinstance(value, torch.optim.Optimizer):
        return {"class": type(value).__name__, **describe(value.defaults)}
    if isinstance(value, Mapping):
        return {str(key): describe(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        entries = [describe(entry) for entry in value]
        text = json.dumps(entries)
        return entries if len(text) < 4000 else f"{len(entries)} entries, {_digest(text.encode())}"
    public = {name: entry for name, entry in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    public.pop("R", None)  # MONAI's random state
    return {"class": getattr(value, "__name__", type(value).__name__), **describe(public)}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
