"""Configs as plain data: reading one, finding what a user changed in it, and laying changes over it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser, ReferenceResolver

Config = dict[str, Any]
Changes = dict[str, Any]  # by MONAI's ids, such as "loss::negatives::per_patch"


def read_config(path: Path) -> Config:
    """With its references spelt as MONAI's parser leaves them."""
    parser = ConfigParser(ConfigParser.load_config_file(path))
    parser.resolve_macro_and_relative_ids()
    return parser.config


def copied(config: Any) -> Any:
    """New dicts and lists round the same values, which may be any objects."""
    if isinstance(config, dict):
        return {key: copied(value) for key, value in config.items()}
    return [copied(value) for value in config] if isinstance(config, list) else config


def differences(before: Config, after: Config) -> Changes:
    return copied(dict(_differences(before, after, "")))


def _differences(before: Config, after: Config, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in after.items():
        earlier = before.get(key)
        if _is_same_entry(earlier, value):
            yield from _differences(earlier, value, f"{prefix}{key}::")  # type: ignore[arg-type]
        elif key not in before or type(earlier) is not type(value) or earlier != value:
            yield f"{prefix}{key}", value


def _is_same_entry(before: Any, after: Any) -> bool:
    """Whether ``after`` is ``before`` with arguments changed or added, and not another component."""
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return False
    return before.keys() <= after.keys() and before.get("_target_") == after.get("_target_")


def layered(config: Config, *layers: Mapping[str, Any]) -> Config:
    """Later layers win. A key that begins with ``+`` extends a list, after everything else is in place."""
    parser = ConfigParser(copied(config))
    pairs = [(ReferenceResolver.normalize_id(key), copied(value)) for layer in layers for key, value in layer.items()]
    for key, value in pairs:
        if not key.startswith("+"):
            parser.set(value, key)
    for key, values in pairs:
        if key.startswith("+"):
            listed = parser[key[1:]]
            listed.extend([value for value in values if value not in listed])
    return parser.config
