import pytest
from label_helpers import NODULE, OTHER, assert_labels, only, volume

from custom_components.errors import InputError

PLACE = "case1,-18,80,-135"


@pytest.fixture(autouse=True)
def _scan():
    volume()


def two_rows(column, first, second):
    return f"id,x,y,z,size,{column}\n{PLACE},8,{first}\ncase1,3,70,-126,6,{second}\n"


@pytest.mark.parametrize(
    "cells",
    [
        ("Nodule present (Y/N)", "Y", "N"),
        ("Is nodule (1=yes)", "1", "0"),
        ("has_nodule", "1", "0"),
        ("true_positive", "TRUE", "FALSE"),
        ("is_excluded", "0", "1"),
        ("Finding", "Lung nodule", "Thyroid nodule"),
        ("Type", "solid", "calcified plaque"),
    ],
)
def test_a_row_that_is_no_lung_nodule_is_none(cells):
    assert_labels(only(two_rows(*cells)), [NODULE])


@pytest.mark.parametrize(
    "cells",
    [("Status", "confirmed", "false positive"), ("Abnormality", "nodule", "atelectasis"), ("Include", "Y", "N")],
)
def test_a_column_that_may_hold_classes_is_asked_about(cells):
    with pytest.raises(InputError, match=f"--column '.*={cells[0]}'"):
        only(two_rows(*cells))
    assert len(only(two_rows(*cells), columns=["class="])["box"]) == 2


def test_an_unknown_class_beside_nodules_needs_a_choice():
    table = two_rows("Type", "nodule", "mucus plug")
    with pytest.raises(InputError, match="--select"):
        only(table)
    assert_labels(only(table, select=["nodule"]), [NODULE])


@pytest.mark.parametrize(
    "cells",
    [
        ("Category", "Lung-RADS 2", "Lung-RADS 4A"),
        ("Label", "Left lung", "Right upper lobe"),
        ("Finding", "solid", "opacity right upper lobe"),
        ("Comment", "spiculated", "near a vessel"),
    ],
)
def test_a_place_or_a_remark_drops_no_row(cells):
    assert_labels(only(two_rows(*cells)), [NODULE, [*OTHER, 6]])


@pytest.mark.parametrize("column", ["prob", "Confidence", "score"])
def test_another_detectors_table_needs_review(column):
    with pytest.raises(InputError, match="--reviewed"):
        only(two_rows(column, 0.9, 0.4))
    assert len(only(two_rows(column, 5, 3))["box"]) == 2


def test_ditto_marks_swallow_no_row():
    with pytest.raises(InputError, match="quotation mark"):
        only(two_rows("Comment", '"', '"'))


def test_a_second_nodule_in_one_row_is_refused_but_a_boxs_corners_are_not():
    with pytest.raises(InputError, match="own row"):
        only(f"id,x,y,z,size,x2,y2,z2,size2\n{PLACE},8,3,70,-126,6\n")
    assert_labels(only(f"id,x,y,z,size,x1,y1,z1,x2,y2,z2\n{PLACE},8,-22,76,-139,-14,84,-131\n"), [NODULE])


@pytest.mark.parametrize("short", [0, -1])
def test_an_axis_that_was_not_measured_does_not_shrink_the_nodule(short):
    assert_labels(only(f"id,x,y,z,Long axis,Short axis\n{PLACE},8,{short}\n"), [NODULE])


def test_axes_of_which_one_states_cm_are_refused():
    with pytest.raises(InputError, match="only some"):
        only(f"id,x,y,z,Long axis (cm),Short axis\n{PLACE},1.2,0.8\n")


def test_negative_may_mean_benign():
    table = two_rows("Classification", "malignant", "negative")
    with pytest.raises(InputError, match="may mean benign"):
        only(table)
    assert len(only(table, select=["*"])["box"]) == 2
    assert_labels(only(two_rows("Classification", "nodule", "negative")), [NODULE])


@pytest.mark.parametrize("cells", [("probability", 93, 41), ("Confidence", "9%", "4 %"), ("prob_pct", 9, 4)])
def test_percentages_are_a_models_too(cells):
    with pytest.raises(InputError, match="--reviewed"):
        only(two_rows(*cells))


@pytest.mark.parametrize(
    ("column", "first", "second", "cause"),
    [
        ("Nodule?", "x", "", "yes or no in every row"),
        ("is_nodule", "1", "", "yes or no in every row"),
        ("Status", "confirmed", "deleted", "class=Status"),
        ("Comment", "", "not a nodule - vessel", "class=Comment"),
        ("Diagnosis", "solid nodule", "vessel", "class=Diagnosis"),
        ("Ground truth", "1", "0", "is_nodule=Ground truth"),
        ("Organ", "lung", "liver", "--select"),
        ("Unit", "mm", "cm", "holds 'cm'"),
        ("conf", "0.93", "0.2", "--reviewed"),
        ("pred_score", "0.93", "0.2", "--reviewed"),
        ("logit", "3.9", "-2.2", "--reviewed"),
    ],
)
def test_a_column_that_puts_a_row_in_doubt_stops_it(column, first, second, cause):
    with pytest.raises(InputError, match=cause):
        only(two_rows(column, first, second))


@pytest.mark.parametrize(
    ("column", "first", "second", "count"),
    [("Deleted", "0", "1", 1), ("Comment", "new nodule", "next to a vessel", 2), ("Unit", "mm", "ICU", 2)],
)
def test_a_column_that_leaves_no_doubt_is_heeded(column, first, second, count):
    assert len(only(two_rows(column, first, second))["box"]) == count
