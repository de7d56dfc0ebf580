"""The lungs, their sides and their lobes."""

from .finder import FindLungs
from .lobes import LOBES, LobeModel
from .lungs import Lungs
from .sides import Locations

__all__ = ["LOBES", "FindLungs", "LobeModel", "Locations", "Lungs"]
