"""A finding's three planes, in a lung window."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from ..geometry import Array, indices_from_lps
from ..io import Scan

LUNG_WINDOW_HU = (-1350, 150)
OUTLINE = (255, 176, 0)
SIDE = 128  # pixels
# Rightwards and downwards on the page, in LPS, as radiologists view them: axial, coronal, sagittal.
_VIEWS = np.array([[(1, 0, 0), (0, 1, 0)], [(1, 0, 0), (0, 0, -1)], [(0, 1, 0), (0, 0, -1)]])


def three_planes(scan: Scan, center_lps_mm: Array | list[float], diameter_mm: float) -> Image.Image:
    """Axial, coronal and sagittal side by side, with an outline just clear of the finding."""
    pixel_mm = max(56.0, 2.2 * diameter_mm) / SIDE
    down, across = (np.indices((SIDE, SIDE))[..., None] - (SIDE - 1) / 2) * pixel_mm
    points = np.hstack([center_lps_mm + across * right + down * below for right, below in _VIEWS])
    indices = np.moveaxis(indices_from_lps(scan.affine, points), -1, 0)
    hu = ndimage.map_coordinates(scan.hu, indices, np.float32, order=1, cval=LUNG_WINDOW_HU[0])
    grey = np.interp(hu, LUNG_WINDOW_HU, (0, 255)).astype(np.uint8)
    picture = Image.fromarray(grey).convert("RGB")
    pen = ImageDraw.Draw(picture)
    radius = (diameter_mm / 2 + 1.5) / pixel_mm
    middle = SIDE / 2 - 0.5
    for view in range(3):
        left = view * SIDE
        pen.circle((left + middle, middle), radius, outline=OUTLINE)
        pen.line([(left, 0), (left, SIDE)], "black", width=2 if view else 0)
    return picture
