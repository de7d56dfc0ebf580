"""Checking the settings that a run was given. MONAI takes a misspelt override without a word."""

import atexit
import difflib
import gc
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any

from monai.bundle import DEFAULT_MLFLOW_SETTINGS

from ..detection.tiling import BLOCK
from ..errors import InputError, first_cause
from .hosts import config_in_use

# What MONAI itself adds to a config.
_MONAI_IDS = {"_meta_", "imports", "initialize", "run", "finalize", *DEFAULT_MLFLOW_SETTINGS["configs"]}
_COUNTS = """epochs patches_per_epoch batch_size val_interval mining_interval
reducer_epochs cubes_per_epoch reducer_batch_size"""
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    **dict.fromkeys(_COUNTS.split(), (lambda value: type(value) is int and value > 0, "a whole number above 0")),
    **dict.fromkeys(
        ("seed", "num_workers", "supervised_epochs", "weak_patches_per_epoch", "reducer_number"),
        (lambda value: type(value) is int and value >= 0, "a whole number"),
    ),
    **dict.fromkeys(
        ("own_nodule_share", "false_positive_fraction", "weak_share", "display_threshold"),
        (lambda value: type(value) in (int, float) and 0 <= value <= 1, "a number from 0 to 1"),
    ),
    **dict.fromkeys(
        ("learning_rate", "reducer_learning_rate", "spacing_mm"),
        (lambda value: type(value) in (int, float) and value > 0, "a number above 0, such as 0.001"),
    ),
    "patch_size": (lambda value: type(value) is int and value >= 32 and value % BLOCK == 0, "32, 48, 64, 80 and so on"),
}


def check_settings(bundle_root: str | Path, entry: str) -> None:
    """Refuse a value out of range, and a name that ``configs/entry`` does not declare and nothing refers to.

    Under ``python -m monai.bundle``, a fault in the user's input is from here on shown without a traceback.
    """
    if getattr(sys.modules["__main__"].__spec__, "name", "") == "monai.bundle.__main__":
        sys.excepthook = _show_error
        gc.freeze()  # Loading torch has made a million lasting objects, which the collector need not revisit.
        atexit.register(gc.freeze)
    config = config_in_use()
    declared = json.loads((Path(bundle_root) / "configs" / entry).read_text())
    for name, (valid, wanted) in _RULES.items():
        value = config.get(name)
        if (
            value is not None
            and not isinstance(value, dict)
            and not str(value).startswith(("$", "@"))
            and not valid(value)
        ):
            raise InputError(f"{name} must be {wanted}, not {value!r}")
    known = {*_MONAI_IDS, *_ids(declared), *re.findall(r"@([\w#]+)", repr(config).replace("::", "#"))}
    overlays = [json.loads(path.read_text()) for path in (Path(bundle_root) / "configs").glob("paper.json")]
    for name in _ids(config):
        if (
            name not in known
            and name.partition("#")[0] in {name, *declared}
            and not any(name in one for one in overlays)
        ):
            likely = difflib.get_close_matches(name, _ids(declared), n=1)
            raise InputError(
                f"There is no setting named {name!r}" + (f"; did you mean {likely[0]!r}?" if likely else "")
            )


def _ids(config: dict[str, Any]) -> list[str]:
    """The top level, and the entries of sections such as ``train``. A component checks its own arguments."""
    sections = {name: value for name, value in config.items() if isinstance(value, dict) and "_target_" not in value}
    return [
        *config,
        *(f"{name}#{entry}" for name, section in sections.items() if name not in _MONAI_IDS for entry in section),
    ]


def as_flag(value: object) -> bool:
    """On the command line ``--finetune false`` arrives as text, which would count as true."""
    if (text := str(value).lower()) not in ("true", "false", "yes", "no", "1", "0"):
        raise InputError(f"A flag must be true or false, not {value!r}")
    return text in ("true", "yes", "1")


def _show_error(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if isinstance(error, KeyboardInterrupt):
        print("Interrupted. The same command goes on from where this stopped.", file=sys.stderr)
    elif cause := first_cause(error, InputError | OSError):
        print(f"error: {cause}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)
