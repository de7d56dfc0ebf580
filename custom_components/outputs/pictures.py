"""Findings drawn on the slices that they lie in."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from ..geometry import Nodules, indices_from_lps, spacing_mm
from ..io import Scan
from ..io.files import atomic_write
from .planes import LUNG_WINDOW_HU


def save_findings_picture(scan: Scan, findings: Nodules, title: str, path: Path) -> None:
    """One axial slice for each finding, as radiologists view it: the patient's right is on the left."""
    columns = max(len(findings), 1)
    spacing = spacing_mm(scan.affine)
    width, height = np.array(scan.hu.shape[:2]) * spacing[:2]
    figure = Figure(figsize=(4 * columns, 4 * height / width + 0.7), facecolor="black", layout="constrained")
    figure.suptitle(title, color="white", parse_math=False)
    for column, (center, diameter, score) in enumerate(findings.rows(), start=1):
        index = indices_from_lps(scan.affine, center)
        nearest_slice = int(np.clip(round(index[2]), 0, scan.hu.shape[2] - 1))
        plane = scan.hu[:, :, nearest_slice].T
        axes = figure.add_subplot(1, columns, column)
        axes.imshow(plane, "gray", vmin=LUNG_WINDOW_HU[0], vmax=LUNG_WINDOW_HU[1], extent=(0, width, height, 0))
        x_mm, y_mm = (index[:2] + 0.5) * spacing[:2]
        axes.add_patch(Circle((x_mm, y_mm), diameter / 2 + 5, fill=False, color="#ffb000", lw=1.5))
        axes.set_title(f"{diameter:.1f} mm, score {score:.2f}, z = {center[2]:.0f} mm", color="#ffb000", fontsize=11)
        axes.set_axis_off()
    with atomic_write(path) as draft:
        figure.savefig(draft, dpi=90)
