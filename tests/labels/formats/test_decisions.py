import json
from pathlib import Path

import pytest
from label_helpers import CENTER, NODULE, OTHER, assert_labels, items, markups, only, volume, written

from custom_components.errors import InputError

HERE = CENTER.tolist()
THERE = OTHER.tolist()
FAINT = [10.0, 90.0, -140.0, 5.0]


@pytest.fixture(autouse=True)
def _scans():
    volume("case1")
    volume("case2")


def found(center, decision, diameter_mm=8.0, source="model"):
    sizes = {"diameter_mm": diameter_mm, "corrected_diameter_mm": None}
    return {"center_lps_mm": center, "decision": decision, "source": source, **sizes}


def decisions(path, *findings, reader="", **fields):
    scan = {"seriesuid": "case1", "read": True, "missed_nodule": False, "findings": findings, "unlisted": [FAINT]}
    content = {"format": "nodule-decisions", "version": 1, "reader": reader, "scans": [scan | fields]}
    return written(path, json.dumps(content))


@pytest.mark.parametrize(
    ("read", "missed", "complete"), [(True, False, True), (False, False, False), (True, True, False)]
)
def test_only_a_scan_that_was_read_and_lacks_no_nodule_is_background(read, missed, complete):
    path = decisions(
        "any name.json", found(HERE, "accepted"), found(THERE, "rejected"), read=read, missed_nodule=missed
    )
    item = only(path)  # The scan that nobody reviewed is left out.
    assert_labels(item, [NODULE])
    assert_labels(item, [[*THERE, 8]], "negative")
    assert_labels(item, [FAINT], "ignore")
    assert item.get("complete", True) == complete


@pytest.mark.parametrize(
    "other", [found(HERE, "", source="label"), found(HERE, "unsure"), found([-14.0, 80.0, -135.0], "", 20)]
)
def test_a_rejected_finding_in_a_possible_nodule_is_no_negative(other, caplog):
    item = only(decisions("d.json", found(HERE, "rejected"), other))
    assert ("negative" in item, len(item["ignore"])) == (False, 2)
    assert "1 rejected findings of case1 lie in another" in caplog.text


def test_readers_vote_and_to_leave_a_finding_alone_is_no_vote():
    decisions("all/a.json", found(HERE, "accepted"), found(THERE, "rejected"), reader="A")
    decisions("all/b.json", found(HERE, "rejected"), found(THERE, ""), reader="B", read=False)
    item = only("all")
    assert_labels(item, [NODULE])
    assert_labels(item, [[*THERE, 8]], "negative")
    assert "complete" not in item
    strict = only("all", min_readers=2)
    assert_labels(strict, [])
    assert_labels(strict, [NODULE, FAINT], "ignore")


def test_two_saves_of_one_reader_must_agree():
    for name in ("decisions.json", "decisions (1).json"):
        decisions(f"all/{name}", found(HERE, "accepted"))
    assert_labels(only("all"), [NODULE])
    decisions("all/decisions (2).json", found(HERE, "rejected"))
    with pytest.raises(InputError, match="Keep only the latest"):
        items("all")


def test_files_of_different_scans_with_one_id_are_refused():
    for reader in "AB":
        decisions(f"all/{reader}.json", reader=reader, voxels_digest=reader)
    with pytest.raises(InputError, match="different scans that share the id case1"):
        items("all")


def test_a_markup_on_a_rejected_finding_is_reported(caplog):
    decisions("all/decisions.json", found(HERE, "rejected"))
    markups("all/case1.mrk.json", {"type": "ROI", "center": HERE, "size": [8, 8, 8]})
    assert "negative" not in only("all")
    assert "1 rejected findings of case1 lie in another" in caplog.text


def test_a_markup_beside_the_decisions_adds_a_missed_nodule():
    decisions("all/decisions.json", found(THERE, "accepted"))
    markups("all/case1.mrk.json", {"type": "ROI", "center": HERE, "size": [8, 8, 8]})
    assert_labels(only("all"), [NODULE, [*THERE, 8]])


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ('"accepted"', '"yes"', "'yes' in case1 is no decision"),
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
    path = Path(decisions("d.json", found(HERE, "accepted")))
    path.write_text(path.read_text().replace(right, wrong))
    with pytest.raises(InputError, match=cause):
        items(path)
