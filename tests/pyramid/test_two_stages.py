import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from monai.bundle import ckpt_export
from monai.transforms import Compose, LoadImage
from scipy.special import expit, logit

from custom_components.bundle_files import bundle_folder
from custom_components.detection.detector import Proposals
from custom_components.geometry import Nodules, indices_from_lps, lps_from_indices, spacing_mm
from custom_components.phantoms import write_nifti
from custom_components.pyramid import RandCubed
from custom_components.training import Draw, PatchDataset, PatchMix, ScanCache
from custom_components.transforms import FindLungs, LoadScand, RandGraftd, RandomView
from custom_components.transforms.grafting.donors import lift_nodule
from custom_components.transforms.images import affine_of
from custom_components.transforms.resampling import cut_grid
from helpers import BALL, BUNDLES, FPN, ball_item, ball_scan, config_files, parsed

TORCH = {"detector#runtime": {"_target_": "custom_components.detection.TorchRuntime"}}


def test_the_papers_levels_and_their_spacings():
    network, pyramid = (parsed(FPN, name, "inference", "paper") for name in ("network_def", "image_pyramid"))
    image = torch.zeros(1, 1, 32, 32, 32)
    assert [features.shape[2] for features in network.eval().proposer.pyramid(image)] == [32, 16, 8, 4]
    assert [features.shape[2] for features in network.reducers[0].pyramid(image)] == [16, 8, 4]
    assert network(image).shape == (1, 5, pyramid.anchors.level_starts((32,) * 3)[-1])
    for level, spacing in enumerate([0.5, 0.5, 1.0, 1.0]):
        cube, affine = pyramid.cut(ball_scan(BALL), BALL.center_lps_mm[0], level)
        assert cube.shape == (48, 48, 48)
        np.testing.assert_allclose(spacing_mm(affine), spacing)
        np.testing.assert_allclose(np.argwhere(cube.numpy() > -400).mean(axis=0), 23.5, atol=0.3)
    assert [pyramid.level_for(diameter) for diameter in (3, 6, 13, 30)] == [0, 1, 2, 3]


@pytest.mark.parametrize("grafts", [False, True])
def test_cubes_are_labelled_by_the_hit_rule_and_skip_ignored_findings(grafts):
    scan, ignore = ball_scan(BALL), Nodules.of([(-12, 108, -290)], 10.0)
    marks = Nodules.of([BALL.center_lps_mm[0], ignore.center_lps_mm[0], (20, 138, -262)], 6.0)
    center = indices_from_lps(scan.affine, BALL.center_lps_mm[0])
    graft = RandGraftd(
        lift_nodule(scan.hu, scan.hu > -700, spacing_mm(scan.affine), center, 9.0), (1, 1), faint_share=0
    )
    cut = RandCubed(parsed(FPN, "image_pyramid", "train"), RandomView(turn_share=1), graft if grafts else None)
    items = [{**ball_item(".", "a"), "ignore": ignore.boxes().tolist()}]
    cubes = PatchDataset(items, ScanCache("cache", FindLungs()), Compose([cut]), PatchMix(0 if grafts else 0.5, 0.5))
    cubes.mine(lambda *_: marks)
    labels = []
    for seed in range(24):
        cube = cubes[Draw(0, seed)]
        middle = lps_from_indices(affine_of(cube["image"]), [(15.5,) * 3])
        assert cube["label"] == (cube["image"][0, 15, 15, 15] > -400)
        assert not ignore.contain(middle).any()
        labels.append(cube["label"])
    assert 6 < sum(labels) < 18


def constant(reducer, value, trained=True):
    reducer.linear.weight.data.zero_()
    reducer.linear.bias.data.fill_(value)
    reducer.trained.fill_(trained)


def test_reducers_cascade_and_an_untrained_one_is_passed_over():
    settings = {"network": "@network_def", "network_def#cascade": 2, "detector#candidates": [3, 2], **TORCH}
    detector, scan = parsed(FPN, "detector", **settings), ball_scan(BALL)
    marks = Nodules.of([BALL.center_lps_mm[0]] * 4, [4, 5, 6, 7], torch.tensor([8.0, 4, 0, -4]).double().sigmoid())

    def logits():
        return torch.tensor(detector.reduce(scan, Proposals(marks, np.zeros(4, dtype=int))).nodules.score).logit()

    assert logits() == pytest.approx([8, 4, 0, -4])
    constant(detector.reducers[0], 2.0)
    assert logits() == pytest.approx([5, 3, 1])
    constant(detector.reducers[1], -1.0)
    assert logits() == pytest.approx([(8 + 2 - 1) / 3, (4 + 2 - 1) / 3])
    detector.average_stages = False
    assert logits() == pytest.approx([-1, -1])


@pytest.mark.parametrize("runtime", [{}, TORCH])
def test_a_torchscript_export_carries_the_reducer(runtime):
    folder = bundle_folder(FPN)
    files = {"ckpt_file": str(folder / "models/model.pt"), "meta_file": str(folder / "configs/metadata.json")}
    ckpt_export("network_def", "model.ts", config_file=config_files(FPN, "inference"), **files)
    detector, scan = parsed(FPN, "detector", use_reducer=True, precision="float32", **runtime), ball_scan(BALL)
    lungs = detector.find_lungs(scan)
    expected, proposed = detector.find_nodules(scan, lungs), detector.propose(scan, lungs).nodules
    detector.network = torch.jit.load("model.ts")
    np.testing.assert_allclose(detector.find_nodules(scan, lungs).score, expected.score, atol=1e-4)
    assert abs(expected.score[0] - proposed.score[0]) > 1e-3


@pytest.mark.parametrize("bundle", BUNDLES)
@pytest.mark.parametrize(
    "load", [lambda path: LoadScand()({"image": path})["image"], LoadImage(ensure_channel_first=True)]
)
def test_the_call_that_monai_label_makes(bundle, load):
    write_nifti(ball_scan(BALL), Path("a.nii"))
    detector, image = parsed(bundle, "detector", network="@network_def"), load("a.nii")
    before = detector(image[None], use_inferer=True)[0]["label_scores"]

    network = copy.deepcopy(parsed(bundle, "network_def"))
    network.load_state_dict(torch.load(bundle_folder(bundle) / "models/model.pt"), strict=False)
    detector.network = network
    with torch.no_grad():
        (found,) = detector.eval()(image[None], use_inferer=True)
    np.testing.assert_allclose(found["box"][0], BALL.boxes()[0], atol=1.5)
    assert found["label"].tolist() == [0] * len(found["box"])
    assert found["label_scores"][0] > 0.5 > before.max()


def test_the_second_view_has_the_next_coarser_spacing(monkeypatch):
    detector, spacings = parsed(FPN, "detector", **TORCH), []

    def cut(*arguments):
        spacings.append(arguments[4])
        return cut_grid(*arguments)

    monkeypatch.setattr("custom_components.pyramid.cubes.cut_grid", cut)
    detector.reduce(ball_scan(BALL), Proposals(Nodules.of([BALL.center_lps_mm[0]] * 2, 6.0, 0.5), np.array([0, 2])))
    assert spacings == [0.5, 1.0, 1.0, 1.0]


def test_the_final_score_has_no_step_in_the_proposals():
    detector, logits = parsed(FPN, "detector", **TORCH), np.linspace(-7, 7, 57)
    marks = Nodules.of([BALL.center_lps_mm[0]] * len(logits), 9.0, expit(logits))
    final = detector.reduce(ball_scan(BALL), Proposals(marks, np.ones(len(logits), dtype=int))).nodules.score
    np.testing.assert_allclose(np.diff(logit(final)), -0.125, atol=1e-3)
