"""Measuring how far training has moved a detector's scores, with no labelled scan.

Fine-tuning on a few nodules lowers the logits of all others by about the same amount. Painted nodules that no
training has seen fall by as much.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from ..detection import Detector
from ..detection.calibration import finite_logit
from ..geometry import Nodules
from ..io import Scan
from ..metrics import match_marks

# All ours. The voxels are 1 mm, and the volume is too small to be searched for masses.
SHAPE = (63, 63, 48)
CENTERS_MM = list(product((12, 32, 52), (12, 32, 52), (14, 34)))
DIAMETERS_MM = (4, 5, 6, 8)
DENSITIES_HU = (0, 0, -400)
LUNG_HU = -850
NOISE_HU = 30
EDGE_MM = 1.5


@dataclass(frozen=True)
class ScoreProbe:
    detector: Detector

    def __call__(self) -> float:
        """The median logit of the painted nodules; NaN if half of them are missed."""
        scan, nodules = _painted_lung()
        found = self.detector.detect(scan, self.detector.find_lungs(scan))
        median = np.median(match_marks(found, nodules, Nodules.of()).nodule_score)
        return float(finite_logit(median)) if np.isfinite(median) else np.nan


@cache
def _painted_lung() -> tuple[Scan, Nodules]:
    nodules = Nodules.of(CENTERS_MM, np.resize(DIAMETERS_MM, len(CENTERS_MM)))
    points = np.moveaxis(np.indices(SHAPE), 0, -1)
    hu = np.random.default_rng(0).normal(LUNG_HU, NOISE_HU, SHAPE)
    for (center, diameter, _), density in zip(nodules.rows(), np.resize(DENSITIES_HU, len(nodules)), strict=True):
        depth_mm = diameter / 2 - np.linalg.norm(points - center, axis=-1)
        hu += np.clip(0.5 + depth_mm / EDGE_MM, 0, 1) * (density - LUNG_HU)
    return Scan(np.rint(hu).astype(np.int16), np.eye(4)), nodules
