import numpy as np
import pytest

from custom_components.anatomy import Locations
from custom_components.deepem.e_step import Expectation
from custom_components.geometry import Nodules
from custom_components.weak_labels import WeakLabel, WeakScan
from helpers import WEAK_EM, ball_datalist, parsed, quick_training

PROPOSALS = Nodules.of([(0, 0, 0), (30, 0, 0), (0, 0, 50), (0, 0, 100)], 6.0, [0.9, 0.25, 0.35, 0.25])


@pytest.fixture(scope="module")
def labeller():
    return parsed(WEAK_EM, "em#labeller", "train", device="cpu")


def labelled(labeller, weak, weights, posterior=None, proposals=PROPOSALS):
    weights = np.array(weights, dtype=float)
    posterior = weights if posterior is None else np.array(posterior)
    expectation = Expectation(weak.labels, proposals, Locations.unknown(len(proposals)), posterior, posterior)
    return labeller(weak, expectation, weights, Nodules.of())


def heights(nodules):
    return nodules.center_lps_mm[:, 2].tolist()


def test_a_likely_nodule_that_no_label_picks_is_unknown_and_an_unlikely_one_is_negative(labeller):
    labels = labelled(labeller, WeakScan((WeakLabel((), 0),)), [[1, 0, 0, 0]])
    assert (heights(labels.nodules), heights(labels.ignore), heights(labels.false_positives)) == ([0], [50], [0, 100])
    assert not len(labels.unknown_z_mm)


@pytest.mark.parametrize(
    ("long_axis_mm", "expected_mm"),
    [(None, 6), (6 * np.exp(0.24), 6), (9 * np.exp(0.24), 54**0.5), (29, 6 * np.exp(0.35))],
)
def test_a_reported_size_moves_its_nodules_diameter_halfway_but_not_without_bound(labeller, long_axis_mm, expected_mm):
    weak = WeakScan((WeakLabel((), 0, long_axis_mm), WeakLabel((), 100)))
    labels = labelled(labeller, weak, [[0.5, 0, 0, 0], [0, 0, 0, 1]])
    np.testing.assert_allclose(labels.nodules.diameter_mm, [expected_mm, 6])


def test_the_paper_keeps_a_picks_own_diameter():
    paper = parsed(WEAK_EM, "em#labeller", "train", "paper", device="cpu")
    labels = labelled(paper, WeakScan((WeakLabel((), 0, 20.0),)), [[1, 0, 0, 0]])
    assert labels.nodules.diameter_mm.tolist() == [6]


def test_a_faint_nodule_is_unknown_on_the_shipped_weights_scale_too():
    labeller = quick_training(WEAK_EM, ball_datalist("."), finetune=True).parser.get_parsed_content("em#labeller")
    proposals = Nodules.of([(0, 0, 0), (0, 0, 50), (0, 0, 100)], 6.0, [0.9, 0.02, 0.0001])
    labels = labelled(labeller, WeakScan((WeakLabel((), 0),)), [[1, 0, 0]], proposals=proposals)
    assert (heights(labels.ignore), heights(labels.false_positives)) == ([50], [100])


def test_the_slices_of_a_label_with_a_doubtful_pick_give_no_negatives(labeller):
    labels = labelled(labeller, WeakScan((WeakLabel((), 0),)), [[1, 0, 0, 0]], [[0.6, 0, 0, 0]])
    assert labels.unknown_z_mm.tolist() == [[-13, 13]]


def test_a_labels_runner_up_is_unknown_whatever_its_score(labeller):
    labels = labelled(labeller, WeakScan((WeakLabel((), 0),)), [[1, 0, 0, 0]], [[0.8, 0.2, 0, 0]])
    assert heights(labels.ignore) == [0, 50]


@pytest.mark.parametrize(
    ("weak", "unknown"),
    [
        (WeakScan((WeakLabel((), 95),)), [[82, 108]]),
        (WeakScan((), other_z_mm=(95,)), [[82, 108]]),
        (WeakScan((WeakLabel((), 70, diameter_mm=45.0),)), [[25, 115]]),
        (WeakScan((), unlocated=True), [[-np.inf, np.inf]]),
    ],
    ids=["an unmatched label", "a dropped label", "a mass", "a nodule with no slice"],
)
def test_whatever_is_reported_and_not_found_gives_no_negatives(labeller, weak, unknown):
    labels = labelled(labeller, weak, np.zeros((len(weak.labels), 4)))
    assert labels.unknown_z_mm.tolist() == unknown
    assert 100 not in heights(labels.false_positives)


def test_a_mass_that_is_picked_is_neither_a_nodule_nor_background(labeller):
    mass = Nodules.of((0, 0, 0), 60.0, 0.9)
    labels = labelled(labeller, WeakScan((WeakLabel((), 0),)), [[1]], proposals=mass)
    assert not len(labels.nodules)
    assert labels.ignore.diameter_mm[0] > 60


def test_labels_that_pick_one_proposal_merge(labeller):
    weak = WeakScan((WeakLabel((), 0), WeakLabel((), 50)))
    labels = labelled(labeller, weak, [[0.5, 0, 0.5, 0], [0, 0, 1, 0]])
    assert (heights(labels.nodules), labels.nodules.score.tolist()) == ([0, 50], [0.5, 1])
