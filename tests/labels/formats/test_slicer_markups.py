import json
from pathlib import Path

import numpy as np
import pytest
from label_helpers import CENTER, NODULE, OTHER, assert_labels, decisions, items, markups, only, volume, written

from custom_components.errors import InputError
from custom_components.geometry import Nodules
from custom_components.outputs.markups import write_markups

FLIP = np.array([-1, -1, 1])


@pytest.fixture(autouse=True)
def _scan():
    volume()


def node(kind, *points, **fields):
    return {"type": kind, "controlPoints": [{"position": np.asarray(at).tolist()} for at in points], **fields}


def line(half, center=CENTER):
    return node("Line", center - np.array(half), center + np.array(half))


def roi(center=CENTER, side=8):
    return node("ROI", center, center=center.tolist(), size=[side] * 3)


def test_two_axes_are_one_readers_one_nodule():
    markups("marks/case1/L.mrk.json", line((6, 0, 0)))
    markups("marks/case1/L_1.mrk.json", line((0, 2, 0), np.add(CENTER, (3, 0, 0))))
    markups("marks/case1/L_2.mrk.json", line((0, 2.5, 0), OTHER))
    assert_labels(only("marks"), [NODULE, [*OTHER, 5]])
    with pytest.raises(InputError, match="name no readers"):
        items("marks", min_readers=2)


def test_each_readers_folder_has_a_vote():
    markups("marks/anna/case1.mrk.json", roi(side=7), roi(OTHER, 5))
    markups("marks/ben/case1.json", line((4.5, 0, 0)))
    assert_labels(only("marks", min_readers=2), [NODULE])


def test_a_curve_a_point_and_a_node_that_was_never_placed():
    turn = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    ring = OTHER + 3 * np.column_stack([np.cos(turn), np.sin(turn), 0 * turn])
    point = node("Fiducial", CENTER * FLIP, coordinateSystem="RAS")
    path = markups("case1.mrk.json", node("ClosedCurve", *ring), point, node("Line"), node("ROI", size=[0, 0, 0]))
    assert_labels(only(path), [NODULE, [*OTHER, 6]], within_mm=0.7)
    with pytest.raises(InputError, match="Angle of 3 points cannot mark a nodule"):
        items(markups("case1.mrk.json", node("Angle", *ring[:3])))


@pytest.mark.parametrize(("frame", "signs"), [("0", FLIP), ("RAS", FLIP), ("LPS", 1)])
def test_fcsv(frame, signs):
    def fcsv(*points):
        rows = [f"{n},{x},{y},{z},0,0,0,1,1,1,0,{name},," for n, (name, (x, y, z)) in enumerate(points)]
        return written("case1.fcsv", "\n".join(["# Markups fiducial file", f"# CoordinateSystem = {frame}", *rows]))

    assert_labels(only(fcsv(("F-1", CENTER * signs))), [NODULE], within_mm=0.7)
    ends = [(f"L-{n}", np.add(CENTER, (side, 0, 0)) * signs) for n, side in ((1, -4), (2, 4))]
    assert_labels(only(fcsv(*ends)), [NODULE], within_mm=0.01)


def test_the_models_own_markups_count_once_slicer_has_saved_them(caplog):
    write_markups(Path("marks"), "case1", Nodules.of([OTHER, CENTER], 8.0), "score")
    with pytest.raises(InputError, match="--reviewed"):
        items("marks")
    assert len(only("marks", reviewed=True)["box"]) == 2
    kept = json.loads(Path("marks/case1.mrk.json").read_text())["markups"][1]
    kept["controlPoints"][0]["id"] = "1"
    markups("saved/case1_roi2.mrk.json", kept)
    assert_labels(only("saved"), [NODULE])
    assert "some of the numbered ROIs are missing" in caplog.text


def test_a_new_node_under_slicers_own_name_needs_a_folder_where_there_are_several_scans():
    markups("marks/R.mrk.json", roi())
    assert_labels(only("marks"), [NODULE])
    volume("case2")
    with pytest.raises(InputError, match="'R'"):
        items("marks")


def test_a_new_node_with_no_scene_does_not_make_the_untouched_findings_background(caplog):
    markups("saved/case1/R.mrk.json", roi())
    assert_labels(only("saved"), [NODULE])
    assert only("saved")["complete"] is False
    assert "only new markups and no scene" in caplog.text
    assert "complete" not in only("saved", reviewed=True)
    decisions("saved/decisions.json", read=True)
    assert "complete" not in only("saved")


def test_a_damaged_file_is_named():
    with pytest.raises(InputError, match=r"case1\.mrk\.json: it is damaged"):
        items(written("case1.mrk.json", '{"markups": ['))


def points(*labels):
    placed = [{"label": label, "position": at.tolist()} for label, at in zip(labels, (CENTER, OTHER), strict=False)]
    return markups("marks/case1.mrk.json", {"type": "Fiducial", "controlPoints": placed})


def test_names_say_which_markups_are_nodules():
    assert_labels(only(points("F-1", "carina")), [NODULE], within_mm=0.7)
    for labels in (("RUL 6 mm", "left lower lobe"), ("case1-1", "case1-2"), ("N1", "nodule 2")):
        assert len(only(points(*labels))["box"]) == 2
    with pytest.raises(InputError, match="--select"):
        items(points("target-1", "sternum"))
    assert_labels(only("marks", select=["target"]), [NODULE], within_mm=0.7)
    markups("marks/case1.mrk.json", roi() | {"name": "big"}, roi(OTHER) | {"name": "small"})
    assert len(only("marks")["box"]) == 2
    markups("marks/case1.mrk.json", roi())
    markups("marks/case1_trachea.mrk.json", roi(OTHER))
    written("marks/case1.fcsv", "# CoordinateSystem = LPS\n1,3,70,-126,0,0,0,1,1,1,0,Carina,,")
    assert_labels(only("marks"), [NODULE])
