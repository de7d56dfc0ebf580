import numpy as np
import pytest
import torch

from custom_components.geometry import Nodules
from custom_components.transforms import RandDiffuseDiseased, RandMassd
from custom_components.transforms.images import affine_of, as_image
from custom_components.transforms.resampling import cut_grid
from helpers import points_of


@pytest.fixture
def patch(phantom, lungs):
    image = as_image(*cut_grid(phantom.scan.hu, phantom.scan.affine, (-50, 0, 0), (48,) * 3, 4.0))
    return {"image": image, "lungs": lungs, "nodules": Nodules.of(), "ignore": Nodules.of()}


def test_a_mass_is_labelled_by_the_lung_that_it_fills(patch):
    before = patch["image"].clone()
    draw = RandMassd(count=1, diameter_mm=(40, 90), invading_fraction=0)
    sizes = []
    for seed in range(30):
        drawn = draw.set_random_state(seed)(patch)
        filled = ((drawn["image"] - before)[0] > 430).numpy()
        for center, diameter, _ in drawn["nodules"].rows():
            places = points_of(filled.shape, affine_of(before))[filled]
            assert np.linalg.norm(places.mean(axis=0) - center) < 0.15 * diameter
            sizes.append(np.cbrt(6 * len(places) * 4**3 / np.pi) / diameter)
    assert len(sizes) >= 10
    assert sizes == pytest.approx([1] * len(sizes), abs=0.2)
    assert torch.equal(patch["image"], before)


def test_diffuse_disease_thickens_lung_alone_and_gets_no_label(patch):
    before = patch["image"][0].numpy()
    points = points_of(before.shape, affine_of(patch["image"]))
    for seed in range(4):
        drawn = RandDiffuseDiseased(probability=1).set_random_state(seed)(patch)
        denser = drawn["image"][0].numpy() - before > 50
        assert denser.sum() > 100
        assert patch["lungs"].is_searched(points[denser]).all()
        assert not len(drawn["nodules"])
