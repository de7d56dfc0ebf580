import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from chest_edits import RIGHT, Chest
from ignite.engine import Events

from custom_components.anatomy import LobeModel
from custom_components.deepem.e_step import inferred_nodules
from custom_components.deepem.em import WEAK
from custom_components.geometry import Nodules, grid_affine, lps_from_indices
from custom_components.geometry.frames import values_at
from custom_components.io import Scan, find_scans
from custom_components.phantoms import write_nifti
from custom_components.tables.annotations import read_annotations
from custom_components.tables.datalists import DataList, read_datalist, write_datalist
from custom_components.training import Draw, collate_patches
from custom_components.weak_labels import WeakLabel, WeakScan
from helpers import WEAK_EM, ball_datalist, nodules_command, parsed, quick_training, read_rows, weak_list


@pytest.fixture(scope="module")
def e_step():
    return parsed(WEAK_EM, "e_step", "inference", "propose")


def picks(e_step, expectation):
    return e_step.weights(expectation, np.random.default_rng(0)).argmax(axis=1).tolist()


def test_every_label_is_matched_by_slice_and_by_lobe(e_step, phantom, lungs):
    proposals = Nodules.of(
        [(-70, 0, 60), (70, 0, 60), (-70, 40, -40), (-70, 40, -25)], [5, 6, 7, 8], [0.3, 0.9, 0.4, 0.99]
    )
    labels = [WeakLabel(("RUL",), 61), WeakLabel(("RLL",), -39), WeakLabel((), 60), WeakLabel(("RUL",), 20)]
    expectation = e_step.explain(proposals, phantom.scan, lungs, labels)
    weights = e_step.weights(expectation, np.random.default_rng(0))
    assert weights.tolist() == [[1, 0, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert list(inferred_nodules(proposals, weights[:2]).rows()) == [([-70, 0, 60], 5, 1), ([-70, 40, -40], 7, 1)]


def test_a_label_that_fits_no_proposal_well_counts_for_little(e_step, phantom, lungs):
    proposals, labels = (
        Nodules.of([(-70, 0, 60), (-70, 0, 0)], 6.0, [0.99, 0.05]),
        [WeakLabel((), 60), WeakLabel((), 0)],
    )
    wary = replace(e_step, wrong_label_odds=1.0)
    weights = wary.weights(wary.explain(proposals, phantom.scan, lungs, labels), np.random.default_rng(0))
    np.testing.assert_allclose(weights, [[0.99, 0], [0, 0.05]])


def test_a_label_never_takes_a_proposal_in_the_other_lung(e_step, phantom):
    proposals = Nodules.of([(-70, 0, 10), (70, 0, 10), (70, 30, -30)], 6.0, [0.01, 0.999999, 0.9])
    labels = [WeakLabel(("RUL",), 10), WeakLabel(("RLL",), -30)]
    chest = Chest.of(phantom.scan)
    for scan in (chest.scan, chest.cropped(z=(-9, 0.65)).scan, chest.after_pneumonectomy(RIGHT).scan):
        expectation = e_step.explain(proposals, scan, e_step.detector.find_lungs(scan), labels)
        assert [one.candidates.tolist() for one in expectation.explanations] == [[0], []]


def test_labels_that_pick_one_proposal_merge():
    merged = inferred_nodules(Nodules.of(np.eye(3), [4, 5, 6]), np.array([[0.5, 0, 0.5], [0, 0, 1]]))
    assert (merged.diameter_mm.tolist(), merged.score.tolist()) == ([4, 6], [0.5, 1])


def test_the_lobe_is_the_patients_however_the_voxels_are_stored(e_step, phantom):
    mirrored = Scan(
        phantom.scan.hu[::-1], phantom.scan.affine @ grid_affine((len(phantom.scan.hu) - 1, 0, 0), (-1, 1, 1))
    )
    proposals, labels = Nodules.of([(-70, 0, 60), (70, 0, 60)], 6.0, 0.5), [WeakLabel(("LUL",), 60)]
    for scan in (phantom.scan, mirrored):
        assert picks(e_step, e_step.explain(proposals, scan, e_step.detector.find_lungs(scan), labels)) == [1]


def test_on_real_scans_slabs_pick_what_whole_scans_do_and_recover_the_nodules(e_step, real_data, monkeypatch):
    annotations, maps = (
        read_annotations(real_data / "luna16/annotations.csv"),
        np.load(real_data / "lobes.npz")["lobes"],
    )
    names, recovered, voxels = [(), ("RUL",), ("RML",), ("RLL",), ("LUL", "LINGULA"), ("LLL",)], [], []
    window = e_step.detector.window
    monkeypatch.setattr(e_step.detector, "window", lambda hu, **how: voxels.append(hu.numel()) or window(hu, **how))
    cost = {"slabs": 0, "whole": 0}
    for source in find_scans([real_data / "scans/validation"]):
        scan, truth = source.read(), annotations[source.seriesuid]
        lungs, (step, first) = e_step.detector.find_lungs(scan), scan.affine[2, 2:]
        cells = (lungs.places(truth.center_lps_mm) + 0.5) * 32 - 0.5
        codes = [np.bincount([values_at(one, cell) for one in maps]).argmax() for cell in cells]
        heights = first + np.rint((truth.center_lps_mm[:, 2] - first) / step) * step
        labels = [WeakLabel(names[code], z) for code, z in zip(codes, heights, strict=True)]

        slabs = e_step(scan, lungs, labels)
        cost["slabs"] += sum(voxels) - sum(cost.values())
        whole = e_step.explain(e_step.detector.propose(scan, lungs).nodules, scan, lungs, labels)
        cost["whole"] += sum(voxels) - sum(cost.values())
        chosen = slabs.proposals[picks(e_step, slabs)]
        np.testing.assert_allclose(chosen.boxes(), whole.proposals[picks(e_step, whole)].boxes(), atol=0.1)
        recovered += np.diag(truth.contain(chosen.center_lps_mm)).tolist()
    assert len(recovered) == 8
    assert sum(recovered) >= 7
    assert cost["slabs"] < cost["whole"] / 2


def em_training(data_list, **overrides):
    settings = {"finetune": True, "weak_list_file_path": "weak.json", "inference": "map", "em#loop#min_scans": 2}
    settings |= {"wrong_label_odds": 0, "mix_weak_patches": False, "no_negatives_within_mm": 13}  # the paper's
    return quick_training(WEAK_EM, data_list, **{**settings, "weak_patches_per_epoch": 2, **overrides})


def test_each_epoch_has_an_e_step_on_a_fresh_share_then_a_weak_and_a_supervised_pass():
    weak_list(6)
    training = em_training(ball_datalist("."), epochs=4, supervised_epochs=1, **{"em#loop#keep_cached": 0})
    dataset, passes, shares = training.parser.get_parsed_content("em#dataset"), [], []

    def watch(engine):
        passes.append({draw.source for draw in engine.state.batch.draws})
        shares.append(tuple(scan.number for scan in dataset.inferred))
        for scan in dataset.inferred:
            np.testing.assert_allclose(scan.nodules.center_lps_mm, [(6, 122, -280 + 100 * scan.number)], atol=3)

    training.trainer.add_event_handler(Events.ITERATION_COMPLETED, watch)
    training.run()
    assert passes == [{0}] * 3 + [{WEAK}, {0}, {0}] * 3
    assert [len(share) for share in shares[::3]] == [0, 2, 2, 2]
    assert len(set(shares[3:])) > 1
    assert len(list(Path("out/cache").glob("*.npy"))) == 2  # Only the supervised scans stay.


@pytest.mark.parametrize(
    ("fields", "no_negatives"),
    [
        ({}, [(-292, -266)]),
        ({"other_z_mm": (-250,)}, [(-292, -266), (-263, -237)]),
        ({"unlocated": True}, [(-999, 999)]),
    ],
)
def test_negatives_come_only_from_far_from_the_reported_slices(fields, no_negatives):
    weak_list(1, **fields)
    parser = em_training(None, **{"loss#negatives#per_patch": 10**6, "patch_size": 48}).parser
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


def test_reports_alone_train_from_the_shipped_weights_and_update_the_lobe_model(phantom):
    write_nifti(phantom.scan, Path("a.nii"))
    labels = tuple(WeakLabel(("RML",), z) for z in phantom.nodules.center_lps_mm[:1, 2].tolist())
    write_datalist(Path("weak.json"), DataList(weak=[{"image": "a.nii", **WeakScan(labels).as_fields()}]))
    em_training(None, epochs=1).run()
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


def test_proposed_boxes_are_annotations_and_markups_that_prepare_reads():
    data = read_datalist(weak_list(2))
    data.weak[1]["weak_labels"] += [{"lobes": [], "z_mm": 500}, {"lobes": [], "z_mm": -180}]
    write_datalist(Path("weak.json"), data)
    assert nodules_command("propose", "weak.json", "--out", "proposed") == 0
    assert [float(row["posterior"]) > 0.9 for row in read_rows("proposed/proposals.csv")] == [True, True]
    assert [row["reported_z_mm"] for row in read_rows("proposed/unmatched.csv")] == ["500.0", "-180.0"]
    assert json.loads(Path("proposed/run.json").read_text())["bundle"] == WEAK_EM
    for labels in ("proposed/proposals.csv", "proposed/markups"):
        options = ["--annotations", labels, "--partial", "--reviewed", "--out", "list.json"]
        assert nodules_command("prepare", "weak1.nii", *options) == 0
        np.testing.assert_allclose(read_datalist("list.json").training[0]["box"], [[6, 122, -180, 9, 9, 9]], atol=1.5)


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
