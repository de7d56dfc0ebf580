"""Resampling, the cache, patches, augmentation and grafting."""

from ..anatomy import FindLungs
from .augmentation import RandDenseLungd, RandMirrord, RandScannerd, RandThickSlicesd, RandTrimd, RandWarpd
from .cache import ScanCache
from .donors import read_donors
from .focus import PatchMix
from .grafting import RandGraftd
from .images import LoadScand, Window
from .masses import RandDiffuseDiseased, RandMassd
from .patches import PatchDataset, PatchSampler, RandomView, RandPatchd

__all__ = [
    "FindLungs",
    "LoadScand",
    "PatchDataset",
    "PatchMix",
    "PatchSampler",
    "RandDenseLungd",
    "RandDiffuseDiseased",
    "RandGraftd",
    "RandMassd",
    "RandMirrord",
    "RandPatchd",
    "RandScannerd",
    "RandThickSlicesd",
    "RandTrimd",
    "RandWarpd",
    "RandomView",
    "ScanCache",
    "Window",
    "read_donors",
]
