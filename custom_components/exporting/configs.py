"""A bundle's configs, changed to stand alone."""

import json
import re
from pathlib import Path
from typing import Any

from ..errors import InputError

# MONAI takes "." for the current folder, and puts the bundle's own on the path too late for `monai.bundle.load`.
FINDS_ITSELF = (
    "$next((str(caller.config_root_path.resolve().parent) "
    "for caller in [call.frame.f_locals.get('self') for call in inspect.stack(0)] "
    "if isinstance(caller, monai.bundle.ConfigWorkflow)), '.')"
)


def split_overlay(configs: Path, overlay: Path, folder: Path) -> dict[str, Path]:
    """For each config, a file in ``folder`` with its part of the overlay. Names of the user's own go to both stages."""
    from monai.bundle import ConfigParser

    try:
        settings = ConfigParser.load_config_file(overlay)
    except ValueError as error:
        raise InputError(f"Cannot use the config {overlay}: {error}") from error
    if "weights" in settings:
        raise InputError(f"{overlay} names weights; pass them as --weights, so that they are copied")
    roots = {key: re.split("#|::", key.lstrip("+"))[0] for key in settings}
    train, inference, evaluate = (
        set(read_json(configs / f"{name}.json")) for name in ("train", "inference", "evaluate")
    )
    barred = {
        "train": inference - train,
        "inference": train - inference,
        "evaluate": {*roots.values()} - (evaluate - train),
    }
    for name, others in barred.items():
        write_json(folder / f"{name}.json", {key: settings[key] for key in settings if roots[key] not in others})
    return {f"{name}.json": folder / f"{name}.json" for name in barred}


def adapt_configs(configs: Path, overlays: dict[str, Path], package: str, copy: str) -> None:
    """Merge each one's overlay into it, let it find its own folder, and call the ``package`` by its ``copy``'s name."""
    from monai.bundle import ConfigParser
    from monai.bundle.utils import merge_kv

    for name, overlay in overlays.items():
        parser = ConfigParser(read_json(configs / name))
        for key, value in read_json(overlay).items():
            try:
                merge_kv(parser, key, value)
            except (KeyError, ValueError) as error:
                raise InputError(f"The overlay's {key!r} does not fit {name}") from error
        write_json(configs / name, parser.config)
    for name in ("train.json", "inference.json"):
        config = read_json(configs / name)
        config["bundle_root"] = FINDS_ITSELF
        config["imports"] = [*config.get("imports", []), "$import inspect", "$import sys"]
        config["initialize"] = ["$sys.path.insert(0, str(@bundle_root))", *config["initialize"]]
        write_json(configs / name, config)
    for path in configs.iterdir():
        path.write_text(path.read_text("utf-8").replace(package, copy), "utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text("utf-8"))


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=4) + "\n", "utf-8")
