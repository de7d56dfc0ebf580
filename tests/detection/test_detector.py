from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from custom_components.deepem import Res18
from custom_components.detection import Anchors, Detector, SecondLook, Tiling, TorchRuntime, load_weights
from custom_components.detection.detector import _highest
from custom_components.detection.tiling import BLOCK
from custom_components.detection.weights import save_weights
from custom_components.errors import InputError
from custom_components.geometry import Nodules, grid_affine, lps_from_indices
from custom_components.io import read_scan
from custom_components.transforms import FindLungs, Window
from helpers import BUNDLES, FPN, WEAK_EM, ball_scan, crop, parsed


class Centroids(nn.Module):
    """Scores each cell by how bright its surroundings are, and points at their centre of brightness."""

    def __init__(self):
        super().__init__()
        self.unused = nn.Parameter(torch.zeros(1))

    def forward(self, image, placement):
        return torch.cat([self.one(one) for one in image])

    def one(self, image):
        bright = (image + 0.5).clamp(min=0)
        indices = torch.from_numpy(np.indices(bright.shape[1:])).float()
        mass, *moments = functional.avg_pool3d(torch.cat([bright, bright * indices])[None], 16, 4, 6)[0]
        cells = torch.from_numpy(np.indices(mass.shape)) * 4 + 1.5
        offsets = (torch.stack(moments) / mass.clamp(min=1e-9) - cells) / 10
        return torch.stack([mass * 500 - 10, *offsets, torch.zeros_like(mass)], dim=-1).reshape(1, -1, 5).mT


class AsOnAGpu(TorchRuntime):
    """What a GPU does that a CPU can: several tiles at once, in half precision."""

    def tiles_at_once(self, network):
        return 3

    def half_type(self, network):
        return torch.bfloat16


@pytest.mark.parametrize(
    ("tiling", "runtime", "second_look"),
    [
        (Tiling(), TorchRuntime(), None),
        (Tiling(64**3, halo=16), TorchRuntime(), None),
        (Tiling(64**3, halo=16), AsOnAGpu(), None),
        (Tiling(), TorchRuntime(), SecondLook(views=4, size=32)),
    ],
)
@pytest.mark.parametrize("step", [(0.8, 0.9, 2.0), (-0.8, -0.9, 2.0)])
def test_markers_keep_their_patient_coordinates_through_the_tiles(tiling, runtime, second_look, step):
    affine = grid_affine((30, -200, 700), step)
    affine[1, 2] = 0.3
    markers = Nodules.of(lps_from_indices(affine, [(12, 14, 6), (59.5, 49.5, 22), (105, 30, 38), (61, 85, 8)]), 7.0)
    scan = ball_scan(markers, (120, 100, 45), affine)
    detector = Detector(Centroids(), Anchors([4], [[10]]), 1.0, Window(-1200, 600), FindLungs(), tiling, runtime)
    detector.second_look = second_look
    found = detector.detect(scan, detector.find_lungs(scan))
    distances = np.linalg.norm(found.center_lps_mm[:, None] - markers.center_lps_mm, axis=2)
    assert len(found) == 4
    assert distances.min(axis=0).max() < 0.3


@given(st.integers(0, 2**31), st.integers(48**3, 100**3), st.floats(0, 1))
def test_tiles_cover_each_searched_block_once_within_the_budget(seed, budget, density):
    searched = np.random.default_rng(seed).random((7, 5, 9)) < density
    covered = np.zeros(searched.shape, dtype=int)
    for tile in Tiling(budget, halo=16)(searched):
        assert (tile.seen[1] - tile.seen[0]).prod() <= budget
        covered[tuple(map(slice, *(tile.core // BLOCK), strict=True))] += 1
    assert covered.max() <= 1
    assert covered[searched].all()


@given(st.integers(0, 2**31), st.integers(1, 4))
def test_a_batch_of_tiles_has_one_shape_and_loses_no_context(seed, at_once):
    searched, tiling = np.random.default_rng(seed).random((7, 5, 9)) < 0.3, Tiling(80**3, halo=16)
    needed = {tile.core.tobytes(): tile.seen for tile in tiling(searched)}
    for tiles in tiling.batches(searched, at_once):
        assert len({tuple(tile.seen[1] - tile.seen[0]) for tile in tiles}) == 1
        for tile in tiles:
            low, high = needed.pop(tile.core.tobytes())
            assert (
                np.diff([[0] * 3, tile.seen[0], low, high, tile.seen[1], np.array(searched.shape) * BLOCK], axis=0) >= 0
            ).all()
    assert not needed


def test_a_chest_is_cut_once_across_its_longest_side():
    seen = [(tile.seen[1] - tile.seen[0]).tolist() for tile in Tiling(14_000_000)(np.ones((20, 14, 18), dtype=bool))]
    assert seen == [[192, 224, 288]] * 2


@pytest.mark.parametrize("bundle", BUNDLES)
def test_half_precision_leaves_positions_far_from_the_origin_exact(bundle):
    ball, affine = Nodules.of([(1006, 1122, -1274)], 9.0), grid_affine((980, 1100, -1300), (0.8, 0.9, 1.75))
    few = {"detector#candidates": [2]} if bundle == FPN else {}  # bfloat16 is slow where it is emulated
    scan, detector, found = ball_scan(ball, affine=affine), parsed(bundle, "detector", **few), []
    for detector.runtime in (TorchRuntime(), AsOnAGpu()):
        found.append(detector.detect(scan, detector.find_lungs(scan))[:1])
    np.testing.assert_allclose(found[1].boxes(), found[0].boxes(), atol=0.2)
    assert found[1].score == pytest.approx(found[0].score, abs=0.02)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_gpu_gives_the_cpus_detections(bundle, phantom, lungs):
    cpu, gpu = (parsed(bundle, "detector", device=device).detect(phantom.scan, lungs)[:3] for device in ("cpu", "cuda"))
    nearest = np.linalg.norm(cpu.center_lps_mm[:, None] - gpu.center_lps_mm, axis=2).argmin(axis=1).tolist()
    np.testing.assert_allclose(gpu[nearest].boxes(), cpu.boxes(), atol=0.2)
    np.testing.assert_allclose(gpu[nearest].score, cpu.score, atol=0.02)


@given(st.integers(0, 2**31), st.integers(1, 40), st.sampled_from([1, 1000]), st.floats(-3, 3))
def test_the_highest_logits_are_found_whatever_the_sample_holds(seed, limit, levels_per_unit, above):
    logits = torch.tensor(np.random.default_rng(seed).normal(size=2000) * levels_per_unit).round() / levels_per_unit
    expected = logits[logits > above].sort(descending=True).values[:limit]
    assert logits[_highest(logits, limit, above)].sort(descending=True).values.tolist() == expected.tolist()


def tiny_res18():
    return Res18(4, False, (4, 4, 8, 8), (1, 1, 1, 1), (8, 8), (1, 1), head_width=8).eval()


@pytest.mark.parametrize("bundle", BUNDLES)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 0.02), ("auto", 0.05)])
def test_on_a_real_scan_the_fast_path_agrees_with_one_untiled_run_in_torch(bundle, precision, tolerance, real_data):
    scan = read_scan(real_data / "scans/validation/LIDC-IDRI-0005")
    detector = parsed(bundle, "detector", precision=precision)
    lungs = detector.find_lungs(scan)
    fast = detector.detect(scan, lungs)
    detector.tiling, detector.runtime = Tiling(max_voxels=10**9), TorchRuntime()
    whole = detector.detect(scan, lungs)
    for one, other in ((fast, whole), (whole, fast)):
        confident = one[one.score >= 0.5]
        distances = np.linalg.norm(confident.center_lps_mm[:, None] - other.center_lps_mm, axis=2)
        assert len(confident) >= 2
        assert distances.min(axis=1).max() < 0.5
        np.testing.assert_allclose(other.score[distances.argmin(axis=1)], confident.score, atol=tolerance)


@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_rounded_affine_changes_no_candidate(bundle, real_data):
    scan, detector = read_scan(real_data / "scans/validation/LIDC-IDRI-0005"), parsed(bundle, "detector")
    as_in_nifti = replace(scan, affine=scan.affine.astype(np.float32).astype(float))
    assert (as_in_nifti.affine != scan.affine).any()
    exact, rounded = (detector.detect(one, detector.find_lungs(one)) for one in (scan, as_in_nifti))
    np.testing.assert_allclose(rounded.as_table(), exact.as_table(), atol=1e-3)


@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_crop_is_scored_on_the_scale_of_its_whole_scan(bundle, real_data):
    scan, detector = read_scan(real_data / "scans/validation/LIDC-IDRI-0005"), parsed(bundle, "detector")
    for center, _, score in detector.detect(scan, detector.find_lungs(scan))[:2].rows():
        piece = crop(scan, np.add(center, (3, -2, 2)), 50)
        found = detector.detect(piece, detector.find_lungs(piece))
        assert found[np.linalg.norm(found.center_lps_mm - center, axis=1) < 2].score.max() == pytest.approx(
            score, abs=0.1
        )


class Unpicklable:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda weights: {"model": weights}, "bare state dict"),
        (lambda weights: dict(list(weights.items())[1:]), "does not fit"),
        (lambda weights: {**weights, "extra": torch.zeros(1)}, "does not fit"),
        (lambda weights: {}, "does not fit"),
        (lambda weights: parsed(WEAK_EM, "network_def").state_dict(), "does not fit"),
        (lambda weights: parsed(FPN, "network_def").state_dict(), "does not fit"),
        (lambda weights: {**weights, "stem.0.0.bias": torch.full((4,), torch.nan)}, "not finite"),
        (lambda weights: Unpicklable(), "tensors alone"),
    ],
)
def test_wrong_weights_are_an_error(spoil, cause):
    torch.save(spoil(tiny_res18().state_dict()), "model.pt")
    with pytest.raises(InputError, match=cause):
        load_weights(tiny_res18(), "model.pt")
    assert not Path("ran").exists()


def test_weights_come_back_whole_and_a_cut_or_missing_file_is_an_error():
    saved = tiny_res18()
    path = Path("model.pt")
    save_weights(saved.state_dict(), path, {})
    torch.testing.assert_close(load_weights(tiny_res18(), path).state_dict(), saved.state_dict())
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        load_weights(tiny_res18(), path)
    with pytest.raises(InputError, match="no weights file"):
        load_weights(tiny_res18(), "absent.pt")
