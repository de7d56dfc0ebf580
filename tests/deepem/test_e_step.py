from dataclasses import replace

import numpy as np
import pytest
from chest_edits import RIGHT, Chest

from custom_components.geometry import Nodules, grid_affine
from custom_components.geometry.frames import values_at
from custom_components.io import Scan, find_scans
from custom_components.tables.annotations import read_annotations
from custom_components.weak_labels import WeakLabel
from helpers import WEAK_EM, parsed, points_of


@pytest.fixture(scope="module")
def e_step():
    return replace(parsed(WEAK_EM, "e_step", "inference", "propose"), inference="map")


def picks(e_step, expectation):
    """Each label's proposal, or None."""
    return [row.argmax() if row.any() else None for row in e_step.weights(expectation, np.random.default_rng(0))]


def test_every_label_is_matched_by_slice_and_by_lobe(e_step, phantom, lungs):
    centers = [(-70, 0, 60), (70, 0, 60), (-70, 40, -40), (-70, 40, -25)]
    proposals = Nodules.of(centers, [5, 6, 7, 8], [0.5, 0.9, 0.5, 0.99])
    labels = [WeakLabel(("RUL",), 61), WeakLabel(("RLL",), -39), WeakLabel((), 60), WeakLabel(("RUL",), 20)]
    assert picks(e_step, e_step.explain(proposals, phantom.scan, lungs, labels)) == [0, 2, 1, None]


def test_the_papers_posterior_is_the_probability_times_equation_3(phantom, lungs):
    paper = parsed(WEAK_EM, "e_step", "train", "paper", device="cpu")
    proposals = Nodules.of([(-70, 0, 60), (-70, 20, 60 + 1.63 + 1 + 2.38)], [5, 20], [0.3, 0.9])
    expectation = paper.explain(proposals, phantom.scan, lungs, [WeakLabel((), 60, 5.0, "solid")] * 2)
    expected = np.array([0.3, 0.9 * np.exp(-0.5)])
    np.testing.assert_allclose(expectation.posterior, [expected / expected.sum()] * 2)


@pytest.mark.parametrize(
    ("center", "score", "low", "high"),
    [((-70, 0, 60), 0.99, 0.95, 1), ((-70, 0, 60), 0.05, 0.05, 0.5), ((70, 0, 60), 0.05, 0, 0)],
    ids=["confident", "doubtful", "in the other lung"],
)
def test_a_lone_proposals_posterior_allows_for_a_wrong_label(e_step, phantom, lungs, center, score, low, high):
    expectation = e_step.explain(Nodules.of(center, 6.0, score), phantom.scan, lungs, [WeakLabel(("RUL",), 60)])
    assert low <= expectation.posterior.item() <= high


def test_a_certain_nodule_off_the_slice_does_not_outweigh_a_likely_one_on_it(e_step, phantom, lungs):
    proposals = Nodules.of([(-70, 0, 71), (-70, 20, 60)], 6.0, [0.99999, 0.7])
    assert picks(e_step, e_step.explain(proposals, phantom.scan, lungs, [WeakLabel(("RUL",), 60)])) == [1]


@pytest.mark.parametrize("inference", ["map", "sampling"])
def test_two_labels_on_neighbouring_slices_get_two_nodules(e_step, phantom, lungs, inference):
    proposals = Nodules.of([(-70, 0, 60), (-70, 20, 62)], 6.0, [0.999, 0.9])
    expectation = e_step.explain(proposals, phantom.scan, lungs, [WeakLabel(("RUL",), 60), WeakLabel(("RUL",), 62)])
    weights = replace(e_step, inference=inference).weights(expectation, np.random.default_rng(0))
    assert weights.sum(axis=0).tolist() == [1, 1]
    assert expectation.posterior.sum(axis=0).min() > 0.8


@pytest.mark.parametrize(("reported_mm", "chosen"), [(5.0, 0), (18.0, 1)])
def test_the_reported_size_chooses_between_two_proposals(e_step, phantom, lungs, reported_mm, chosen):
    proposals = Nodules.of([(-70, 0, 60), (-70, 30, 60)], [4.0, 15.0], [0.7 + 0.1 * chosen, 0.75])
    expectation = e_step.explain(proposals, phantom.scan, lungs, [WeakLabel((), 60, reported_mm)])
    assert picks(e_step, expectation) == [chosen]


@pytest.mark.parametrize(("reported", "chosen"), [("solid", 0), ("ground-glass", 1)])
def test_the_reported_type_chooses_between_two_proposals(e_step, phantom, lungs, reported, chosen):
    proposals = Nodules.of([(-70, 0, 60), (-70, 30, 60)], 10.0, [0.7 + 0.1 * chosen, 0.75])
    hu = phantom.scan.hu.copy()
    points = points_of(hu.shape, phantom.scan.affine)
    for center, density in zip(proposals.center_lps_mm, (20, -600), strict=True):
        hu[np.linalg.norm(points - center, axis=-1) < 5] = density
    expectation = e_step.explain(proposals, Scan(hu, phantom.scan.affine), lungs, [WeakLabel((), 60, type=reported)])
    assert picks(e_step, expectation) == [chosen]


def test_a_label_never_takes_a_proposal_in_the_other_lung(e_step, phantom):
    proposals = Nodules.of([(-70, 0, 10), (70, 0, 10), (70, 30, -30)], 6.0, [0.01, 0.999999, 0.9])
    labels = [WeakLabel(("RUL",), 10), WeakLabel(("RLL",), -30)]
    chest = Chest.of(phantom.scan)
    for scan in (chest.scan, chest.cropped(z=(-9, 0.65)).scan, chest.after_pneumonectomy(RIGHT).scan):
        expectation = e_step.explain(proposals, scan, e_step.detector.find_lungs(scan), labels)
        assert (expectation.evidence > 0).tolist() == [[True, False, False], [False] * 3]


def test_the_lobe_is_the_patients_however_the_voxels_are_stored(e_step, phantom):
    mirrored = Scan(
        phantom.scan.hu[::-1], phantom.scan.affine @ grid_affine((len(phantom.scan.hu) - 1, 0, 0), (-1, 1, 1))
    )
    proposals, labels = Nodules.of([(-70, 0, 60), (70, 0, 60)], 6.0, 0.5), [WeakLabel(("LUL",), 60)]
    for scan in (phantom.scan, mirrored):
        assert picks(e_step, e_step.explain(proposals, scan, e_step.detector.find_lungs(scan), labels)) == [1]


def test_on_real_scans_slabs_pick_what_whole_scans_do_and_recover_the_nodules(real_data, monkeypatch):
    e_step = parsed(WEAK_EM, "e_step", "inference", "propose", precision="float32")  # Int8 adds noise of its own.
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
        whole = e_step(scan, lungs, labels, whole_scan=True)
        cost["whole"] += sum(voxels) - sum(cost.values())
        chosen = slabs.proposals[slabs.posterior.argmax(axis=1)]
        np.testing.assert_allclose(chosen.boxes(), whole.proposals[whole.posterior.argmax(axis=1)].boxes(), atol=0.1)
        recovered += np.diag(truth.contain(chosen.center_lps_mm)).tolist()
    assert len(recovered) == 8
    assert sum(recovered) >= 7
    assert cost["slabs"] < cost["whole"] / 2
