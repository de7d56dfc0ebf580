import json
from pathlib import Path

from custom_components.tables.datalists import DataList, read_datalist, write_datalist
from helpers import HEADER, WEAK_EM, ball_item, script

QUICK = ["--epochs", "1", "--patches_per_epoch", "2", "--patch_size", "32", "--detector#runtime#_target_"]
QUICK.append("custom_components.detection.TorchRuntime")


def test_the_demo_finds_what_it_planted():
    table = script("demo.py", "demo").partition("Planted")[2]
    assert table.count(" mm") == 1 + 2 * 3  # The header, and three nodules beside their findings: nothing else.
    assert Path("demo/findings.png").exists()


def test_the_recipe_trains_and_scores():
    ball_item("train", "a"), ball_item("held", "b")
    Path("t.csv").write_text(HEADER + "a,6,122,-274,9\nb,6,122,-274,9\n")
    script(
        "train_shipped.py",
        WEAK_EM,
        "--train",
        "train",
        "--validation",
        "held",
        "--annotations",
        "t.csv",
        "--out",
        "o",
        *QUICK,
    )
    assert json.loads(Path("o/run-002/validation/froc.json").read_text())["counts"]["nodules"] == 1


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
