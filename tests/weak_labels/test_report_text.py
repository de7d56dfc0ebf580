from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from custom_components.weak_labels.report_text import read_report

SHORT = {"U": "LUL+LINGULA", "R": "RUL+RML+RLL", "L": "LUL+LINGULA+LLL", "?": ""}


def cases(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.replace("\\n", "\n").rsplit(" =>", 1) for line in lines if not line.startswith("# ")]


CASES = cases("sentences.txt")


def expected(labels):
    for label in labels.split():
        lobes, _, place = label.partition("@")
        series, _, image = place.rpartition(":")
        names = "+".join(SHORT.get(name, name) for name in lobes.split("+"))
        yield tuple(filter(None, names.split("+"))), int(series) if series else None, int(image)


def labels_of(text):
    return [(one.lobes, one.series_number, one.slice_number) for one in read_report(text) if not one.reason]


def test_precision_and_recall_on_unseen_sentences():
    """A label is right only if its lobes, series and image all are."""
    right = given = wanted = 0
    for text, labels in cases("unseen_sentences.txt"):
        found, truth = (
            Counter((frozenset(lobes), *rest) for lobes, *rest in some) for some in (labels_of(text), expected(labels))
        )
        right, given, wanted = right + (found & truth).total(), given + found.total(), wanted + truth.total()
    assert wanted == 209
    assert right / given >= 0.98
    assert right / wanted >= 0.90


@pytest.mark.parametrize(("text", "labels"), CASES)
def test_each_sentence(text, labels):
    assert labels_of(text) == list(expected(labels))
    assert read_report(text)  # What gives no label is listed all the same.


@pytest.mark.parametrize(
    ("text", "diameter"),
    [
        ("RUL nodule, 9 x 12 mm (4:87).", 12),
        ("1.2 cm RUL nodule (4:87).", 12),
        ("RUL nodule, 6 mm, previously 2 mm, series 4 image 87.", 6),
        ("RUL nodule, 2 mm (4:87), previously 6 mm.", 2),
        ("RUL nodule has grown from 2 mm to 6 mm (4:87).", 6),
        ("RUL nodule under 3 mm (4:87).", 2.99),
        ("RUL nodule 2 mm from the pleura (4:87).", None),
    ],
)
def test_sizes(text, diameter):
    assert [mention.diameter_mm for mention in read_report(text) if not mention.reason] == [diameter]


@pytest.mark.parametrize(
    ("rest", "hidden"),
    [
        ("Other scattered nodules are stable.", True),
        ("A 4 mm LLL nodule is stable.", True),
        ("No new nodules. Thyroid nodule.", False),
        ("The LLL nodule has resolved.", False),
        ("\nIMPRESSION: Stable right upper lobe nodule.", False),
    ],
)
def test_which_sentences_leave_a_nodule_unplaced(rest, hidden):
    mentions = read_report(f"6 mm RUL nodule (4:87). {rest}")
    assert any(mention.reason and mention.is_nodule for mention in mentions) == hidden


def test_names_in_a_report_are_not_repeated():
    mentions = read_report(
        "PATIENT: Phantom, Chest\nDOB: 1/2/1950\nFINDINGS: RUL nodule (4:87).\nSigned by Phantom.\n"
        "The nodule in Mr PHANTOM, born 1950, is stable."
    )
    assert not any("phantom" in mention.text.lower() or "1950" in mention.text for mention in mentions)


@given(st.lists(st.sampled_from([word for text, _ in CASES for word in text.split(" ")]), max_size=30))
def test_a_label_always_cites_a_number_from_the_text(words):
    text = " ".join(words)
    assert all(str(image) in text or "-" in text or " to " in text for *_, image in labels_of(text))


def test_a_sentence_past_the_limit_is_skipped_and_the_rest_is_read():
    endless, placed = read_report("a nodule in the right upper and " * 3000 + "so on. LLL nodule (4:9).")
    assert ("over the limit" in endless.reason, endless.is_nodule) == (True, True)
    assert (placed.reason, placed.lobes, placed.slice_number) == ("", ("LLL",), 9)
