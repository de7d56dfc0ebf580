"""The FPN paper's curriculum. Its parts work with either bundle."""

from .negative_window import NegativeWindow
from .ucb import UCBSampler

__all__ = ["NegativeWindow", "UCBSampler"]
