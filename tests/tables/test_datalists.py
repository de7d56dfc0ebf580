import json

import pytest

from custom_components.errors import InputError
from custom_components.tables.datalists import item_is_complete, read_datalist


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
