"""Resampling, the cache, patches, augmentation and grafting."""

from ..anatomy import FindLungs
from .augmentation import RandMirrord, RandScannerd, RandWarpd
from .cache import ScanCache
from .donors import read_donors
from .grafting import RandGraftd
from .images import LoadScand, Window
from .patches import PatchDataset, PatchSampler, RandomView, RandPatchd

__all__ = [
    "FindLungs",
    "LoadScand",
    "PatchDataset",
    "PatchSampler",
    "RandGraftd",
    "RandMirrord",
    "RandPatchd",
    "RandScannerd",
    "RandWarpd",
    "RandomView",
    "ScanCache",
    "Window",
    "read_donors",
]
