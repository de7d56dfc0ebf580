from dataclasses import replace

import numpy as np
import pytest

from custom_components.metrics import Froc, ScanHits, compare_frocs, score_froc


def cohort(count, seed=0, gain=0.0):
    """Scans that differ much in difficulty. ``gain`` raises the score of every nodule."""
    rng = np.random.default_rng(seed)
    return [
        ScanHits(rng.normal(2, 1.5, 2) + gain, np.full(2, 8.0), rng.normal(0, 1, 12), 14, 0, 0, seriesuid=f"s{number}")
        for number in range(count)
    ]


def compared(first, second, thresholds=(1.0, 1.0)):
    return compare_frocs(Froc(first), Froc(second), thresholds, np.random.default_rng(0))


def scored(scans, threshold=None):
    return score_froc(Froc(scans), np.random.default_rng(0), threshold)


def intervals(figures):
    both = {**figures, **{f"at {key}": value for key, value in figures["at_threshold"].items()}}
    return {key: value for key, value in both.items() if key.endswith("interval")}


def test_the_same_marks_differ_by_nothing():
    comparison = compared(cohort(20), cohort(20))
    assert comparison["cpm_difference"] == 0
    assert [np.abs(bounds).max() for bounds in intervals(comparison).values()] == [0] * 4


def test_swapping_negates_and_each_side_is_its_own_score():
    forth = compared(cohort(20), cohort(20, seed=1), (1.0, 1.5))
    back = compared(cohort(20, seed=1), cohort(20), (1.5, 1.0))
    assert forth["first"] == back["second"] == scored(cohort(20), 1.0)
    assert forth["cpm_difference"] == -back["cpm_difference"] == forth["second"]["cpm"] - forth["first"]["cpm"] != 0
    for key, bounds in intervals(forth).items():
        np.testing.assert_allclose(bounds, -np.flip(intervals(back)[key], axis=-1), atol=1e-12)


def test_pairing_shows_a_gain_that_the_two_intervals_hide():
    comparison = compared(cohort(40), cohort(40, gain=0.2))
    assert comparison["first"]["cpm_interval"][1] > comparison["second"]["cpm"]
    assert 0 < comparison["cpm_difference_interval"][0] < comparison["cpm_difference"]


def test_other_scans_cannot_be_paired():
    with pytest.raises(ValueError, match="same scans"):
        compared(cohort(6), cohort(6)[::-1])


def test_copies_of_a_patients_scan_do_not_narrow_the_interval():
    once = [replace(scan, patient=scan.seriesuid) for scan in cohort(12)]
    copies = [replace(scan, seriesuid=f"{scan.seriesuid}-{copy}") for copy in range(4) for scan in once]
    assert scored(copies)["patients"]["all"] == 12
    np.testing.assert_allclose(scored(copies)["cpm_interval"], scored(once)["cpm_interval"])
    strangers = scored([replace(scan, patient="") for scan in copies])
    assert np.ptp(strangers["cpm_interval"]) < 0.6 * np.ptp(scored(once)["cpm_interval"])


def test_the_order_of_the_scans_changes_nothing():
    assert scored(cohort(12)) == scored(cohort(12)[::-1])


@pytest.mark.parametrize(
    "scans", [cohort(1), cohort(4), [replace(scan, patient=str(place % 4)) for place, scan in enumerate(cohort(40))]]
)
def test_too_few_patients_give_no_interval(scans):
    comparison = compared(scans, scans)
    assert comparison["first"]["cpm"] > 0
    assert {*intervals(comparison).values(), *intervals(comparison["first"]).values()} == {None}


def test_each_figure_needs_enough_of_the_patients_that_it_rests_on():
    clear = [replace(scan, nodule_score=np.empty(0), nodule_diameter_mm=np.empty(0)) for scan in cohort(30)[2:]]
    partial = [replace(scan, false_positive_score=np.empty(0), complete=False) for scan in cohort(30)[2:]]
    for others, given in ((clear, "at false_positives_per_scan_interval"), (partial, "at sensitivity_interval")):
        assert [key for key, bounds in intervals(scored(cohort(2) + others)).items() if bounds] == [given]


def test_finding_every_nodule_is_not_certainty():
    score = scored(cohort(10, gain=100))
    np.testing.assert_allclose(score["cpm_interval"], [0.6915, 1], atol=1e-4)  # Clopper and Pearson's for 10 of 10


@pytest.mark.parametrize(("rate", "threshold"), [(0, 0.9), (0.5, 0.7), (1, 0.7), (1.5, 0.3), (9, 0.2)])
def test_the_threshold_for_a_rate_is_the_lowest_that_keeps_to_it(rate, threshold):
    one = ScanHits(np.array([0.9, 0.7, -np.inf]), np.ones(3), np.array([0.8, 0.5]), 4, 0, 0)
    other = ScanHits(np.array([0.3]), np.ones(1), np.array([0.5, 0.2]), 3, 0, 0)
    assert Froc([one, other]).threshold_for(rate) == threshold
