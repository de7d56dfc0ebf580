"""Bundles that need nothing of this package, for the Model Zoo, MONAI Label and other runtimes."""

from .bundle import export_bundle

__all__ = ["export_bundle"]
