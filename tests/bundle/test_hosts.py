"""The programs that run the configs: MONAI's command line, MONAI Label's trainer, and a debugger."""

import gc
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import monai.bundle
import pytest
from fire.parser import DefaultParseValue

from custom_components.api import NoduleFinder
from custom_components.bundle.typed_text import as_typed
from custom_components.bundle_files import bundle_folder
from custom_components.errors import InputError
from custom_components.tables.datalists import read_datalist
from helpers import (
    TORCH,
    WEAK_EM,
    ball_datalist,
    ball_item,
    config_files,
    nodules_command,
    read_json,
    read_rows,
    workflow,
)

ODD_NAMES = ["batch#2", "2027_01", "1.10", "1e3", "a,b", "0x10", "007", "(a)", "{a}", "True", "a::b", "a - b"]


@pytest.mark.parametrize("name", ODD_NAMES)
@pytest.mark.parametrize("words", [["--output_dir", "{}"], ["--output-dir={}"]])
def test_a_path_is_used_as_it_was_typed(name, words):
    overrides = {"output_dir": DefaultParseValue(name)}
    assert as_typed({}, overrides, [word.replace("{}", name) for word in words]) == {"output_dir": Path(name)}


@pytest.mark.parametrize(
    ("text", "meant"),
    [("'a#b'", Path("a#b")), ("['a#b', 'c']", [Path("a#b"), Path("c")]), ("[1, 2]", [1, 2]), ("@weights", "@weights")],
)
def test_monais_own_syntax_still_holds(text, meant):
    assert as_typed({}, {"dataset_dir": DefaultParseValue(text)}, ["--dataset_dir", text]) == {"dataset_dir": meant}


@pytest.mark.parametrize(("words", "parsed"), [(["--dataset_dir"], True), (["--dataset_dir", "[2027_01]"], [202701])])
def test_a_path_that_cannot_be_told_is_refused(words, parsed):
    with pytest.raises(InputError, match="--dataset_dir"):
        as_typed({}, {"dataset_dir": parsed}, words)


def test_the_command_line_and_python_both_search_the_folder_that_was_named():
    ball_item("batch", "wrong"), ball_item("batch#2", "right")
    command = [sys.executable, "-m", "monai.bundle", "run", "--config_file", *config_files(WEAK_EM, "inference")]
    done = subprocess.run([*command, "--dataset_dir", "batch#2", "--output_dir", "2027_01"], capture_output=True)
    assert done.returncode == 0, done.stderr
    workflow(WEAK_EM, "inference", dataset_dir="batch#2", output_dir="out#1", **TORCH).run()
    for results in ("2027_01", "out#1"):
        assert [row["seriesuid"] for row in read_rows(f"{results}/scans.csv")] == ["right"]


def test_the_train_command_takes_paths_and_settings():
    ball_datalist("list#1")
    settings = ["patches_per_epoch=2", "patch_size=32", "num_workers=0", "loss#box_weight=0.7", "cache_dir=1.10"]
    options = ["--bundle", WEAK_EM, "--finetune", "--epochs", 1, *(f"--set={setting}" for setting in settings)]
    assert nodules_command("train", "list#1/datalist.json", "--out", "$2027_01", *options) == 0
    config = read_json("$2027_01/run-001/settings.json")["config"]
    assert (config["loss"]["box_weight"], config["learning_rate"]) == (0.7, 0.0002)
    assert Path("1.10").is_dir()


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--set=epoch=1", "did you mean 'epochs'"),
        ("--set=epochs", "NAME=VALUE"),
        ("--set=los#box_weight=1", "does not exist"),
        ("--set=detector#size_weight=0", "size_weight"),
        ("--device=gpu", "must be auto, cpu"),
        ("--device=cuda:9", "no device cuda:9"),
    ],
)
def test_a_wrong_option_of_train_is_one_line(option, cause, capsys):
    assert nodules_command("train", ball_datalist("."), "--out", "out", option) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize("launched", [False, True])
def test_only_monai_labels_launcher_lets_a_training_replace_the_bundles_weights(launched, monkeypatch):
    root = Path(shutil.copytree(bundle_folder(WEAK_EM), Path("app/model", WEAK_EM))).resolve()
    served = root / "models/model.pt"
    before = served.read_bytes()
    if launched:
        monkeypatch.setenv("MONAI_LABEL_APP_DIR", "app")
    loader = {"_target_": "CheckpointLoader", "load_path": str(served), "load_dict": {"model": "$@network"}}
    handlers = [loader, *read_json(root / "configs/train.json")["train"]["handlers"]]
    supplied = {"train#handlers": handlers, "train#dataset#data": read_datalist(ball_datalist(".")).training}
    small = {"train#trainer#max_epochs": 1, "patches_per_epoch": 2, "patch_size": 32, "num_workers": 0, **TORCH}
    config = str(root / "configs/train.json")
    monai.bundle.run("", config_file=config, logging_file=False, **supplied, **small)  # Slicer sends an empty run id.
    (run,) = (root / "runs" if launched else Path("runs", WEAK_EM)).glob("run-*")
    assert served.read_bytes() == ((run / "model.pt").read_bytes() if launched else before)
    assert (root / "models/model.earlier-1.pt").exists() == launched
    assert read_json(run / "settings.json")["config"]["initial_weights"] == hashlib.sha256(before).hexdigest()
    assert handlers[-1]["_target_"].endswith("Checkpoints")  # MONAI Label uses its list again.


def test_under_monai_label_each_rank_chooses_its_own_device():
    parser = monai.bundle.ConfigParser()
    parser.read_config(config_files(WEAK_EM, "train"))
    parser["device"] = "cuda:0"
    monai.bundle.ConfigParser.export_config_file(parser.config, "monailabel_train.json")
    parser.read_config(["monailabel_train.json", *config_files(WEAK_EM, "multi_gpu_train")])
    assert parser["device"] == read_json(*config_files(WEAK_EM, "train"))["device"]


def test_the_python_interface_leaves_the_interpreter_alone_also_under_a_debugger(monkeypatch):
    monkeypatch.delattr(sys.modules["__main__"], "__spec__")  # as pdb does
    before = sys.excepthook, gc.get_freeze_count(), gc.get_threshold()
    NoduleFinder()
    assert (sys.excepthook, gc.get_freeze_count(), gc.get_threshold()) == before
