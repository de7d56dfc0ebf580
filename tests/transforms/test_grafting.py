from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import ndimage

from custom_components.errors import InputError
from custom_components.geometry import Nodules, indices_from_lps, spacing_mm
from custom_components.io import Scan
from custom_components.phantoms import write_nifti
from custom_components.transforms import FindLungs, RandGraftd, RandWarpd, read_donors
from custom_components.transforms.grafting.donors import lift_nodule
from custom_components.transforms.images import as_image
from helpers import BALL, ball_scan, points_of

NONE = Nodules.of()


def donors(lung_shift_hu=0):
    scan = ball_scan(BALL)
    hu = np.where(scan.hu < -800, scan.hu + lung_shift_hu, scan.hu)
    center = indices_from_lps(scan.affine, BALL.center_lps_mm[0])
    return lift_nodule(hu, scan.hu > -700, spacing_mm(scan.affine), center, 9.0)


def graft(scan, seed, ignore=NONE, bank=None, **settings):
    transform = RandGraftd(bank or donors(), **{"count": (1, 1), "faint_share": 0, **settings})
    image = as_image(torch.from_numpy(scan.hu), scan.affine)
    item = {"image": image, "nodules": NONE, "ignore": ignore, "lungs": FindLungs()(scan)}
    result = transform.set_random_state(seed)(item)
    return result["image"].as_tensor()[0].numpy(), result["nodules"]


@pytest.mark.parametrize("seed", range(8))
def test_a_graft_lies_where_its_label_says_and_is_as_large(seed):
    host = ball_scan(NONE, seed=1)
    hu, label = graft(host, seed, within_mm=12)
    solid = points_of(hu.shape, host.affine)[hu > -405]
    np.testing.assert_allclose(solid.mean(axis=0), label.center_lps_mm[0], atol=0.5)
    volume = len(solid) * spacing_mm(host.affine).prod()
    assert (6 * volume / np.pi) ** (1 / 3) == pytest.approx(label.diameter_mm[0], rel=0.1)


def test_the_donors_own_lung_leaves_no_rim():
    host = ball_scan(NONE, seed=1)
    hu, label = graft(host, 0, bank=donors(lung_shift_hu=150)[1:], within_mm=5)
    distance = np.linalg.norm(points_of(hu.shape, host.affine) - label.center_lps_mm[0], axis=-1)
    rim = (distance > label.diameter_mm[0] / 2 + 2.5) & (distance < 12)
    assert abs((hu - host.hu)[rim].mean()) < 3


def test_pleural_grafts_touch_the_wall_and_leave_it_as_it_was():
    host = ball_scan(NONE)
    host.hu[44:] = 60
    wall_x = points_of(host.hu.shape, host.affine)[44, 0, 0, 0]
    for seed in range(6):
        hu, label = graft(host, seed, pleural_share=1.0)
        assert 0 < wall_x - label.center_lps_mm[0, 0] < 0.55 * label.diameter_mm[0] + 1.5
        assert (hu[44:] == 60).all()


def on_a_wall():
    """The ball with a vessel beside it, 3 mm clear of a wall, in a box that ends where it does."""
    scan = ball_scan(BALL)
    offsets = points_of(scan.hu.shape, scan.affine) - BALL.center_lps_mm[0]
    mask, hu = scan.hu > -700, scan.hu.copy()
    hu[(offsets[..., 0] > 7.5) | (np.hypot(offsets[..., 0] + 2, offsets[..., 1] - 9) < 1.2)] = 40
    (box,) = ndimage.find_objects(mask.astype(int))
    center = indices_from_lps(scan.affine, BALL.center_lps_mm[0]) - (0, 0, box[2].start)
    return lift_nodule(hu[..., box[2]], mask[..., box[2]], spacing_mm(scan.affine), center, 9.0)[2]


def test_a_nodule_in_its_surroundings_keeps_its_distance_from_the_wall_and_never_floats():
    donor, host = on_a_wall(), ball_scan(NONE)
    assert donor.wall_mm == pytest.approx(8, abs=1)
    assert len(graft(host, 0, bank=[donor])[1]) == 0
    host.hu[50:] = 60
    wall_x = points_of(host.hu.shape, host.affine)[50, 0, 0, 0]
    centers = np.vstack([graft(host, seed, bank=[donor], sham_share=0)[1].center_lps_mm for seed in range(6)])
    assert len(centers) >= 4
    np.testing.assert_allclose(wall_x - centers[:, 0], 8, atol=3)


def test_a_sham_is_the_surroundings_without_the_nodule_and_gets_no_label():
    donor = on_a_wall()
    distance = np.linalg.norm(points_of(donor.share.shape, donor.affine), axis=-1)
    assert donor.share[distance < 3].min() > 0.9
    assert not donor.sham[distance < 5].any()
    np.testing.assert_allclose(donor.sham[distance > 10.5], donor.share[distance > 10.5])
    host, bank = ball_scan(NONE), donors()[2:]
    (plain, label), (shammed, same) = (graft(host, 1, bank=bank, sham_share=share) for share in (0, 1))
    assert label.boxes().tolist() == same.boxes().tolist()
    assert 0 < np.abs(shammed - plain).max() < 150


def test_a_graft_that_nobody_could_see_is_left_out():
    host, faint = ball_scan(NONE), [replace(donor, share=donor.share / 10) for donor in donors()[:1]]
    hu, label = graft(host, 0, bank=faint)
    assert len(label) == 0
    assert (hu == host.hu).all()


@pytest.mark.parametrize("seed", range(5))
def test_bending_moves_a_label_with_its_nodule_and_keeps_its_size(seed):
    ball = Nodules.of([(-8, 134, -286)], 9.0)
    scan = ball_scan(ball)
    item = {"image": as_image(torch.from_numpy(scan.hu).float(), scan.affine), "nodules": ball, "ignore": ball}
    bent = RandWarpd(share=1).set_random_state(seed)(item)
    solid = points_of(scan.hu.shape, scan.affine)[bent["image"][0].numpy() > -405]
    assert np.linalg.norm(solid.mean(axis=0) - ball.center_lps_mm) > 1
    for key in ("nodules", "ignore"):
        np.testing.assert_allclose(bent[key].center_lps_mm[0], solid.mean(axis=0), atol=0.5)
    assert len(solid) == pytest.approx((scan.hu > -405).sum(), rel=0.15)


def test_grafts_keep_clear_of_each_other_and_of_ignored_findings():
    ignore = Nodules.of(BALL.center_lps_mm, 20.0)
    _, labels = graft(ball_scan(NONE), 0, ignore=ignore, count=(6, 6))
    both = Nodules.join([labels, ignore])
    apart = np.linalg.norm(both.center_lps_mm[:, None] - both.center_lps_mm, axis=2)
    assert len(labels) == 6
    assert (apart > (both.diameter_mm[:, None] + both.diameter_mm) / 2)[~np.eye(7, dtype=bool)].all()


def test_nothing_is_grafted_where_there_is_no_lung():
    host = ball_scan(NONE)
    host.hu[:] = -1000
    assert len(graft(host, 0)[1]) == 0


def test_held_out_patients_never_donate():
    scan = ball_scan(BALL)
    write_nifti(scan, Path("n.nii"))
    write_nifti(Scan((scan.hu > -400).astype(np.int16), scan.affine), Path("m.nii"))
    rows = ["s1,p1,train,5", "s2,p2,validation,6", "s3,p3,train,7", "s4,p3,train,8", "s5,p5,train,9"]
    header = "image,mask,coordX,coordY,coordZ,seriesuid,patient,split,diameter_mm\n"
    Path("t.csv").write_text(header + "".join(f"n.nii,m.nii,6,122,-274,{row}\n" for row in rows))
    held_out = [{"image": "s3.nii"}, {"image": "x.nii", "patient": "p5"}]
    assert {donor.diameter_mm for donor in read_donors("t.csv", held_out)} == {5}
    with pytest.raises(InputError, match="no nodule to graft"):
        read_donors("t.csv", [*held_out, {"image": "s1.nii"}])
