"""Ignite's side: batches, the evaluator, the metric and the handlers."""

from .batches import PatchInferer, PreparePatches, collate_patches
from .data import evaluation_items, inference_items, training_data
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
from .writers import WriteDetections, WriteScore

__all__ = [
    "CPM",
    "Checkpoints",
    "CosineDecay",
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
    "WriteDetections",
    "WriteScore",
    "collate_patches",
    "default_device",
    "evaluation_items",
    "inference_items",
    "starting_network",
    "training_data",
]
