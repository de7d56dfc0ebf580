import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from ignite.engine import Events

from custom_components.anatomy import LobeModel
from custom_components.deepem.weak_patches import WEAK
from custom_components.geometry import Nodules, grid_affine, lps_from_indices
from custom_components.phantoms import write_nifti
from custom_components.tables.datalists import DataList, read_datalist, write_datalist
from custom_components.training import Draw, collate_patches
from custom_components.weak_labels import WeakLabel, WeakScan
from helpers import WEAK_EM, ball_datalist, ball_scan, quick_training, weak_list

PAPER = {
    "wrong_label_odds": 0,
    "mix_weak_patches": False,
    "no_negatives_within_mm": 13,
    "unknown_from_logit": None,
    "keep_pseudo_labels": False,
}


def em_training(data_list, **overrides):
    settings = {"finetune": True, "weak_list_file_path": "weak.json", "inference": "map", "em#loop#min_scans": 2}
    return quick_training(WEAK_EM, data_list, **{**settings, "weak_patches_per_epoch": 2, **overrides})


def test_each_epoch_has_an_e_step_on_a_fresh_share_then_a_weak_and_a_supervised_pass():
    weak_list(6)
    training = em_training(ball_datalist("."), epochs=4, supervised_epochs=1, **PAPER, **{"em#loop#keep_cached": 0})
    dataset, passes, shares = training.parser.get_parsed_content("em#dataset"), [], []

    def watch(engine):
        passes.append({draw.source for draw in engine.state.batch.draws})
        shares.append(tuple(dataset.inferred))
        for number, scan in dataset.inferred.items():
            np.testing.assert_allclose(scan.labels.nodules.center_lps_mm, [(6, 122, -280 + 100 * number)], atol=3)

    training.trainer.add_event_handler(Events.ITERATION_COMPLETED, watch)
    training.run()
    assert passes == [{0}] * 3 + [{WEAK}, {0}, {0}] * 3
    assert [len(share) for share in shares[::3]] == [0, 2, 2, 2]
    assert set().union(*shares) == set(range(6))
    assert len(list(Path("out/cache").glob("*.npy"))) == 2  # Only the supervised scans stay.


@pytest.mark.parametrize(
    ("fields", "no_negatives"),
    [
        ({}, [(-292, -266)]),
        ({"other_z_mm": (-250,)}, [(-292, -266), (-263, -237)]),
        ({"unlocated": True}, [(-999, 999)]),
    ],
)
def test_the_papers_negatives_come_only_from_far_from_the_reported_slices(fields, no_negatives):
    weak_list(1, **fields)
    parser = em_training(None, **PAPER, **{"loss#negatives#per_patch": 10**6, "patch_size": 48}).parser
    parser.get_parsed_content("em#loop").expect(1)
    dataset, loss = parser.get_parsed_content("em#dataset"), parser.get_parsed_content("loss")
    for seed in range(6):
        patch = dataset[Draw(0, seed, WEAK)]
        prediction = torch.zeros(1, 12**3 * 3, 5, requires_grad=True)
        loss(prediction.mT, collate_patches([patch]).truths).mean().backward()
        cubes = loss.anchors.cubes((48,) * 3, np.arange(12**3 * 3))
        z = lps_from_indices(patch["image"].affine.numpy(), cubes[:, :3])[:, 2]
        unknown = np.any([(z >= low) & (z <= high) for low, high in no_negatives], axis=0)
        pushed_down = prediction.grad[0, :, 0].numpy() > 0
        assert not pushed_down[unknown].any()
        assert pushed_down[~unknown].sum() >= 0.98 * (~unknown).sum()


def test_by_default_a_nodule_that_the_report_leaves_out_is_never_pushed_down():
    balls = Nodules.of([(6, 122, -280), (6, 122, -250)], 9.0)
    write_nifti(ball_scan(balls, (64, 56, 60), grid_affine((-20, 100, -300), (0.8, 0.9, 1.75))), Path("two.nii"))
    report = WeakScan((WeakLabel((), -280.0),)).as_fields()
    write_datalist(Path("weak.json"), DataList(weak=[{"image": "two.nii", **report}]))
    parser = em_training(
        None, **{"loss#negatives#per_patch": 10**6, "patch_size": 96, "warp#share": 0, "patch#off_centre": 0}
    ).parser
    parser.get_parsed_content("em#loop").expect(1)
    patch = parser.get_parsed_content("em#dataset")[Draw(0, 2, WEAK)]
    loss = parser.get_parsed_content("loss")
    prediction = torch.zeros(1, 24**3 * 3, 5, requires_grad=True)
    loss(prediction.mT, collate_patches([patch]).truths).mean().backward()
    cubes = loss.anchors.cubes((96,) * 3, np.arange(24**3 * 3))
    on_the_ball = balls[[1]].cover(lps_from_indices(patch["image"].affine.numpy(), cubes[:, :3]))
    pushed_down = prediction.grad[0, :, 0].numpy() > 0
    assert on_the_ball.any()
    assert not pushed_down[on_the_ball].any()
    assert pushed_down.mean() > 0.95


def test_a_picks_weight_counts_in_the_loss_and_not_in_the_draw():
    weak_list(2)
    parser = em_training(None).parser
    parser.get_parsed_content("em#loop").expect(1)
    dataset = parser.get_parsed_content("em#dataset")
    first, second = dataset.inferred.values()
    doubtful = replace(second.labels, nodules=replace(second.labels.nodules, score=np.array([0.25])))
    dataset.set_inferred({0: first, 1: replace(second, labels=doubtful)})
    assert np.mean([draw.scan for draw in dataset.weak_draws(2000, np.random.default_rng(0))]) == pytest.approx(
        0.5, abs=0.1
    )
    assert collate_patches([dataset[Draw(1, 0, WEAK)]]).truths[0].weights.tolist() == [0.25]


def test_pseudo_labels_stay_from_epoch_to_epoch_and_through_an_interruption():
    weak_list(6)
    whole = em_training(None, epochs=3, output_dir="whole")
    dataset = whole.parser.get_parsed_content("em#dataset")
    counts = []
    whole.trainer.add_event_handler(Events.ITERATION_COMPLETED, lambda: counts.append(len(dataset.inferred)))
    whole.run()
    assert counts == [2, 4, 6]

    stopped = em_training(None, epochs=3)
    stopped.trainer.add_event_handler(Events.EPOCH_STARTED(once=3), lambda: 1 / 0)
    with pytest.raises(Exception, match=r"division by zero|Failed to"):
        stopped.run()
    stopped.parser.get_parsed_content("run_folder").release()
    em_training(None, epochs=3).run()
    resumed = torch.load("out/run-001/model_final.pt")
    torch.testing.assert_close(resumed, torch.load("whole/run-001/model_final.pt"), rtol=0, atol=0)


def test_reports_alone_train_from_the_shipped_weights_and_update_the_lobe_model(phantom):
    write_nifti(phantom.scan, Path("a.nii"))
    labels = tuple(WeakLabel(("RML",), z) for z in phantom.nodules.center_lps_mm[:1, 2].tolist())
    write_datalist(Path("weak.json"), DataList(weak=[{"image": "a.nii", **WeakScan(labels).as_fields()}]))
    em_training(None, epochs=1, wrong_label_odds=0).run()
    learnt = np.array(json.loads(Path("out/run-001/lobes.json").read_text())["weights"])
    assert learnt[1, 3] > LobeModel().weights[1, 3]
    assert not Path("out/phantoms").exists()


def test_a_weak_scan_of_a_validation_patient_is_left_out():
    data = read_datalist(ball_datalist("."))
    weak = [{"image": item["image"], **WeakScan((WeakLabel((), -274),)).as_fields()} for item in data.validation[:1]]
    write_datalist(Path("weak.json"), DataList(weak=weak))
    assert em_training("datalist.json").parser.get_parsed_content("data").weak == []


def test_a_reported_scan_is_not_also_trained_on_as_free_of_nodules():
    clear = read_datalist(ball_datalist(".")).training[1]
    write_datalist(
        Path("weak.json"), DataList(weak=[{"image": clear["image"], **WeakScan((WeakLabel((), -274),)).as_fields()}])
    )
    data = em_training("datalist.json").parser.get_parsed_content("data")
    assert ([item["seriesuid"] for item in data.training], len(data.weak)) == (["t0"], 1)


def test_a_boxed_nodule_is_not_background_in_the_same_scans_report():
    boxed = read_datalist(ball_datalist(".")).training[0]
    report = WeakScan((WeakLabel((), -250),)).as_fields()
    write_datalist(Path("weak.json"), DataList(weak=[{"image": boxed["image"], **report}]))
    (weak,) = em_training("datalist.json").parser.get_parsed_content("data").weak
    assert weak["ignore"] == boxed["box"]


def test_mixed_passes_hold_the_same_draws():
    weak_list(2)
    config = em_training(ball_datalist("."), patches_per_epoch=16, weak_patches_per_epoch=16).parser
    config.get_parsed_content("em#loop").expect(1)
    sampler = config.get_parsed_content("em#sampler")
    sampler.mix_weak_patches = False
    apart = list(sampler)
    sampler.mix_weak_patches = True
    assert sorted(sampler) == sorted(apart)
    assert {draw.source for draw in list(sampler)[:16]} == {0, WEAK}
