"""The lungs, their sides and their lobes."""

from .lobes import LOBES, LobeModel
from .lungs import FindLungs, Lungs

__all__ = ["LOBES", "FindLungs", "LobeModel", "Lungs"]
