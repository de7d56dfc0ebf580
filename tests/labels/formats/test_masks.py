import json
import shutil
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
from label_helpers import AFFINE, CENTER, NODULE, OTHER, SHAPE, assert_labels, ball, items, mask, only, volume, written

from custom_components.errors import InputError
from custom_components.geometry import grid_affine
from custom_components.geometry.frames import LPS_FROM_RAS
from custom_components.io import Scan
from custom_components.phantoms import write_nifti


@pytest.fixture(autouse=True)
def _scan():
    volume()


def segmentation(layers, *names, corner=(0, 0, 0)):
    """As Slicer saves one: each of ``names`` is a name, a layer and a value."""
    affine = AFFINE @ grid_affine(corner, 1)
    directions = np.vstack([np.full((layers.ndim - 3, 3), np.nan), affine[:3, :3].T])
    header = {"space": "left-posterior-superior", "space directions": directions, "space origin": affine[:3, 3]}
    for number, fields in enumerate(names):
        header |= {
            f"Segment{number}_{key}": one for key, one in zip(("Name", "Layer", "LabelValue"), fields, strict=True)
        }
    nrrd.write("case1.seg.nrrd", layers.astype(np.uint8), header)
    return "case1.seg.nrrd"


@pytest.mark.parametrize(
    ("value", "kind"), [(65536, np.int32), (-1, np.int8), (2**31, np.uint32), (255, np.uint8), (0.5, np.float32)]
)
def test_any_value_of_any_type(value, kind):
    mask("case1.nii", ball().astype(kind) * kind(value))
    assert_labels(only("case1.nii"), [NODULE])


def test_whole_numbers_in_a_scaled_type():
    values = ball() * 1.0 + ball(OTHER, 6) * 7.0
    nibabel.save(nibabel.Nifti1Image(values, LPS_FROM_RAS @ AFFINE, dtype=np.uint8), "case1.nii")
    assert nibabel.load("case1.nii").dataobj.slope != 1
    assert_labels(only("case1.nii"), [NODULE, [*OTHER, 6]])


def test_probabilities_and_organs_are_no_masks():
    mask("case1.nii", ball() * np.random.default_rng(0).random(SHAPE))
    with pytest.raises(InputError, match="whole numbers"):
        items("case1.nii")
    write_nifti(Scan(np.ones((20, 20, 20), np.uint8), grid_affine(0, 8)), Path("case1.nii"))
    with pytest.raises(InputError, match="--select"):
        items("case1.nii")


def test_specks_are_ignored_findings():
    values = ball()
    values[40:42, 10, 3] = True
    mask("case1.nii", values)
    item = only("case1.nii")
    assert_labels(item, [NODULE])
    assert len(item["ignore"]) == 1


@pytest.mark.parametrize("second", ["speckle", "half", "core", "rim"])
def test_a_tumour_in_two_segments_is_one_nodule(second):
    tumour = ball(diameter=14)
    part = {
        "speckle": np.random.default_rng(0).random(SHAPE) < 0.06,
        "half": np.indices(SHAPE)[0] > 16,
        "core": ball(diameter=7),
        "rim": ~ball(diameter=13) & (np.indices(SHAPE)[2] % 3 == 0),
    }[second]
    mask("case1.nii", (tumour * (1 + part)).astype(np.uint8))
    item = only("case1.nii")
    assert_labels(item, [[*CENTER, 14]])
    assert item["ignore"] == []


def test_two_nodules_that_touch_stay_two():
    beside = np.add(CENTER, (7.5, 0, 0))
    mask("case1.nii", np.maximum(ball() * 1, ball(beside) * 2).astype(np.uint8))
    assert_labels(only("case1.nii"), [NODULE, [*beside, 8]])
    assert_labels(only("case1.nii", select=["2"]), [[*beside, 8]])


def test_layers_and_names_of_a_segmentation():
    layers = np.stack([ball() + 2 * ball(OTHER, 6), ball(diameter=4)])
    path = segmentation(layers, ("Nodule", 0, 1), ("Vessel", 0, 2), ("solid core", 1, 1))
    assert_labels(only(path), [NODULE])
    assert_labels(only(path, select=["vess*"]), [[*OTHER, 6]])
    with pytest.raises(InputError, match=r"'Nodule', 'Thing'.*--select"):
        items(segmentation(layers[0], ("Nodule", 0, 1), ("Thing", 0, 2)))


def test_segments_that_are_named_after_readers_are_counted():
    layers = np.stack([ball(diameter=7), ball(diameter=9) | ball(OTHER, 6)])
    item = only(segmentation(layers, ("Reader 1", 0, 1), ("Reader 2", 1, 1)), min_readers=2)
    assert_labels(item, [NODULE])
    assert_labels(item, [[*OTHER, 6]], "ignore")


def test_one_slice_and_one_empty_voxel():
    disc = ball()[8:25, 30:51, 10:11]
    expected = [[*CENTER, np.cbrt(6 / np.pi * disc.sum() * np.linalg.det(AFFINE))]]
    assert_labels(only(segmentation(disc, ("Segment_1", 0, 1), corner=(8, 30, 10))), expected)
    write_nifti(Scan(disc.astype(np.uint8), AFFINE @ grid_affine((8, 30, 10), 1)), Path("case1.nii"))
    assert_labels(only("case1.nii"), expected)
    assert only(segmentation(np.zeros((1, 1, 1))))["box"] == []


def test_nnunets_layout_with_its_names():
    Path("scans/case1.nii").unlink()
    volume("imagesTr/lung_001_0000")
    volume("imagesTr/lung_002_0000")
    written("scans/dataset.json", json.dumps({"labels": {"background": 0, "lung": 1, "nodule": 2}}))
    mask("scans/labelsTr/lung_001.nii.gz", (1 + ball()).astype(np.uint8))
    mask("scans/labelsTr/lung_002.nii.gz", np.ones(SHAPE, np.uint8))
    found = items("scans/labelsTr")
    assert_labels(found.pop("lung_001_0000"), [NODULE])
    assert {name: item["box"] for name, item in found.items()} == {"lung_002_0000": []}


@pytest.mark.parametrize("start", ["labels/case1/segmentations/", "labels/case1_"])
def test_a_file_for_each_structure(start):
    mask(f"{start}lung_nodules.nii.gz", ball())
    mask(f"{start}trachea.nii.gz", ball(OTHER, 6))
    assert_labels(only("labels"), [NODULE])
    mask(f"{start}stomach.nii.gz", ball(OTHER, 6))
    with pytest.raises(InputError, match="--select"):
        items("labels")
    assert_labels(only("labels", select=["lung_nod*"]), [NODULE])


@pytest.mark.parametrize("background", [255, -1024, -1])
def test_a_background_other_than_zero(background):
    mask("case1.nii", np.where(ball(), 1, background).astype(np.int16))
    assert_labels(only("case1.nii"), [NODULE])
    mask("case1.nii", np.where(ball(), 0, background).astype(np.int16))
    with pytest.raises(InputError, match="0 for background"):
        items("case1.nii")


def test_a_zip_file_among_the_labels_must_be_unpacked():
    mask("labels/case1.nii", ball())
    Path(shutil.make_archive("more", "zip", "labels")).rename("labels/more.zip")
    assert_labels(only("labels"), [NODULE])
    mask("labels/case1.nii", ball(OTHER))
    with pytest.raises(InputError, match="unpack it"):
        items("labels")


@pytest.mark.parametrize("background", [-1000, -1024, -32768])
@pytest.mark.parametrize("value", [40, 100, 1000, -100])
@pytest.mark.parametrize("folder", ["scans", "labels"])
def test_any_value_on_a_background_of_air(folder, value, background):
    mask(f"{folder}/case1_mask.nii", np.where(ball(), value, background).astype(np.int16))
    assert_labels(only(folder), [NODULE])


def test_a_mask_on_air_may_be_cropped_or_padded():
    cropped = np.where(ball(), 100, -1024).astype(np.int16)[11:22, 32:49, 8:13]
    cropped[:2, :2] = -3024
    write_nifti(Scan(cropped, AFFINE @ grid_affine((11, 32, 8), 1)), Path("case1.nii"))
    assert_labels(only("case1.nii"), [NODULE])
    mask("case1.nii", np.where(ball(diameter=60), ball(), -1024).astype(np.int16))
    assert_labels(only("case1.nii"), [NODULE])


def test_a_piece_of_ct_on_air_is_refused():
    hu = np.random.default_rng(0).integers(-600, 100, SHAPE)
    mask("case1.nii", np.where(ball(), hu, -1024).astype(np.int16))
    with pytest.raises(InputError, match="neither a scan nor a mask"):
        items("case1.nii")


@pytest.mark.parametrize("name", ["labels/case1_pred", "labels/predictions/case1", "nnunet/case1"])
def test_predicted_masks_are_no_labels_until_reviewed(name):
    written("nnunet/predict_from_raw_data_args.json", "{}")
    mask(f"{name}.nii", ball())
    with pytest.raises(InputError, match="--reviewed"):
        items(name.partition("/")[0])
    assert_labels(only(name.partition("/")[0], reviewed=True), [NODULE])


def test_masks_that_are_all_named_as_something_else():
    mask("labels/case1_vessel.nii", ball())
    with pytest.raises(InputError, match=r"'vessel'.*--select"):
        items("labels")
    assert_labels(only("labels", select=["vessel"]), [NODULE])


def test_a_table_of_labels_among_masks_is_not_passed_over():
    mask("labels/case1.nii", ball())
    written("labels/ages.csv", "id,age\ncase1,60\n")
    assert_labels(only("labels"), [NODULE])
    written("labels/more.csv", "id,x,y,z,size\ncase1,3,70,-126,6\n")
    with pytest.raises(InputError, match="table of labels among"):
        items("labels")
