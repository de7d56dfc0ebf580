import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from custom_components.geometry import Nodules, cube_iou, suppress_overlaps

seeds = st.integers(0, 2**31)


def random_nodules(rng, count):
    return Nodules.of(rng.uniform(-30, 30, (count, 3)), rng.uniform(3, 30, count), rng.random(count))


@given(seeds)
def test_nodules_survive_an_oblique_grid(seed):
    rng = np.random.default_rng(seed)
    affine = np.eye(4)
    affine[:3] = np.column_stack([Rotation.random(rng=rng).as_matrix() * rng.uniform(0.5, 3, 3), rng.normal(size=3)])
    nodules = random_nodules(rng, 4)
    np.testing.assert_allclose(Nodules.from_cubes(nodules.cubes(affine), affine).boxes(), nodules.boxes(), atol=1e-9)


def test_indexing_keeps_the_fields_together():
    nodules = Nodules.of([(1, 1, 1), (2, 2, 2), (3, 3, 3)], [10, 20, 30], [0.1, 0.2, 0.3])
    assert list(nodules[[2, 0]].rows()) == [([3, 3, 3], 30, 0.3), ([1, 1, 1], 10, 0.1)]
    assert Nodules.join([]).boxes().shape == (0, 6)


@pytest.mark.parametrize(
    ("other", "iou"), [((0, 0, 0, 4), 1), ((2, 0, 0, 4), 32 / 96), ((0, 0, 1, 2), 8 / 64), ((4, 0, 0, 4), 0)]
)
def test_iou(other, iou):
    assert cube_iou(np.array([0, 0, 0, 4.0]), np.array(other, dtype=float)) == pytest.approx(iou)


@given(seeds, st.integers(0, 1500))
def test_suppression_keeps_the_best_and_leaves_no_overlap(seed, count):
    nodules = random_nodules(np.random.default_rng(seed), count)
    kept = nodules[suppress_overlaps(nodules, 0.1, 100)]
    cubes = kept.cubes(np.eye(4))
    assert (np.triu(cube_iou(cubes[:, None], cubes[None]), 1) <= 0.1).all()
    assert (np.diff(kept.score) <= 0).all()
    assert kept.score.max(initial=0) == nodules.score.max(initial=0)


@given(seeds, st.integers(0, 700))
def test_suppression_drops_only_what_a_better_kept_nodule_overlaps(seed, count):
    nodules = random_nodules(np.random.default_rng(seed), count)
    numbers = suppress_overlaps(nodules, 0.1, count)
    kept = nodules[numbers]
    overlaps = cube_iou(kept.cubes(np.eye(4))[:, None], nodules.cubes(np.eye(4))) > 0.1
    suppressed = (overlaps | kept.contain(nodules.center_lps_mm)) & (kept.score[:, None] > nodules.score)
    assert sorted(numbers) == np.flatnonzero(~suppressed.any(axis=0)).tolist()


def test_suppression_drops_a_speck_inside_a_better_nodule_but_not_beside_it():
    nodules = Nodules.of([(0, 0, 0), (5, 0, 0), (16, 0, 0)], [25, 4, 4], [0.9, 0.8, 0.7])
    assert suppress_overlaps(nodules, 0.1, 100) == [0, 2]
