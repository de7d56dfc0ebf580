import pytest
from label_helpers import NODULE, OTHER, assert_labels, items, only, series, volume

from custom_components.errors import InputError

HERE, THERE = "-18,80,-135", "3,70,-126"


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("Mean diameter", "8"),
        ("Diameter (cm)", "0.8"),
        ("size", "0.8 cm"),
        ("Size (mm)", "9 x 7"),
        ("Size", "0.9 \u00d7 0.7 cm"),
        ("Radius", "4"),
        ("Volume (mm\u00b3)", "268.08"),
        ("volume_ml", "0.26808"),
        ("Long axis [cm],Short axis [cm]", "0.9,0.7"),
        ("LongAxisDiameter,ShortAxisDiameter", "8,"),
        ("w,h,d", "9,9,6"),
        ("Length,Width", "9,7"),
        ("diameter,volume", ",268.08"),
        ("diameter,Height", "8,175"),
    ],
)
def test_every_way_to_give_a_size(columns, cells):
    volume()
    assert_labels(only(f"id,x,y,z,{columns}\ncase1,{HERE},{cells}\n"), [NODULE], within_mm=0.01)


@pytest.mark.parametrize(("column", "cell"), [("diameter", "2.4"), ("diameter_mm", "0.8"), ("volume", "0.27")])
def test_centimetres_with_no_unit_are_refused(column, cell):
    volume()
    with pytest.raises(InputError, match="not cm"):
        items(f"id,x,y,z,{column}\ncase1,{HERE},{cell}\n")


@pytest.mark.parametrize(
    ("column", "nodule", "other"),
    [
        ("Nodule", "1", "0"),
        ("Nodule (Y/N)", "Y", "N"),
        ("is_nodule", "TRUE", "false"),
        ("False positive", "", "yes"),
        ("Label", "Solid nodule", "non-nodule"),
        ("Type", "GGO", "Lymph node"),
        ("Finding", "part-solid", "vessel"),
    ],
)
def test_a_row_that_is_no_nodule(column, nodule, other):
    volume()
    item = only(f"id,x,y,z,size,{column}\ncase1,{HERE},8,{nodule}\ncase1,{THERE},5,{other}\n")
    assert_labels(item, [NODULE])
    assert item["ignore"] == []


@pytest.mark.parametrize(("column", "first", "second"), [("Nodule", 1, 2), ("label", 0, 0), ("Type", "solid", "other")])
def test_columns_that_only_number_or_describe_nodules(column, first, second):
    volume()
    assert len(only(f"id,x,y,z,size,{column}\ncase1,{HERE},8,{first}\ncase1,{THERE},5,{second}\n")["box"]) == 2


@pytest.mark.parametrize(("first", "second"), [("1", "0"), ("2", "7"), ("nodule", "Streifen")])
def test_unclear_classes_must_be_chosen(first, second):
    volume()
    table = f"id,x,y,z,size,class\ncase1,{HERE},8,{first}\ncase1,{THERE},5,{second}\n"
    with pytest.raises(InputError, match="--select"):
        items(table)
    assert_labels(only(table, select=[first]), [NODULE])
    assert len(only(table, columns=["class="])["box"]) == 2
    with pytest.raises(InputError, match="names no segment or class"):
        items(table, select=[first, "typo"])


def test_an_excluded_row_is_ignored():
    volume()
    item = only(f"id,x,y,z,size,Excluded\ncase1,{HERE},8,\ncase1,{THERE},5,yes\n")
    assert_labels(item, [NODULE])
    assert_labels(item, [[*OTHER, 5]], "ignore")


def test_repeated_rows_count_once():
    volume()
    assert_labels(only(f"id,x,y,z,size\ncase1,{HERE},8\ncase1,{HERE},8\ncase1,-18.2,80,-135,7.5\n"), [NODULE])


def test_the_user_names_the_columns():
    volume()
    table = f"Fall,Links,Hinten,Oben,Durchmesser (cm),size\ncase1,{HERE},0.8,512\n"
    with pytest.raises(InputError, match="--column"):
        items(table)
    columns = ["seriesuid=Fall", "coordX=links", "coordY=Hinten", "coordZ=Oben", "diameter_mm=Durchmesser (cm)"]
    assert_labels(only(table, columns=columns), [NODULE])
    with pytest.raises(InputError, match="no column named 'Leser'"):
        items(table, columns=[*columns, "reader=Leser"])


def test_points_are_read_only_when_asked_and_sized_from_the_scan():
    volume()
    table = f"id,x,y,z,Groesse\ncase1,{HERE},8\n"
    with pytest.raises(InputError, match="lacks diameter_mm"):
        items(table)
    assert_labels(only(table, columns=["diameter_mm="]), [NODULE], within_mm=0.7)


def test_detections_are_no_labels_until_reviewed():
    volume()
    table = f"seriesuid,coordX,coordY,coordZ,diameter_mm,probability\ncase1,{HERE},8,0.93\n"
    with pytest.raises(InputError, match="--reviewed"):
        items(table)
    assert_labels(only(table, reviewed=True), [NODULE])


def test_only_some_nodules_are_labelled():
    for name in "abc":
        volume(name)
    found = items(f"id,x,y,z,size,complete\na,{HERE},8,no\nb,{HERE},8,yes\n")
    assert {name: item.get("complete", True) for name, item in found.items()} == {"a": False, "b": True, "c": True}
    assert only(f"id,x,y,z,size\na,{HERE},8\n", incomplete=True)["complete"] is False


def test_lndbs_merged_table():
    volume("LNDb-0012")
    table = (
        "LNDbID,RadID,RadFindingID,FindingID,x,y,z,AgrLevel,Nodule,Volume,Text\n"
        f'12,"1,3","1,1",1,{HERE},2,1,268.08,5\n12,2,1,2,{THERE},1,1,65.45,4\n12,2,2,3,9,9,9,0,0,14.137,0\n'
    )
    assert_labels(only(table), [NODULE, [*OTHER, 5]])
    agreed = only(table, min_readers=2)
    assert_labels(agreed, [NODULE])
    assert_labels(agreed, [[*OTHER, 5]], "ignore")


def test_lndbs_table_of_each_reader():
    volume("LNDb-0012")
    table = (
        "LNDbID,RadID,FindingID,x,y,z,Nodule,Volume,Text\n"
        f"12,1,1,-19,80,-135,1,179.6,5\n12,2,1,-17,80,-135,1,381.7,5\n12,2,2,{THERE},1,65.45,4\n"
    )
    assert_labels(only(table, min_readers=2), [NODULE])


def test_tianchi_2019():
    volume("318818")
    rows = f"318818,{HERE},7,7,10,1\n318818,{THERE},9,4,5,5\n318818,{THERE},6,6,5,32\n"
    assert_labels(only("seriesuid,coordX,coordY,coordZ,diameterX,diameterY,diameterZ,label\n" + rows), [NODULE])


def test_dlcs():
    volume("DLCS_0007")
    item = only(
        "patient-id,nodule_id,ct_nifti_file,coordX,coordY,coordZ,w,h,d,Malignant_lbl,benchmark_split\n"
        f"DLCS_0007,DLCS_0007_01,DLCS_0007.nii.gz,{HERE},8.5,8.5,7,0,train\n"
    )
    assert_labels(item, [NODULE])
    assert item["patient"] == "DLCS_0007"


def test_luna25_gives_points_whatever_their_malignancy_and_not_every_nodule():
    volume("1.2.840.1.2.55.1")
    volume("1.2.840.1.2.55.2")
    item = only(
        "PatientID,SeriesInstanceUID,StudyDate,CoordX,CoordY,CoordZ,LesionID,AnnotationID,NoduleID,label,"
        f"Age_at_StudyDate,Gender\n100001,1.2.840.1.2.55.1,19990102,{HERE},1,100001_1_19990102,100001_1,0,60,Male\n"
    )
    assert_labels(item, [NODULE], within_mm=0.7)
    assert (item["complete"], item["patient"]) == (False, "100001")


def test_lidcs_size_list_counts_its_readers():
    series(PatientID="LIDC-IDRI-0042", SeriesNumber=3000579)
    table = (
        "case,scan,roi,volume,eq. diam.,x loc.,y loc.,slice no.,,nodIDs,,,,,,\n"
        "42,3000579,1,268,8.0,16,40,11,,Nodule 001,0,MI1,,,,\n42,3000579,2,65,5.0,44,20,17,,IL2,,,,,,\n"
    )
    item = only(table, min_readers=3)
    assert_labels(item, [NODULE])
    assert_labels(item, [[*OTHER, 5]], "ignore")


def test_agreement_needs_readers():
    volume()
    with pytest.raises(InputError, match="name no readers"):
        items(f"id,x,y,z,size\ncase1,{HERE},8\n", min_readers=2)


def test_a_published_tables_ids_as_pandas_saves_them():
    volume("LNDb-0001")
    assert_labels(only(f"LNDbID,x,y,z,Nodule,Volume\n1.0,{HERE},1.0,268.1\n"), [NODULE])
