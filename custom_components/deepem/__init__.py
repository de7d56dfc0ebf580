"""The DeepEM paper's own parts."""

from .res18 import Res18

__all__ = ["Res18"]
