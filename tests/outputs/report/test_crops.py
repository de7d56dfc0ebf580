import base64
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from report_helpers import PLACES, SCAN

from custom_components.geometry import grid_affine, lps_from_indices
from custom_components.io import Scan, read_scan
from custom_components.outputs.report import crop_round, voxels_digest
from custom_components.outputs.report.crops import KNOTS_HU, KNOTS_LEVEL
from custom_components.phantoms import write_dicom_series


def decoded(crop):
    """Each voxel's Hounsfield units and place."""
    width, height, depth = crop["shape"]
    levels = np.array(Image.open(BytesIO(base64.b64decode(crop["slices"])))).reshape(depth, -1, width)[:, :height].T
    affine = np.linalg.inv([*crop["index_from_lps"], [0, 0, 0, 1]])
    points = lps_from_indices(affine, np.moveaxis(np.indices(crop["shape"]), 0, -1))
    return np.interp(levels, KNOTS_LEVEL, KNOTS_HU), points


@pytest.mark.parametrize(("diameter_mm", "shape"), [(8, [97, 97, 41]), (60, [65, 60, 33])])
def test_averaged_voxels_keep_their_places(diameter_mm, shape):
    affine = grid_affine((-32, -30, -30), (0.5, 0.5, 0.6))
    slope = np.array([4, -6, 8])
    ramp = lps_from_indices(affine, np.moveaxis(np.indices((130, 120, 100)), 0, -1)) @ slope - 400
    crop = crop_round(Scan(np.rint(ramp).astype(np.int16), affine), [0.0, 0.0, 0.1], diameter_mm)
    hu, points = decoded(crop)
    errors = hu - (points @ slope - 400)
    assert crop["shape"] == shape
    assert abs(errors.mean()) < 1
    assert errors.std() < 6


def test_a_crop_ends_where_the_scan_does():
    assert crop_round(SCAN, [-50.0, 60.0, -250.0], 8)["shape"] == [25, 25, 13]
    assert crop_round(SCAN, [-80.0, 60.0, -250.0], 8) is None


def test_axial_slices_bear_the_series_image_numbers():
    write_dicom_series(SCAN, Path("in"))
    scan = read_scan("in")
    assert crop_round(scan, PLACES[0], 10, scan.frames)["image_numbers"] == list(range(14, 39))


def test_the_digest_follows_voxels_and_place():
    others = [Scan(SCAN.hu + 1, SCAN.affine), Scan(SCAN.hu, SCAN.affine @ grid_affine(1, 1))]
    assert len({voxels_digest(scan) for scan in (SCAN, *others)}) == 3
    assert voxels_digest(Scan(np.asfortranarray(SCAN.hu), SCAN.affine + 1e-6)) == voxels_digest(SCAN)
