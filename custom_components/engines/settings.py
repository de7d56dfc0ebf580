"""Checking the settings that a run was given. MONAI takes a misspelt override without a word."""

import difflib
import inspect
import json
import re
import sys
from pathlib import Path
from types import TracebackType
from typing import Any

from monai.bundle import DEFAULT_MLFLOW_SETTINGS, ReferenceResolver

from ..errors import InputError, first_cause

# What MONAI itself adds to a config.
_MONAI_IDS = {"_meta_", "imports", "initialize", "run", "finalize", *DEFAULT_MLFLOW_SETTINGS["configs"]}


def check_settings(bundle_root: str | Path, entry: str) -> None:
    """Refuse a setting that ``configs/entry`` does not declare, and that nothing refers to.

    Under ``python -m monai.bundle``, a fault in the user's input is from here on shown without a traceback.
    """
    if getattr(sys.modules["__main__"].__spec__, "name", "") == "monai.bundle.__main__":
        sys.excepthook = _show_error
    # MONAI gives a component no way to the config that it stands in, but its resolver is among the callers.
    callers = (frame.frame.f_locals.get("self") for frame in inspect.stack(context=0))
    resolver = next(caller for caller in callers if isinstance(caller, ReferenceResolver))
    config = resolver.get_item("").get_config()
    declared = json.loads((Path(bundle_root) / "configs" / entry).read_text())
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
