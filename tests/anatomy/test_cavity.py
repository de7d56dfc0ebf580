import numpy as np
import pytest
from chest_edits import BOTH, LEFT, RIGHT
from scipy import ndimage

from custom_components.anatomy import FindLungs
from custom_components.anatomy.finder import NO_LUNG
from custom_components.geometry import indices_from_lps
from custom_components.geometry.frames import values_at


def below_the_fissure(chest):
    return chest.fraction(2) < 0.9 * chest.fraction(1) - 0.1


DISEASES = {
    "one hazy lung": lambda chest: chest.filled(RIGHT, -350),
    "two hazy lungs": lambda chest: chest.filled(BOTH, -350),
    "one airless lung": lambda chest: chest.filled(LEFT),
    "two airless lungs": lambda chest: chest.filled(BOTH),
    "an airless lower lobe": lambda chest: chest.filled(RIGHT, where=below_the_fissure(chest)),
    "an airless upper lobe": lambda chest: chest.filled(LEFT, where=~below_the_fissure(chest)),
    "two airless lower lobes": lambda chest: chest.filled(BOTH, where=below_the_fissure(chest)),
    "two airless apices": lambda chest: chest.filled(BOTH, where=chest.fraction(2) > 0.75),
    "two small effusions": lambda chest: chest.filled(BOTH, 10, where=chest.fraction(1) > 0.85),
    "two large effusions": lambda chest: chest.filled(BOTH, 10, where=chest.fraction(1) > 0.6),
}


@pytest.mark.parametrize("disease", DISEASES)
def test_lung_is_searched_however_dense_and_keeps_its_side(chest, disease):
    lungs = FindLungs()(DISEASES[disease](chest).scan)
    points, sides = chest.samples()
    assert lungs.is_searched(points).mean() >= 0.99
    assert lungs.for_nodules().is_searched(points).mean() >= 0.98
    found = lungs.locate(points).side
    assert not (found == -sides).any()
    assert (found == sides).mean() > 0.85


@pytest.mark.parametrize(
    ("towards", "diameter_mm"),
    [((-1, 0, 0), 30), ((-1, 0, 0), 100), ((1, 0, 0), 100), ((0, 0, 1), 60), ((0, 0, 1), 100), ((0, 0, -1), 100)],
    ids=["small on the wall", "on the wall", "at the hilum", "in the apex", "for an apex", "on the diaphragm"],
)
def test_the_centre_of_a_mass_is_searched_even_where_it_lies_on_the_pleura(chest, towards, diameter_mm):
    right = ndimage.binary_fill_holes(chest.side == -1)
    ray = chest.points[right].mean(axis=0) + np.outer(np.arange(200), towards)
    center = ray[values_at(right, indices_from_lps(chest.affine, ray)).argmin()]
    in_the_mass = np.linalg.norm(chest.points - center, axis=-1) < diameter_mm / 2
    lungs = FindLungs()(chest.filled(RIGHT, where=in_the_mass).scan)
    visible_center = chest.points[in_the_mass & right].mean(axis=0)
    assert lungs.is_searched(np.array([center, visible_center])).all()
    assert lungs.locate(visible_center[None]).side != 1


def test_a_sound_chest_is_not_searched_far_beyond_its_lungs(chest):
    lungs = FindLungs()(chest.scan)
    distances = ndimage.distance_transform_edt(chest.side == 0, np.linalg.norm(chest.affine[:3, :3], axis=0))
    assert lungs.searched.sum() < 1.35 * (distances <= 18).sum()
    assert not lungs.searched[distances > 90].any()
    assert lungs.for_nodules().searched.sum() < 1.1 * (distances <= 18).sum()


def bowel_gas(chest):
    """The points of thick pockets of gas in the abdomen."""
    in_the_body = ndimage.binary_fill_holes(chest.hu > -500, np.ones((3, 3, 1)))
    gas = (chest.hu < -930) & in_the_body & ~ndimage.binary_dilation(chest.side, iterations=3)
    return chest.points[ndimage.binary_erosion(gas) & (chest.fraction(2) < 0.3)]


def test_a_lump_in_the_bowel_is_not_searched_but_the_bases_above_it_are(real_chest):
    gas = bowel_gas(real_chest)
    assert len(gas) > 500
    lumpy = real_chest.with_ball(gas[np.linalg.norm(gas - np.median(gas, axis=0), axis=1).argmin()], 10)
    for part in (lumpy, lumpy.cropped(z=(-9, 0.3))):
        lungs = FindLungs()(part.scan)
        assert not lungs.is_searched(gas).any()
        assert lungs.is_searched(part.samples()[0]).all()


def test_a_real_abdomen_has_nothing_to_search(real_chest):
    lungs = FindLungs()(real_chest.cropped(z=(-9, -0.05)).scan)
    assert not lungs.searched.any()
    assert lungs.notes == (NO_LUNG,)


@pytest.mark.parametrize("with_bones", [True, False])
def test_a_body_with_a_litre_of_gas_and_no_lung_has_nothing_to_search(phantom_chest, with_bones):
    body = phantom_chest.filled(BOTH).cropped(z=(-9, 0.2))
    body = body.painted(body.hu > (9999 if with_bones else 60), 40)
    pocket = np.linalg.norm((body.points - (0, -30, -100)) / (100, 45, 60), axis=-1) < 1
    scan = body.painted(pocket, -1000).with_ball((0, -30, -100), 10).scan
    lungs = FindLungs()(scan)
    assert not lungs.searched.any()
    assert not lungs.found
    assert lungs.searched_bounds(scan).tolist() == [[0, 0, 0], [side - 1 for side in scan.hu.shape]]
    assert np.isfinite(lungs.random_point(np.random.RandomState(0), in_lung=True)).all()
