import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from custom_components.geometry import Nodules
from custom_components.labels.score_tables import frocs_of_submissions
from custom_components.labels.submissions import Submission
from custom_components.metrics import FALSE_POSITIVE_RATES, Froc, match_marks, score_froc
from custom_components.outputs.score_texts import describe_score
from custom_components.outputs.scores import write_score

NONE = Nodules.of()


def on_a_line(xs, diameter=10.0, score=1.0):
    return Nodules.of([(x, 0, 0) for x in xs], diameter, score)


def test_the_official_figures(real_data):
    tables = ("deeplung_dpn26_submission", "annotations", "annotations_excluded", "seriesuids")
    detections, *others = (real_data / "luna16" / f"{name}.csv" for name in tables)
    (froc,) = frocs_of_submissions([Submission(detections)], *others)
    score = score_froc(froc, np.random.default_rng(0))
    official = [0.692243, 0.768971, 0.823777, 0.865093, 0.892917, 0.917369, 0.933390]
    assert np.round(score["sensitivity"], 6).tolist() == official
    assert round(score["cpm"], 6) == 0.841966
    assert score["counts"] == {
        "scans": 888,
        "nodules": 1186,
        "found": 1136,
        "missed": 50,
        "marks": 52708,
        "false_positives": 46078,
        "marks_on_excluded": 5308,
        "repeat_hits": 186,
    }
    intervals = [
        (0.64, 0.74),
        (0.73, 0.81),
        (0.79, 0.85),
        (0.84, 0.89),
        (0.87, 0.92),
        (0.90, 0.94),
        (0.91, 0.95),
    ]
    np.testing.assert_allclose(score["sensitivity_interval"], intervals, atol=0.011)


def test_a_hit_lies_strictly_within_the_radius():
    hits = match_marks(on_a_line([5, 104.999], score=[0.9, 0.8]), on_a_line([0, 100]), NONE)
    assert hits.nodule_score.tolist() == [-np.inf, 0.8]
    assert hits.false_positive_score.tolist() == [0.9]


def test_shared_repeated_and_excluded_marks():
    marks = on_a_line([3, -1, 50, 80], score=[0.6, 0.9, 0.95, 0.5])
    hits = match_marks(marks, on_a_line([0, 6]), on_a_line([0, 50]))
    assert hits.nodule_score.tolist() == [0.9, 0.6]
    assert (hits.repeat_hits, hits.marks_on_excluded, hits.false_positive_score.tolist()) == (1, 1, [0.5])


@pytest.mark.parametrize(("scores", "kept"), [(range(100), 100), (range(150), 100), ([*[5] * 98, *[1] * 3], 98)])
def test_only_marks_above_the_101st_are_kept(scores, kept):
    assert match_marks(on_a_line(scores, score=list(scores)), NONE, NONE).marks == kept


@given(st.integers(0, 2**31))
def test_the_curve_equals_one_drawn_threshold_by_threshold(seed):
    rng = np.random.default_rng(seed)
    scans = []
    for nodules in (4, *rng.integers(0, 4, 5)):
        places = rng.integers(0, 12, rng.integers(0, 20)) * 20
        marks = on_a_line(places, score=rng.integers(0, 12, len(places)) / 12)  # with many ties
        scans.append(match_marks(marks, on_a_line(np.arange(nodules) * 20), NONE))
    true = np.concatenate([scan.nodule_score for scan in scans])
    false = np.concatenate([scan.false_positive_score for scan in scans])
    thresholds = [2, *np.arange(12)[::-1] / 12]
    curve = (
        [(false >= at).sum() / len(scans) for at in thresholds],
        [(true >= at).mean() for at in thresholds],
    )
    np.testing.assert_allclose(Froc(scans).sensitivity(), np.interp(FALSE_POSITIVE_RATES, *curve))


def test_scans_with_nothing_in_them_still_divide_the_false_positives():
    one = match_marks(on_a_line([50, 0], score=[0.9, 0.8]), on_a_line([0]), NONE)
    empty = match_marks(NONE, NONE, NONE)
    assert Froc([one]).sensitivity().tolist() == [0, 0, 0, 1, 1, 1, 1]
    assert Froc([one, empty, empty, empty]).sensitivity().tolist() == [0, 1, 1, 1, 1, 1, 1]


def test_sensitivity_by_size_and_no_figure_without_nodules():
    scan = match_marks(on_a_line([100]), on_a_line([0, 100], diameter=[4, 25]), NONE)
    groups = score_froc(Froc([scan]), np.random.default_rng(0))["by_size"]
    assert [(group["nodules"], group["cpm"]) for group in groups] == [(1, 0), (0, None), (0, None), (1, 1)]


def test_an_incomplete_scan_gives_nodules_but_no_false_positives():
    crop = match_marks(on_a_line([50, 0], score=[0.99, 0.8]), on_a_line([0]), NONE, complete=False)
    whole = match_marks(on_a_line([50], score=0.9), NONE, NONE)
    assert crop.false_positive_score.tolist() == []
    assert Froc([whole, *[crop] * 7]).sensitivity().tolist() == [0, 0, 0, 1, 1, 1, 1]


def test_complete_and_incomplete_scans_are_resampled_apart():
    scans = [match_marks(NONE, NONE, NONE, complete=number % 4 == 0) for number in range(12)]
    rng = np.random.default_rng(0)
    draws = np.array([Froc(scans).patients.draw(rng) for _ in range(20)])
    assert set(draws[:, ::4].sum(axis=1)) == {3}
    assert set(draws.sum(axis=1)) == {12}
    assert draws.std(axis=0).all()


def test_with_no_complete_scan_nodules_are_counted_and_there_is_no_cpm(tmp_path):
    froc = Froc([match_marks(on_a_line([0, 50]), on_a_line([0, 100]), NONE, complete=False)])
    score = write_score(tmp_path, froc)
    assert np.isnan(froc.cpm)
    assert (score["cpm"], score["cpm_interval"], score["incomplete_scans"]) == (None, None, 1)
    assert "1 of 2 nodules were found" in describe_score(score)
