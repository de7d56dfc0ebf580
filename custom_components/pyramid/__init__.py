"""The FPN paper's two stages: feature pyramid proposals, and image pyramid false-positive reduction."""

from .cubes import ImagePyramid, RandCubed, collate_cubes
from .networks import FeaturePyramid, ProposalNetwork, Reducer, TwoStageNetwork
from .stages import PrepareCubes, StartReducer, TrainStages, proposer_of, reducer_of
from .two_stage_detector import TwoStageDetector

__all__ = [
    "FeaturePyramid",
    "ImagePyramid",
    "PrepareCubes",
    "ProposalNetwork",
    "RandCubed",
    "Reducer",
    "StartReducer",
    "TrainStages",
    "TwoStageDetector",
    "TwoStageNetwork",
    "collate_cubes",
    "proposer_of",
    "reducer_of",
]
