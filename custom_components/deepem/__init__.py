"""The DeepEM paper's own parts: Res18, the likelihoods and posterior, and the EM loop."""

from .appearance import SizeLikelihood, TypeLikelihood
from .e_step import EStep
from .em import ExpectationMaximisation, SaveLobeModel
from .likelihoods import SliceLikelihood, estimate_slice_likelihood
from .proposing import propose_boxes
from .pseudo_labels import PseudoLabeller
from .res18 import Res18
from .weak_patches import EMDataset, EMSampler

__all__ = [
    "EMDataset",
    "EMSampler",
    "EStep",
    "ExpectationMaximisation",
    "PseudoLabeller",
    "Res18",
    "SaveLobeModel",
    "SizeLikelihood",
    "SliceLikelihood",
    "TypeLikelihood",
    "estimate_slice_likelihood",
    "propose_boxes",
]
