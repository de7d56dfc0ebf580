"""Ignite's side: batches, the evaluator, the metric and the handlers."""

from .batches import PatchInferer, PreparePatches, collate_patches
from .data import evaluation_items, held_out_items, inference_items, training_data
from .describing import Describe, lobe_model_beside
from .distributed import Shard, ShareStatistics, default_device, default_workers, in_parallel
from .evaluation import CPM, ScanEvaluator, ScanInferer, ScanLoader
from .fine_tuning import StayNear
from .handlers import (
    Attach,
    Checkpoints,
    KeepBestWeights,
    Progress,
    SeedEachEpoch,
    StopOnNonFiniteLoss,
    TensorBoard,
    Validate,
)
from .hosts import Host, KeepFindingsd
from .mining import MineFalsePositives
from .optimizers import Muon
from .runs import Run, starting_network
from .schedules import CosineDecay, LearningRate, StepDecay
from .settings import as_flag, check_settings
from .writers import WriteResults

__all__ = [
    "CPM",
    "Attach",
    "Checkpoints",
    "CosineDecay",
    "Describe",
    "Host",
    "KeepBestWeights",
    "KeepFindingsd",
    "LearningRate",
    "MineFalsePositives",
    "Muon",
    "PatchInferer",
    "PreparePatches",
    "Progress",
    "Run",
    "ScanEvaluator",
    "ScanInferer",
    "ScanLoader",
    "SeedEachEpoch",
    "Shard",
    "ShareStatistics",
    "StayNear",
    "StepDecay",
    "StopOnNonFiniteLoss",
    "TensorBoard",
    "Validate",
    "WriteResults",
    "as_flag",
    "check_settings",
    "collate_patches",
    "default_device",
    "default_workers",
    "evaluation_items",
    "held_out_items",
    "in_parallel",
    "inference_items",
    "lobe_model_beside",
    "starting_network",
    "training_data",
]
