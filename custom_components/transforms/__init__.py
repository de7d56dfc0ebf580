"""Resampling, patches, augmentation and grafting."""

from ..anatomy import FindLungs
from .augmentation import RandDenseLungd, RandMirrord, RandScannerd, RandThickSlicesd, RandTrimd, RandWarpd
from .grafting import RandGraftd, read_donors
from .images import LoadScand, Window
from .masses import RandDiffuseDiseased, RandMassd
from .patches import RandomView, RandPatchd

__all__ = [
    "FindLungs",
    "LoadScand",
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
    "Window",
    "read_donors",
]
