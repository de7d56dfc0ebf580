import numpy as np
import pytest
from chest_edits import LEFT, RIGHT

from custom_components.anatomy import FindLungs, LobeModel
from custom_components.anatomy.finder import NO_SIDES, TURNED
from custom_components.geometry import grid_affine
from custom_components.io import Scan, read_scan
from helpers import points_of

TILTED = "1.3.6.1.4.1.14519.5.2.1.6279.6001.179049373636438705059720603192"
CUT = "the scan shows only part of the lungs: they are cut off "

WHOLE_LUNGS = {
    "rolled": lambda chest: chest.turned(roll=35),
    "on one side": lambda chest: chest.turned(roll=-90),
    "tilted": lambda chest: chest.turned(roll=-15, tilt=20),
    "no right lung": lambda chest: chest.after_pneumonectomy(RIGHT),
    "no left lung, rolled": lambda chest: chest.after_pneumonectomy(LEFT).turned(roll=20, tilt=-10),
}
PARTS = {
    "no top": (lambda chest: chest.cropped(z=(-9, 0.6)), "at the top"),
    "no base": (lambda chest: chest.cropped(z=(0.35, 9)), "at the base"),
    "a slab": (lambda chest: chest.cropped(z=(0.5, 0.6)), "at the top and at the base"),
    "a round field": (lambda chest: chest.in_a_round_field(220), "by the field of view"),
    "off centre": (lambda chest: chest.cropped(x=(0.2, 9)), None),
    "no spine": (
        lambda chest: chest.cropped(x=(0.12, 0.88), y=(-9, 0.6)),
        "by the field of view",
    ),
}


def names(scan, points):
    lungs = FindLungs()(scan)
    return np.array(LobeModel().names(lungs.locate(points))), lungs.notes


def assert_sides(found, sides):
    letters = found.astype("U1")
    assert not (letters == np.where(sides < 0, "L", "R")).any()
    assert (letters == "").mean() < 0.02


def test_the_lungs_that_the_edits_start_from_are_on_their_own_sides(chest):
    across = np.broadcast_to(chest.fraction(0), chest.side.shape)
    assert across[chest.side == -1].max() < 0.65
    assert across[chest.side == 1].min() > 0.35
    assert 0.4 < (chest.side == -1).sum() / np.count_nonzero(chest.side) < 0.6
    assert FindLungs()(chest.scan).notes == ()


@pytest.mark.parametrize("edit", WHOLE_LUNGS)
def test_the_side_is_the_bodys_and_the_lobes_lie_within_their_own_lung(chest, edit):
    edited = WHOLE_LUNGS[edit](chest)
    points, sides = edited.samples()
    found, _ = names(edited.scan, points)
    assert_sides(found, sides)
    for side, upper, lower in ((-1, "RUL", "RLL"), (1, "LUL", "LLL")):
        if side in sides:
            by_height = found[sides == side][points[sides == side, 2].argsort()]
            assert set(by_height[-3:]) == {upper}
            assert lower in by_height[:5]


@pytest.mark.parametrize(("lost", "left_over"), [(RIGHT, "left"), (LEFT, "right")])
def test_a_nodule_in_lung_that_has_crossed_the_midline_is_still_on_its_own_side(chest, lost, left_over):
    edited = chest.after_pneumonectomy(lost, shift_mm=60)
    points, _ = edited.samples(2000, depth=2)
    midline = chest.points[chest.side != 0][:, 0].mean()
    center = points[(points[:, 0] * lost[0]).argsort()[-12]]
    assert (center[0] - midline) * lost[0] > 10
    (found,), (note,) = names(edited.with_ball(center, 10).scan, center[None])
    assert found[0] == left_over[0].upper()
    assert note.startswith(f"only one lung is seen, the {left_over}")


def test_an_airless_upper_lobe_does_not_make_the_lower_lobe_an_upper_one(chest):
    points, _ = chest.samples()
    before, _ = names(chest.scan, points)
    after, _ = names(chest.filled(RIGHT, where=chest.fraction(2) > 0.55).scan, points)
    assert (before == "RLL").sum() > 30
    assert all("RLL" in name for name in after[before == "RLL"] if name)


@pytest.mark.parametrize("part", PARTS)
def test_a_lung_that_is_cut_off_has_a_side_but_no_lobes_and_the_scan_says_so(chest, part):
    edit, where = PARTS[part]
    edited = edit(chest)
    points, sides = edited.samples()
    found, notes = names(edited.scan, points)
    assert_sides(found, sides)
    assert notes == (CUT + (where or "by the field of view"),)
    assert set(found if where else found[sides == -1]) <= {"R", "L", ""}


def test_half_a_chest_has_a_side_if_it_shows_the_spine_and_none_if_not(chest):
    points, sides = chest.cropped(x=(0.68, 9)).samples()
    found, notes = names(chest.cropped(x=(0.44, 9)).scan, points)
    assert_sides(found, sides)
    assert notes[-1].startswith("only one lung is seen, the left")
    found, notes = names(chest.cropped(x=(0.66, 9)).scan, points)
    assert set(found) == {""}
    assert notes[-1] == NO_SIDES


def test_a_prone_patient_has_the_same_lobes_and_no_side_if_the_header_says_supine(chest):
    points, _ = chest.samples()
    turn = grid_affine((*(np.array(chest.hu.shape[:2]) - 1), 0), (-1, -1, 1))
    prone, _ = names(Scan(chest.hu[::-1, ::-1], chest.affine @ turn), points)
    assert (prone == names(chest.scan, points)[0]).mean() > 0.9
    found, notes = names(Scan(chest.hu[::-1, ::-1], chest.affine), points)
    assert set(found) == {""}
    assert notes == (TURNED,)


def test_both_apices_of_a_patient_who_lay_tilted_are_on_their_own_sides(real_data):
    scan = read_scan(real_data / "scans/train" / f"{TILTED}.nii.gz")
    lungs = FindLungs()(scan)
    points = points_of(lungs.aerated.shape, lungs.affine)[lungs.aerated]
    high = points[(points[:, 2] > np.quantile(points[:, 2], 0.98)) & (lungs.places(points)[:, 1] > 0.05)]
    across = np.unique(high[:, 0])
    gap = np.diff(across).argmax()
    found = np.array(LobeModel().names(lungs.locate(high)))
    assert set(found[high[:, 0] <= across[gap]]) == {"RUL"}
    assert set(found[high[:, 0] > across[gap]]) == {"LUL"}
