"""What every training shares: the cache, patches and batches, mining, runs, and the choice of weights."""

from .batches import PreparePatches, collate_patches
from .cache import ScanCache
from .checkpoints import Checkpoints
from .distributed import Shard, ShareStatistics, default_workers, in_parallel, worker_start_method
from .event_files import EventFile, LogParts
from .fine_tuning import StayNear
from .handlers import Attach, Progress, SeedEachEpoch, StopOnNonFiniteLoss
from .mining import MineFalsePositives
from .operating_points import Calibrate
from .optimizers import Muon
from .patch_dataset import Draw, PatchDataset
from .patch_inferer import PatchInferer
from .patch_loader import PatchLoader
from .patch_mix import PatchMix
from .patch_sampler import PatchSampler
from .runs import Run, starting_network
from .score_probe import ScoreProbe
from .selection import KeepBestWeights
from .training_data import held_out_items, phantom_data, read_training_data

__all__ = [
    "Attach",
    "Calibrate",
    "Checkpoints",
    "Draw",
    "EventFile",
    "KeepBestWeights",
    "LogParts",
    "MineFalsePositives",
    "Muon",
    "PatchDataset",
    "PatchInferer",
    "PatchLoader",
    "PatchMix",
    "PatchSampler",
    "PreparePatches",
    "Progress",
    "Run",
    "ScanCache",
    "ScoreProbe",
    "SeedEachEpoch",
    "Shard",
    "ShareStatistics",
    "StayNear",
    "StopOnNonFiniteLoss",
    "collate_patches",
    "default_workers",
    "held_out_items",
    "in_parallel",
    "phantom_data",
    "read_training_data",
    "starting_network",
    "worker_start_method",
]
