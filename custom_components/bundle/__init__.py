"""The edge between the configs and the code: a bundle's folder, its settings, MONAI Label, and exports."""

from .callers import bundle_root
from .configuring import configure_inference, configure_training
from .models import declared_model, load_detector, read_model
from .monai_label import KeepFindingsd, follow_loaded_weights, serve_weights
from .run_settings import run_settings

__all__ = [
    "KeepFindingsd",
    "bundle_root",
    "configure_inference",
    "configure_training",
    "declared_model",
    "follow_loaded_weights",
    "load_detector",
    "read_model",
    "run_settings",
    "serve_weights",
]
