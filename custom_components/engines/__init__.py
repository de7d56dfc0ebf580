"""Ignite's side: batches, the evaluator, the metric and the handlers."""

from .batches import PatchInferer, PreparePatches, collate_patches
from .data import evaluation_items, held_out_items, inference_items, training_data
from .describing import Describe, lobe_model_beside
from .evaluation import CPM, ScanEvaluator, ScanInferer, ScanLoader
from .handlers import (
    Checkpoints,
    KeepBestWeights,
    Progress,
    SeedEachEpoch,
    StopOnNonFiniteLoss,
    TensorBoard,
    Validate,
)
from .runs import Run, default_device, starting_network
from .schedules import CosineDecay, LearningRate, StepDecay
from .settings import as_flag, check_settings
from .writers import WriteResults

__all__ = [
    "CPM",
    "Checkpoints",
    "CosineDecay",
    "Describe",
    "KeepBestWeights",
    "LearningRate",
    "PatchInferer",
    "PreparePatches",
    "Progress",
    "Run",
    "ScanEvaluator",
    "ScanInferer",
    "ScanLoader",
    "SeedEachEpoch",
    "StepDecay",
    "StopOnNonFiniteLoss",
    "TensorBoard",
    "Validate",
    "WriteResults",
    "as_flag",
    "check_settings",
    "collate_patches",
    "default_device",
    "evaluation_items",
    "held_out_items",
    "inference_items",
    "lobe_model_beside",
    "starting_network",
    "training_data",
]
