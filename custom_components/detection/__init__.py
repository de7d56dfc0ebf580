"""What every detector shares: blocks, anchors, matching, heads, losses, tiling and the detector.

Shapes: B patches or tiles of X, Y, Z voxels, and N anchors in each. A network maps ``(B, 1, X, Y, Z)``
to ``(B, 5, N)``: a logit and four offsets for each anchor. A cube is ``x, y, z, side`` in voxels.
"""

from .anchors import Anchors
from .calibration import Calibration
from .detector import Detector
from .losses import BalancedCrossEntropy, DetectionLoss, Focal, HardestNegatives
from .matching import Matcher
from .runtimes import FusedRuntime, TorchRuntime
from .second_look import SecondLook
from .tiling import Tiling
from .weights import load_weights

__all__ = [
    "Anchors",
    "BalancedCrossEntropy",
    "Calibration",
    "DetectionLoss",
    "Detector",
    "Focal",
    "FusedRuntime",
    "HardestNegatives",
    "Matcher",
    "SecondLook",
    "Tiling",
    "TorchRuntime",
    "load_weights",
]
