import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import Delaunay

from custom_components.anatomy.morphology import IN_PLANE, axial_hulls, dilated, eroded, within_mm

BLOBS = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(30, 24, 12)), 2) > 0


@pytest.mark.parametrize("steps", [1, 2, 7])
def test_growing_and_shrinking_agree_with_scipy(steps):
    np.testing.assert_array_equal(dilated(BLOBS, steps), ndimage.binary_dilation(BLOBS, iterations=steps))
    np.testing.assert_array_equal(eroded(BLOBS, steps), ndimage.binary_erosion(BLOBS, iterations=steps))
    cross = ndimage.generate_binary_structure(2, 1)[..., None]
    np.testing.assert_array_equal(eroded(BLOBS, steps, IN_PLANE), ndimage.binary_erosion(BLOBS, cross, steps))


def test_a_reach_agrees_with_the_distance_transform():
    specks = np.random.default_rng(0).random((30, 24, 5)) < 0.002
    spacing = np.array([2.8, 3.1, 2.5])
    expected = ndimage.distance_transform_edt(~specks, spacing) <= 18
    np.testing.assert_array_equal(within_mm(specks, spacing, 18), expected)


def test_a_slices_hull_holds_the_exact_one_and_little_more():
    specks = np.random.default_rng(0).random((40, 30, 3)) < 0.01
    specks[..., 2] = False
    hulls = axial_hulls(specks)
    assert not hulls[..., 2].any()
    for z in range(2):
        exact = Delaunay(np.argwhere(specks[..., z])).find_simplex(np.moveaxis(np.indices((40, 30)), 0, -1)) >= 0
        assert hulls[..., z][exact].all()
        assert hulls[..., z].sum() < 1.15 * exact.sum()
