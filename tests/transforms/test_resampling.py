import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from custom_components.geometry import grid_affine
from custom_components.transforms.resampling import WIDE_BAND, cut_grid
from helpers import points_of

AFFINE = grid_affine((-300, 20, 500), (0.7, 0.9, 1.1))


@given(st.integers(0, 2), st.integers(WIDE_BAND - 1, 3 * WIDE_BAND), st.floats(0.3, 1.6))
def test_a_ramp_stays_a_ramp_across_the_bands_of_a_long_axis(axis, count, step_mm):
    source, shape = [12] * 3, [2] * 3
    source[axis], shape[axis] = 600, count
    points = points_of(source, AFFINE)
    values, affine = cut_grid(points[..., axis], AFFINE, points.mean(axis=(0, 1, 2)), shape, step_mm)
    np.testing.assert_allclose(values, points_of(shape, affine)[..., axis], atol=0.1)


@pytest.mark.parametrize("angle", [0.0, 1.0])
def test_every_step_happens_on_the_device(angle):
    values, _ = cut_grid(np.zeros((200, 9, 40), np.int16), AFFINE, (-230, 24, 520), (100, 8, 8), 1.0, angle, "meta")
    assert (values.device.type, values.shape) == ("meta", (100, 8, 8))
