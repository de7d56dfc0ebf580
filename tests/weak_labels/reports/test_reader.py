from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from custom_components.weak_labels.reports import read_report
from custom_components.weak_labels.reports.references import mark_references
from custom_components.weak_labels.reports.sentences import sentences_of

SHORT = {"U": "LUL+LINGULA", "R": "RUL+RML+RLL", "L": "LUL+LINGULA+LLL", "?": ""}
TYPES = {"s": "solid", "p": "part-solid", "g": "ground-glass"}


def cases(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.replace("\\n", "\n").rsplit(" =>", 1) for line in lines if not line.startswith("# ")]


PLACED = cases("sentences.txt")
DESCRIBED = cases("described_sentences.txt")
VARIED = cases("varied_reports.txt")


def expected(labels):
    """Lobes, series, image, size and type."""
    for label in labels.split():
        place, *details = label.split(",")
        lobes, _, reference = place.partition("@")
        series, _, image = reference.rpartition(":")
        names = "+".join(SHORT.get(name, name) for name in lobes.split("+")).split("+")
        size = next((float(detail) for detail in details if detail not in TYPES), None)
        kind = next((TYPES[detail] for detail in details if detail in TYPES), None)
        yield frozenset(filter(None, names)), int(series) if series else None, int(image), size, kind


def labels_of(text):
    for one in read_report(text):
        if not one.reason:
            size = None if one.diameter_is_limit else one.diameter_mm
            yield frozenset(one.lobes), one.series_number, one.slice_number, size, one.type


def places(labels):
    return [label[:3] for label in labels]


@pytest.mark.parametrize(("name", "total"), [("unseen_sentences.txt", 209), ("varied_reports.txt", 228)])
def test_precision_and_recall(name, total):
    """A label is right only if its lobes, series and image all are."""
    found = Counter()
    wanted = Counter()
    for text, labels in cases(name):
        found.update((text, place) for place in places(labels_of(text)))
        wanted.update((text, place) for place in places(expected(labels)))
    right = (found & wanted).total()
    assert wanted.total() == total
    assert right / found.total() >= 0.97
    assert right / total >= 0.95


@pytest.mark.parametrize(("text", "labels"), PLACED)
def test_lobes_and_images(text, labels):
    assert places(labels_of(text)) == places(expected(labels))


@pytest.mark.parametrize(("text", "labels"), DESCRIBED)
def test_sizes_and_types_as_well(text, labels):
    assert list(labels_of(text)) == list(expected(labels))


@pytest.mark.parametrize(
    ("rest", "hidden"),
    [
        ("Other scattered nodules are stable.", True),
        ("A 4 mm LLL nodule is stable.", True),
        ("A LLL mass is stable.", True),
        ("Calcified granuloma in the lingula.", True),
        ("LLL nodule (4.87).", True),
        ("No new nodules. Thyroid nodule. Pelvic mass.", False),
        ("The LLL nodule has resolved.", False),
        ("It measures 6 mm.", False),
        ("\nIMPRESSION: Stable right upper lobe nodule.", False),
    ],
)
def test_which_sentences_leave_a_nodule_unplaced(rest, hidden):
    mentions = read_report(f"6 mm RUL nodule (4:87). {rest}")
    assert any(mention.reason and mention.is_nodule for mention in mentions) == hidden


def test_sentences_with_no_lung_nodule_and_no_image_are_not_listed():
    rest = "Heart normal. No new nodules. Mild emphysema. Thyroid nodule. Signed 1/2/2024 16:08."
    assert [mention.reason for mention in read_report(f"HISTORY: Nodule.\nFINDINGS: RUL nodule (4:87). {rest}")] == [""]
    assert [mention.reason for mention in read_report(rest)] == ["the report mentions no lung nodule"]


@pytest.mark.parametrize(
    ("aside", "private"),
    [
        ("in Mr PHANTOM, born 1950,", ["phantom", "1950"]),
        ("discussed with zzyzx van der phantom", ["zzyzx", "van", "phantom"]),
        ("shown to dr new and to Dr. Lung", ["new", "lung"]),
        ("shown to long and small", ["long", "small"]),
        ("sent to a.new@lung.example and https://example.org/seen", ["@", "new", "lung", "example", "seen"]),
        ("of müller-øst, 李", ["ller", "st,", "李"]),
        ("of a 93 year old, record 7654321, phone (555) 555-0123", ["93", "765", "555", "0123"]),
    ],
)
def test_only_known_words_of_a_sentence_are_shown(aside, private):
    (mention,) = read_report(f"PATIENT: Phantom, Chest\nFINDINGS: The 6 mm RUL nodule {aside} is unchanged.")
    assert "the 6 mm rul nodule" in mention.text
    assert [word for word in private if word in mention.text] == []


def assert_each_image_is_mentioned_once(text):
    references = [one for sentence in sentences_of(text) for one in mark_references(sentence.text.lower())[1]]
    cited = Counter(image.number for reference in references for image in reference if image.number is not None)
    assert Counter(one.slice_number for one in read_report(text) if one.slice_number is not None) == cited


def test_every_cited_image_ends_as_a_label_or_with_a_reason():
    for text, _ in [*PLACED, *DESCRIBED, *VARIED]:
        assert_each_image_is_mentioned_once(text)


@given(st.lists(st.sampled_from([word for text, _ in PLACED + DESCRIBED for word in text.split(" ")]), max_size=30))
def test_no_order_of_words_loses_an_image(words):
    assert_each_image_is_mentioned_once(" ".join(words))


def test_a_sentence_past_the_limit_is_skipped_and_the_rest_is_read():
    endless, placed = read_report("a nodule in the right upper and " * 3000 + "so on. LLL nodule (4:9).")
    assert ("over the limit" in endless.reason, endless.is_nodule) == (True, True)
    assert (placed.reason, placed.lobes, placed.slice_number) == ("", ("LLL",), 9)
