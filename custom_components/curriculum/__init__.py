"""The FPN paper's curriculum. Its parts work with either bundle."""

from .negative_window import NegativeWindow
from .regions import RegionDataset
from .ucb import UCBSampler

__all__ = ["NegativeWindow", "RegionDataset", "UCBSampler"]
