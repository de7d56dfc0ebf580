"""From a config to the settings that its weights will bring, and from weights back to a model."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from monai.bundle import ConfigParser

from ..detection import Detector, TorchRuntime, load_weights
from ..detection.model_settings import ModelSettings, leaves
from ..detection.weights import read_weights, settings_text
from ..errors import InputError
from ..io.files import as_path
from ..segmentation import Segmenter
from .callers import calling_parser
from .format_1 import format_1_bundle, format_1_changes
from .layers import Config, layered, read_config

MODEL_ENTRIES = (
    "spacing_mm",
    "window",
    "find_lungs",
    "anchors",
    "image_pyramid",
    "network_def",
    "tiling",
    "search_for_masses",
    "use_reducer",
    "calibration",
    "detector",
    "display_threshold",
)
SEGMENTER_ENTRIES = ("field", "network_def", "segmenter")
MEASUREMENT = "measurement"  # stands for the bundle in the segmenter's weights, which both bundles share
# Arguments that join the entries to one another and to the machine. Each config gives its own.
WIRING = {
    "image_pyramid": {"anchors", "anchor_spacing_mm"},
    "detector": {*MODEL_ENTRIES, "network", "pyramid", "masses", "runtime"},
    "segmenter": {"field", "network"},
}
UNRECORDED = "Python object"  # stands where a config held something that JSON cannot


def bundle_name(root: str | Path) -> str:
    """A copy's folder may have any name."""
    return json.loads((Path(root) / "configs/metadata.json").read_text("utf-8"))["bundle_name"]


def declared_model(bundle_root: str | Path) -> ModelSettings:
    """The model of the training config that is being parsed, with all its overlays and overrides."""
    return model_in(calling_parser(), bundle_name(bundle_root))


def declared_segmenter() -> ModelSettings:
    """The same of ``train_measurement.json``."""
    return model_in(calling_parser(), MEASUREMENT, SEGMENTER_ENTRIES)


def model_in(parser: ConfigParser, bundle: str, names: Sequence[str] = MODEL_ENTRIES) -> ModelSettings:
    entries = {}
    for name in names:
        if name in parser:
            entries[name] = _plain(parser, name, WIRING.get(name, set()))
    return ModelSettings(bundle, entries, _classes_in(entries))


def _plain(parser: ConfigParser, name: str, without: set[str]) -> Any:
    """An entry with its references followed and its expressions worked out."""
    value = parser[name]
    if isinstance(value, dict):
        if "_disabled_" in value and str(_plain(parser, f"{name}::_disabled_", set())).lower() == "true":
            return None
        if value.get("_mode_", "default") != "default":
            return {"_target_": UNRECORDED}
        keys = [key for key in value if key not in without and (key == "_target_" or not key.startswith("_"))]
        return {key: _plain(parser, f"{name}::{key}", set()) for key in keys}
    if isinstance(value, list):
        return [_plain(parser, f"{name}::{index}", set()) for index in range(len(value))]
    if isinstance(value, str) and value.startswith("@"):
        return _plain(parser, value[1:], without)
    if isinstance(value, str) and value.startswith("$"):
        value = parser.get_parsed_content(name)
    stand_in = UNRECORDED if name.endswith("_target_") else {"_target_": UNRECORDED}
    return json.loads(json.dumps(value, default=lambda _: stand_in))


def _classes_in(config: Config) -> frozenset[str]:
    model = {key: value for key, value in config.items() if key.lstrip("+").startswith(MODEL_ENTRIES)}
    names = [value for key, value in leaves(model) if key.endswith("_target_")]
    return frozenset(name for name in names if isinstance(name, str) and name != UNRECORDED)


def bundle_of(weights: str | Path) -> str:
    tensors = read_weights(weights)
    text = settings_text(tensors)
    return format_1_bundle(tensors) if text is None else _detectors_settings(text, weights).bundle


def _detectors_settings(text: str, weights: str | Path) -> ModelSettings:
    model = ModelSettings.from_text(text, weights)
    if model.bundle == MEASUREMENT:
        raise InputError(f"{weights} measures nodules, and detects none. Give it as --measurement-weights")
    return model


def read_model(weights: str | Path, bundle_root: str | Path, overlay: Config | None = None) -> ModelSettings:
    """The settings that ``weights`` bring. A file that has none is taken for the model in the bundle's train.json.

    Beyond this package's own classes, they may name those that the model in ``train.json`` or the ``overlay`` has.
    """
    bundle = bundle_name(bundle_root)
    declared = read_config(Path(bundle_root) / "configs/train.json")
    text = settings_text(read_weights(weights))
    if text is None:
        return model_in(ConfigParser(layered(declared, format_1_changes(as_path(weights), declared))), bundle)
    model = _detectors_settings(text, weights)
    if model.bundle != bundle:
        raise InputError(f"{weights} does not fit {bundle}: it was trained in {model.bundle}")
    return replace(model, trusted_classes=_classes_in(declared) | _classes_in(overlay or {}))


def adopted_entries(model: ModelSettings, declared: Config) -> Config:
    """An overlay that turns the model of a training config into ``model``."""
    entries = {}
    for name in model.entries.keys() & {*MODEL_ENTRIES, *SEGMENTER_ENTRIES}:
        entries[name] = model.entry(name)
        if name in WIRING:
            wiring = {key: value for key, value in declared[name].items() if key in WIRING[name]}
            entries[name] = {**entries[name], **wiring}
    return entries


def load_detector(weights: str | Path, device: str | torch.device = "cpu", precision: str = "auto") -> Detector:
    """A one-stage detector from its weights file alone, running in torch."""
    model = _own_settings(weights)
    network = _trained_network(model, weights, device)
    parts = {name: model.build(name) for name in ("anchors", "window", "find_lungs", "tiling", "calibration")}
    runtime = TorchRuntime(precision=precision)
    return model.build("detector", network=network, spacing_mm=model.entry("spacing_mm"), runtime=runtime, **parts)


def read_segmenter_settings(weights: str | Path) -> ModelSettings:
    if not as_path(weights).exists():
        raise InputError(f"Cannot measure: there is no file {weights}. Name another with --measurement-weights")
    text = settings_text(read_weights(weights))
    model = None if text is None else ModelSettings.from_text(text, weights)
    if model is None or model.bundle != MEASUREMENT:
        raise InputError(f"{weights} holds no segmenter. Weights that measure come from `nodules train --measurement`")
    return model


def load_segmenter(weights: str | Path, device: str | torch.device = "cpu", **changes: Any) -> Segmenter:
    """The network that outlines nodules, from its weights file alone. ``changes`` are arguments of ``Segmenter``."""
    model = read_segmenter_settings(weights)
    network = _trained_network(model, weights, device).to(memory_format=torch.channels_last_3d)
    return model.build("segmenter", network=network, field=model.build("field"), **changes)


def _own_settings(weights: str | Path) -> ModelSettings:
    text = settings_text(read_weights(weights))
    if text is None:
        raise InputError(f"{weights} holds no settings")
    return ModelSettings.from_text(text, weights)


def _trained_network(model: ModelSettings, weights: str | Path, device: str | torch.device) -> torch.nn.Module:
    with torch.random.fork_rng(devices=[]):  # A training's random start must not depend on when this is built.
        return load_weights(model.build("network_def"), weights, device)
