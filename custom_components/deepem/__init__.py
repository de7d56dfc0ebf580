"""The DeepEM paper's own parts: Res18, the likelihoods and posterior, and the EM loop."""

from .e_step import EStep
from .em import EMDataset, EMSampler, ExpectationMaximisation, SaveLobeModel
from .likelihoods import SliceLikelihood, estimate_slice_likelihood
from .proposing import propose_boxes
from .res18 import Res18

__all__ = [
    "EMDataset",
    "EMSampler",
    "EStep",
    "ExpectationMaximisation",
    "Res18",
    "SaveLobeModel",
    "SliceLikelihood",
    "estimate_slice_likelihood",
    "propose_boxes",
]
