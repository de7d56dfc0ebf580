import json
from pathlib import Path

import numpy as np
import pytest
import torch

from custom_components.bundle_files import bundle_folder
from custom_components.cli import main
from custom_components.geometry import indices_from_lps
from custom_components.tables.datalists import DataList, item_is_complete, read_datalist, write_datalist
from helpers import BUNDLES, FPN, HEADER, ROOT, WEAK_EM, ball_datalist, ball_item, read_json, script

SHIPPED_AS = {"masses": "masses.pt"}
QUICK = ["--epochs", "1", "--patches_per_epoch", "2", "--patch_size", "32", "--detector#runtime#_target_"]
QUICK.append("custom_components.detection.TorchRuntime")


@pytest.mark.parametrize("name", [*BUNDLES, "masses"])
def test_each_recipe_trains_from_a_users_list(name):
    reducer = ["--reducer_epochs", "1", "--cubes_per_epoch", "4"] if name == FPN else []
    said = script("train_shipped.py", name, ball_datalist("."), "--out", "o", "--num_workers", "0", *QUICK, *reducer)
    assert "Validation" not in said
    trained = torch.load(max(Path("o").glob("run-*/model_final.pt")))
    shipped = torch.load(bundle_folder(FPN if name == FPN else WEAK_EM) / "models" / SHIPPED_AS.get(name, "model.pt"))
    assert {key: value.shape for key, value in trained.items()} == {key: value.shape for key, value in shipped.items()}


def test_the_training_data_holds_no_validation_patient_and_the_measured_cubes_are_off_centre(real_data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from real_data import cancer_items, cube_items, cube_rows, cut_off_centre, row_nodule, scan_items

    cancers, measured = cancer_items(real_data), cube_rows(real_data, "validation")
    training = [*scan_items(real_data, "train"), *cancers, *cube_items(real_data)]
    held_out = {one["patient"] for one in [*measured, *scan_items(real_data, "validation")]}
    assert (len(training), len(measured)) == (6 + 5 + 914, 110)
    assert held_out.isdisjoint(item["patient"] for item in training)
    assert not any(map(item_is_complete, cancers))
    for row in measured[:10]:
        cube = cut_off_centre(real_data, row)
        assert np.linalg.norm(indices_from_lps(cube.affine, row_nodule(row).center_lps_mm) - 19.5) > 3


def test_cross_validation_keeps_its_folds_apart_pools_them_and_resumes():
    write_datalist(Path("list.json"), DataList([{**ball_item(".", f"s{n}", seed=n), "fold": n} for n in (0, 4, 7)]))
    write_datalist(Path("outside.json"), DataList([ball_item(".", "outside")]))
    words = "list.json", "--bundle", WEAK_EM, "--outside", "outside.json", "--out", "o", *QUICK
    assert "3 nodules in 3 scans" in script("cross_validate.py", *words)
    for fold, parts in {0: ["s7", "s4", "s0"], 4: ["s0", "s7", "s4"], 7: ["s4", "s0", "s7"]}.items():
        train, test = (read_datalist(f"o/fold-{fold}/{name}.json") for name in ("train", "test"))
        assert [item["seriesuid"] for item in train.training + train.validation + test.validation] == parts
    assert json.loads(Path("o/outside_cpm.json").read_text())["cpm_by_fold"].keys() == {"0", "4", "7"}
    assert "Epoch" not in script("cross_validate.py", *words)
    Path("labels.csv").write_text(HEADER + "".join(f"s{n},6,122,-274,9\n" for n in (0, 4, 7)))
    assert main(["score", "o/detections.csv", "--annotations", "labels.csv", "--out", "scored"]) == 0
    assert read_json("scored/froc.json")["sensitivity"] == read_json("o/froc.json")["sensitivity"]
