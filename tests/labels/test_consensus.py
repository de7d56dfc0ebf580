import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from custom_components.labels.consensus import consensus
from custom_components.labels.marks import Mark


def mark(x, diameter, reader):
    return Mark(np.array([x, 0.0, 0.0]), diameter, reader)


def test_readers_marks_are_averaged_and_a_finding_short_of_agreement_is_ignored():
    found = consensus([mark(0, 4, "a"), mark(4, 6, "b"), mark(2, 8, "c"), mark(30, 5, "a"), mark(31, 5, "b")], 3)
    assert found.nodules.boxes()[:, [0, 3]].tolist() == [[2, 6]]
    assert found.ignore.boxes()[:, [0, 3]].tolist() == [[30.5, 5]]


def test_neighbouring_nodules_stay_apart_though_their_balls_overlap():
    found = consensus([mark(0, 10, "a"), mark(8, 10, "a"), mark(8.5, 10, "b"), mark(1, 10, "b")], 2)
    assert found.nodules.center_lps_mm[:, 0].tolist() == [0.5, 8.25]


@given(st.lists(st.tuples(st.floats(0, 60), st.floats(3, 20), st.sampled_from("abc")), max_size=12))
def test_no_reader_votes_twice_and_repeating_marks_changes_nothing(rows):
    marks = [mark(*row) for row in rows]
    once, twice = consensus(marks, 2), consensus(marks + marks, 2)
    assert max(once.votes, default=0) <= len({one.reader for one in marks})
    assert sum(once.votes) + once.repeats == len(marks)
    np.testing.assert_array_equal(once.nodules.boxes(), twice.nodules.boxes())
