"""The shipped bundles on a real scan with one lung made dense."""

import numpy as np
import pytest
from scipy import ndimage

from custom_components.anatomy import FindLungs
from custom_components.io import Scan, read_scan
from helpers import BUNDLES, labelled_nodules, parsed

DENSE_HU = -350


def hazy(hu):
    """As in oedema, which leaves the lung's markings with less contrast."""
    return np.where(hu < 0, hu * (DENSE_HU / -850), hu)


def flooded(hu):
    """All that is darker drowns, and of the 6 mm nodule only a core of 34 voxels is left."""
    return hu.clip(min=DENSE_HU)


@pytest.mark.parametrize("bundle", BUNDLES)
@pytest.mark.parametrize(
    ("disease", "side"), [(hazy, 0), (flooded, 1)], ids=["a hazy right lung", "a flooded left lung"]
)
def test_a_nodule_in_a_dense_lung_is_found(bundle, disease, side, real_data):
    series = real_data / "scans/validation/LIDC-IDRI-0005"
    scan = read_scan(series)
    sides = FindLungs()(scan).sides
    mask = ndimage.binary_dilation(ndimage.binary_closing(sides.masks[side], iterations=2), iterations=2)
    lung = ndimage.affine_transform(
        mask, np.linalg.inv(sides.affine) @ scan.affine, output_shape=scan.hu.shape, order=0
    )
    dense = Scan(np.where(lung, disease(scan.hu), scan.hu).astype(np.int16), scan.affine)
    assert np.median(dense.hu[lung & (scan.hu < -700)]) > -400

    detector = parsed(bundle, "detector")
    found = detector.detect(dense, detector.find_lungs(dense))
    nodules = labelled_nodules(real_data, series)
    assert nodules.contain(found[:10].center_lps_mm).any(axis=1).all()
    if disease is hazy:
        shown = found[found.score >= parsed(bundle, "display_threshold")]
        assert nodules.contain(shown.center_lps_mm).any(axis=1).all()
