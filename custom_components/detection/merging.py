"""One finding for each mass. A nodule detector sees only pieces of a mass's edge, and takes them for nodules."""

from dataclasses import replace

import numpy as np

from ..geometry import Nodules, spacing_mm
from ..io import Scan

MASS_FROM_MM = 30.0  # the Fleischner Society's: a smaller lesion is a nodule
# All ours.
MIN_EXTENT_MM = 64.0  # a smaller crop cannot show a mass with lung round it
LIKELY = 0.5
REACH = 1.3  # of a mass's radius: it is no sphere, and its lobules stand out
SAME_SIZE = 0.6  # a nodule with this fraction of a small mass's diameter is the whole of it, and not a piece


def can_show_a_mass(scan: Scan) -> bool:
    return bool((spacing_mm(scan.affine) * scan.hu.shape).max() >= MIN_EXTENT_MM)


def merge_masses(nodules: Nodules, masses: Nodules) -> Nodules:
    """Both sets as one. Each comes best first.

    A likely mass takes the place of the nodules within it, and keeps the best score among them and itself. If it is
    small enough for the nodule detector to have seen it whole, that detector's finer centre and size stand. An
    unlikely mass displaces nothing, and is left out where a better nodule lies within it.
    """
    kept = []
    for number in range(len(masses)):
        mass = masses[[number]]
        within = replace(mass, diameter_mm=mass.diameter_mm * REACH).cover(nodules.center_lps_mm)
        pieces = nodules[within]
        best = pieces.score.max(initial=0.0)
        if mass.score[0] < LIKELY:
            kept.append(mass[best < mass.score])
            continue
        whole = pieces[(pieces.diameter_mm >= SAME_SIZE * mass.diameter_mm) & (pieces.score >= LIKELY)]
        finding = whole[:1] if len(whole) and mass.diameter_mm[0] < MASS_FROM_MM else mass
        kept.append(replace(finding, score=np.maximum(mass.score, best)))
        nodules = nodules[~within]
    return Nodules.join([*kept, nodules])
