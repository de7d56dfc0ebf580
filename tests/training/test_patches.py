import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.transforms import Compose, RandFlipd, RandRotate90d

from custom_components.errors import InputError
from custom_components.geometry import Nodules, grid_affine, lps_from_indices
from custom_components.phantoms import write_nifti
from custom_components.training import Draw, PatchDataset, PatchMix, PatchSampler, ScanCache, collate_patches
from custom_components.transforms import (
    FindLungs,
    RandMirrord,
    RandomView,
    RandPatchd,
    RandScannerd,
    RandThickSlicesd,
    RandTrimd,
)
from custom_components.transforms.images import as_image
from custom_components.transforms.resampling import cut_grid
from helpers import BALL, BUNDLES, ball_item, ball_scan, parsed, points_of


def dataset(items, *transforms, fractions=(1.0, 0.0)):
    cut = RandPatchd(32, 1.0, RandomView(stretch=0.1, turn_share=0.7), off_centre=0.25)
    return PatchDataset(items, ScanCache("cache", FindLungs()), Compose([cut, *transforms]), PatchMix(*fractions))


@given(st.floats(-np.pi, np.pi), st.floats(0.5, 2.0), st.sampled_from([1, -1]))
def test_a_cut_grid_holds_the_values_at_the_places_its_affine_names(angle, step_mm, flip):
    affine = grid_affine((5, -7, 11), (0.7 * flip, 0.8, 2.5))
    affine[1, 2] = 0.4  # a gantry tilt
    slope = np.array([3.0, -2.0, 1.0])
    ramp = points_of((90, 80, 30), affine) @ slope
    values, grid = cut_grid(ramp, affine, lps_from_indices(affine, (44.3, 40.1, 14.6)), (10, 8, 6), step_mm, angle)
    np.testing.assert_allclose(values, points_of((10, 8, 6), grid) @ slope, atol=0.7)


def test_beyond_the_scan_its_edge_repeats():
    values, _ = cut_grid(np.arange(8.0).reshape(2, 2, 2), np.eye(4), (50, 50, 50), (3, 3, 3), 1.0)
    assert (values == 7).all()


@pytest.mark.parametrize(
    "transforms",
    [
        [],
        [RandMirrord(swap_z_share=0.5)],
        [RandTrimd(probability=1)] * 3,
        [RandMirrord(), RandScannerd(share=1.0)],
        [RandFlipd("image", prob=1, spatial_axis=0), RandRotate90d("image", prob=1, spatial_axes=(1, 2))],
    ],
)
def test_a_marker_keeps_its_patient_coordinates(transforms):
    patches = dataset([ball_item(".", "a")], *transforms)
    for seed in range(12):
        batch = collate_patches([patches[Draw(0, seed)]])
        bright = np.argwhere(batch.hu[0, 0].numpy() > -380)
        ((*center, side),) = batch.truths[0].nodules
        np.testing.assert_allclose(bright.mean(axis=0), center, atol=0.35)
        assert (6 * len(bright) / np.pi) ** (1 / 3) == pytest.approx(side, rel=0.12)


def test_a_draw_fixes_the_patch():
    patches = dataset([ball_item(".", "a")], RandMirrord(), RandScannerd(share=1.0))
    first, other, again = (patches[Draw(0, seed)]["image"] for seed in (1, 2, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_the_sampler_favours_large_nodules_and_forgets_no_scan():
    large = Nodules.of(BALL.center_lps_mm, 25.0)
    items = [ball_item(".", "a", Nodules.of()), ball_item(".", "b"), ball_item(".", "c", large)]
    patches = dataset(items, fractions=(0.4, 0.3))
    sampler = PatchSampler(patches, 50, seed=0)
    np.testing.assert_allclose(sampler.probabilities(), 0.4 * np.array([0, 1, 7]) / 8 + 0.6 / 3)
    first = list(sampler)
    assert list(sampler) == first
    sampler.set_epoch(2)
    assert list(sampler) != first


def test_only_false_proposals_of_complete_scans_are_mined_and_they_get_their_fraction_of_the_patches():
    ignored, weak, strong = (-10, 110, -290), (20, 138, -262), (20, 110, -285)
    items = [{**ball_item(".", "a"), "ignore": [[*ignored, 8, 8, 8]]}, {**ball_item(".", "b"), "complete": False}]
    patches = dataset(items, fractions=(0.5, 0.4))
    patches.mine(lambda *_: Nodules.of([BALL.center_lps_mm[0], ignored, weak, strong], 6, [1, 1, 0.2, 0.6]))
    drawn = Counter(
        (draw.scan, *patches.item(draw)["focus"].center_lps_mm[0]) for draw in PatchSampler(patches, 2000, seed=0)
    )
    places = [(0, *BALL.center_lps_mm[0]), (1, *BALL.center_lps_mm[0]), (0, *weak), (0, *strong)]
    assert [drawn[place] / 2000 for place in places] == pytest.approx([0.25, 0.25, 0.04, 0.36], abs=0.03)
    assert [place for place in drawn if place[0] == 1] == [places[1]]


@pytest.mark.parametrize("bundle", BUNDLES)
@pytest.mark.parametrize("complete", [True, False])
def test_an_unlabelled_nodule_is_trained_away_only_in_a_complete_scan(bundle, complete):
    patches = dataset([{**ball_item(".", "a"), "complete": complete}])
    truths = collate_patches([patches[Draw(0, 0)]]).truths
    loss = parsed(bundle, "loss", "train")
    output = torch.zeros(1, 5, loss.anchors.level_starts((32,) * 3)[-1], requires_grad=True)
    loss(output, truths).sum().backward()
    assert (output.grad[0, 0] < 0).any()
    assert (output.grad[0, 0] > 0).any() == complete


@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_rejected_finding_is_the_only_negative_of_an_incomplete_scan(bundle):
    rejected = (-8.0, 112.0, -286.0)
    item = {**ball_item(".", "a"), "complete": False, "negative": [[*rejected, 4, 4, 4]]}
    patches = dataset([item], fractions=(0.0, 1.0))
    patches.mine(lambda *_: Nodules.of((20, 138, -262), 6))
    patch = patches[Draw(0, 0)]
    assert tuple(patch["focus"].center_lps_mm[0]) == rejected
    loss = parsed(bundle, "loss", "train")
    output = torch.zeros(1, 5, loss.anchors.level_starts((32,) * 3)[-1], requires_grad=True)
    loss(output, collate_patches([patch]).truths).sum().backward()
    lowered = loss.anchors.cubes((32,) * 3, np.flatnonzero(output.grad[0, 0] > 0))
    places = Nodules.from_cubes(lowered, patch["image"].affine.numpy()).center_lps_mm
    assert len(places)
    assert np.linalg.norm(places - rejected, axis=1).max() < 4


def test_scans_with_no_label_and_no_known_background_are_refused():
    with pytest.raises(InputError, match="nothing to learn from"):
        dataset([{**ball_item(".", "a", Nodules.of()), "complete": False}])


def test_trimming_repeats_one_face_inwards():
    patches = dataset([ball_item(".", "a")], RandTrimd(probability=1))
    trimmed = 0
    for seed in range(8):
        hu = patches[Draw(0, seed)]["image"][0].numpy()
        repeats = [(np.diff(np.moveaxis(hu, axis, 0), axis=0) == 0).all(axis=(1, 2)) for axis in range(3)]
        trimmed += any(planes[0] or planes[-1] for planes in repeats)
        assert (hu > -400).sum() > 150
    assert trimmed >= 5


def test_the_cache_maps_voxels_and_reads_a_scan_once(monkeypatch):
    item, cache = ball_item(".", "a"), ScanCache("cache", FindLungs())
    entry = cache.entry(item)
    monkeypatch.setattr("custom_components.io.locating.find_scans", None)
    scan, _ = cache.entry(item).open()
    assert cache.entry(item) == entry
    assert isinstance(scan.hu, np.memmap)
    np.testing.assert_array_equal(scan.hu, ball_scan(BALL).hu)


def test_the_cache_notices_a_changed_file_or_setting():
    item, cache = ball_item(".", "a"), ScanCache("cache", FindLungs())
    before, stamp = cache.entry(item), Path(item["image"]).stat()
    assert ScanCache("cache", FindLungs(margin_mm=5)).entry(item) != before
    write_nifti(changed := ball_scan(BALL, seed=5), Path(item["image"]))
    os.utime(item["image"], ns=(stamp.st_atime_ns, stamp.st_mtime_ns))  # as a copy that keeps times would
    np.testing.assert_array_equal(cache.entry(item).open()[0].hu, changed.hu)


def test_a_nodule_outside_its_scan_is_an_error():
    item = {**ball_item(".", "a"), "box": [[-6.0, -122.0, -274.0, 9, 9, 9]]}
    with pytest.raises(InputError, match=r"a\.nii.*outside"):
        ScanCache("cache", FindLungs()).entry(item)


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
@pytest.mark.parametrize("kept_fraction", [0, 0.001, 0.5])
def test_a_truncated_cache_entry_is_made_again(suffix, kept_fraction):
    item = ball_item(".", "a")
    cache = ScanCache("cache", FindLungs())
    path = cache.entry(item).stem.with_suffix(suffix)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(kept_fraction * len(whole))])
    scan, _ = cache.entry(item).open()
    assert path.stat().st_size == len(whole)
    assert scan.hu.max() > 0


def test_a_run_removes_no_cache_entry_that_another_uses():
    shared, passing = ball_item(".", "a"), ball_item(".", "b")
    cache = ScanCache("cache", FindLungs())
    kept = [cache.entry(shared), cache.entry(passing, owner=Path("run-001"))]
    own = [cache.entry(item, owner=Path("run-002")) for item in (shared, passing)]
    for entry in own:
        entry.release()
    assert [entry.is_whole() for entry in (*kept, own[1])] == [True, True, False]


@pytest.mark.parametrize(("diameter_mm", "is_blurred"), [(9.0, True), (1.4, False)])
def test_thick_slices_blur_along_the_body_alone_and_hide_no_nodule(diameter_mm, is_blurred):
    hu = torch.zeros(32, 32, 32)
    hu[16, 16, 16] = 1000
    patch = {"image": as_image(hu, np.eye(4)), "nodules": Nodules.of([(16, 16, 16)], diameter_mm)}
    for seed in range(5):
        thick = RandThickSlicesd(probability=1, thickness_mm=(4, 5)).set_random_state(seed)(patch)["image"][0]
        assert thick[16, 16].sum() == thick.sum() == pytest.approx(1000, rel=0.05)
        assert (thick.max() < 260) == is_blurred
