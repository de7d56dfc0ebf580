import json

import pytest

from custom_components.errors import InputError
from custom_components.phantoms import write_dicom_series
from custom_components.tables.datalists import item_id, item_is_complete, read_datalist
from helpers import BALL, ball_scan


def listed(folder, *items):
    for item in items:
        (folder / item["image"]).parent.mkdir(parents=True, exist_ok=True)
        (folder / item["image"]).touch()
    (folder / "list.json").write_text(json.dumps({"training": [{"box": [], **item} for item in items]}))
    return read_datalist(folder / "list.json").training


def test_an_item_is_complete_unless_it_says_otherwise(tmp_path):
    items = listed(tmp_path, {"image": "a.nii"}, {"image": "b.nii", "complete": False})
    assert list(map(item_is_complete, items)) == [True, False]


@pytest.mark.parametrize("value", ["false", 0, None])
def test_complete_must_be_a_boolean(tmp_path, value):
    with pytest.raises(InputError, match="true or false"):
        listed(tmp_path, {"image": "a.nii", "complete": value})


def test_items_with_no_id_get_one_each_and_never_a_folders_name(tmp_path):
    uid = write_dicom_series(ball_scan(BALL), tmp_path / "Doe_Jane")
    (tmp_path / "Roe_John").mkdir()
    images = ["a/ct.nii", "b/CT.nii.gz", "c/other.nii", "Doe_Jane", "Roe_John"]
    ids = list(map(item_id, listed(tmp_path, *({"image": image} for image in images))))
    assert len({name.lower() for name in ids}) == 5
    assert ids[2:4] == ["other", uid]
    assert "Roe" not in ids[4]
