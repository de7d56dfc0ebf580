from pathlib import Path

import pytest
from label_helpers import CENTER, FAINT, NODULE, OTHER, assert_labels, decisions, items, judged, markups, only, volume

from custom_components.errors import InputError
from custom_components.io import read_scan
from custom_components.outputs.report import voxels_digest

HERE = CENTER.tolist()
THERE = OTHER.tolist()


@pytest.fixture(autouse=True)
def _scans():
    volume("case1")
    volume("case2")


@pytest.mark.parametrize(
    ("read", "missed", "complete"), [(True, False, True), (False, False, False), (True, True, False)]
)
def test_only_a_scan_that_was_read_and_lacks_no_nodule_is_background(read, missed, complete):
    path = decisions(
        "any name.json", judged(HERE, "accepted"), judged(THERE, "rejected"), read=read, missed_nodule=missed
    )
    item = only(path)  # The scan that nobody reviewed is left out.
    assert_labels(item, [NODULE])
    assert_labels(item, [[*THERE, 8]], "negative")
    assert_labels(item, [FAINT], "ignore")
    assert item.get("complete", True) == complete


@pytest.mark.parametrize(
    "other", [judged(HERE, "", source="label"), judged(HERE, "unsure"), judged([-14.0, 80.0, -135.0], "", 20)]
)
def test_a_rejected_finding_in_a_possible_nodule_is_no_negative(other, caplog):
    item = only(decisions("d.json", judged(HERE, "rejected"), other))
    assert ("negative" in item, len(item["ignore"])) == (False, 2)
    assert "1 rejected finding of case1 cannot be used as background" in caplog.text


def test_readers_vote_and_to_leave_a_finding_alone_is_no_vote():
    decisions("all/a.json", judged(HERE, "accepted"), judged(THERE, "rejected"), reader="A")
    decisions("all/b.json", judged(HERE, "rejected"), judged(THERE, ""), reader="B", read=False)
    item = only("all")
    assert_labels(item, [NODULE])
    assert_labels(item, [[*THERE, 8]], "negative")
    assert "complete" not in item
    strict = only("all", min_readers=2)
    assert_labels(strict, [])
    assert_labels(strict, [NODULE, FAINT], "ignore")


def test_two_saves_of_one_reader_must_agree():
    for name in ("decisions.json", "decisions (1).json"):
        decisions(f"all/{name}", judged(HERE, "accepted"))
    assert_labels(only("all"), [NODULE])
    decisions("all/decisions (2).json", judged(HERE, "rejected"))
    with pytest.raises(InputError, match="Keep only the latest"):
        items("all")


def test_files_of_different_scans_with_one_id_are_refused():
    for reader in "AB":
        decisions(f"all/{reader}.json", reader=reader, voxels_digest=reader)
    with pytest.raises(InputError, match="different scans that share the id case1"):
        items("all")


def test_decisions_are_refused_for_another_scan_of_the_same_id():
    own = voxels_digest(read_scan("scans/case1.nii"))
    assert_labels(only(decisions("d.json", judged(HERE, "accepted"), voxels_digest=own)), [NODULE])
    with pytest.raises(InputError, match="such as case1, were made on other images"):
        items(decisions("d.json", judged(HERE, "accepted"), voxels_digest=own[::-1]))


def test_a_markup_on_a_rejected_finding_is_reported(caplog):
    decisions("all/decisions.json", judged(HERE, "rejected"))
    markups("all/case1.mrk.json", {"type": "ROI", "center": HERE, "size": [8, 8, 8]})
    assert "negative" not in only("all")
    assert "1 rejected finding of case1 cannot be used as background" in caplog.text


def test_a_markup_beside_the_decisions_adds_a_missed_nodule():
    decisions("all/decisions.json", judged(THERE, "accepted"))
    markups("all/case1.mrk.json", {"type": "ROI", "center": HERE, "size": [8, 8, 8]})
    assert_labels(only("all"), [NODULE, [*THERE, 8]])


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ('"accepted"', '"yes"', "'yes' in case1 is not a decision"),
        ('"read": true', '"read": "no"', "true or false"),
        ('"diameter_mm": 8.0', '"diameter_mm": -1', "positive diameter"),
        ("-18.0", "NaN", "not a position"),
        ('"unlisted"', '"other"', "lacks 'unlisted'"),
        ('"version": 1', '"version": 2', "version 2"),
        ('"case1"', '"case9"', "matches a scan"),
        ("}]}", "", "damaged"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(right, wrong, cause):
    path = Path(decisions("d.json", judged(HERE, "accepted")))
    path.write_text(path.read_text().replace(right, wrong))
    with pytest.raises(InputError, match=cause):
        items(path)
