"""The installed command reads a single scan in another process, and loads less of MONAI. Neither may show."""

import multiprocessing
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from custom_components.anatomy import FindLungs
from custom_components.cli import main
from custom_components.cli.start_up import _HeadStart, _open
from custom_components.geometry import grid_affine
from custom_components.phantoms import write_dicom_series, write_nifti
from helpers import BALL, HEADER, ball_scan, read_json

NODULES = Path(sys.executable).with_name("nodules")


@pytest.mark.parametrize("command", ["detect", "measure"])
def test_a_fresh_process_gives_the_same_results(command, phantom):
    uid = write_dicom_series(phantom.scan, Path("scan"), "one")
    rows = "".join(f"{uid},{x},{y},{z},{diameter}\n" for (x, y, z), diameter, _ in phantom.nodules.rows())
    Path("points.csv").write_text(HEADER + rows)
    arguments = [command, "scan", "--annotations", "points.csv", "--out"]
    subprocess.run([NODULES, *arguments, "fresh"], check=True)
    assert main([*arguments, "here"]) == 0
    assert {path.name for path in Path("fresh").iterdir()} == {path.name for path in Path("here").iterdir()}
    for table in Path("here").glob("*.csv"):
        assert table.read_text() == Path("fresh", table.name).read_text()


def test_run_json_gives_the_precision_that_was_asked_for():
    write_nifti(ball_scan(BALL), Path("ball.nii"))
    assert main(["detect", "ball.nii", "--precision", "float32", "--out", "out"]) == 0
    record = read_json("out/run.json")
    assert record["precision"] == "float32"
    assert record["settings"]["masses"]["runtime"]["precision"] == "float32"


def test_lungs_that_were_found_ahead_serve_only_the_same_voxels_and_finder():
    write_nifti(ball_scan(BALL), path := Path("ball.nii"))
    started = _HeadStart([path], lambda: _open([path]))
    scan = started.sources()[0].read()
    assert started.lungs(FindLungs(), scan) is not None
    assert started.lungs(FindLungs(margin_mm=5), scan) is None
    assert started.lungs(FindLungs(), replace(scan, affine=scan.affine @ grid_affine(1, 1))) is None
    scan.hu[0, 0, 0] += 1
    assert started.lungs(FindLungs(), scan) is None


def test_the_scans_are_still_found_if_the_other_process_dies():
    write_nifti(scan := ball_scan(BALL), path := Path("ball.nii"))
    receiving, sending = multiprocessing.Pipe(duplex=False)
    sending.close()
    started = _HeadStart([path], receiving.recv)
    assert started.sources()[0].read().hu.shape == scan.hu.shape
    assert started.lungs(FindLungs(), scan) is None


def test_a_killed_command_leaves_no_process_behind():
    write_nifti(ball_scan(BALL), Path("ball.nii"))  # more than a pipe holds
    program = """
import os, signal
from custom_components.cli import start_up
start_up.import_monai_for_inference = lambda: os.kill(os.getpid(), signal.SIGKILL)
start_up.head_start(["ball.nii"]).__enter__()
"""
    # The output ends only when every process that holds it has ended.
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (-9, b"")


def test_what_is_left_out_of_monais_import_is_there_for_whoever_asks():
    program = """
import sys
from custom_components.cli.start_up import UNUSED_IN_INFERENCE, import_monai_for_inference
import_monai_for_inference()
import custom_components.bundle.launching
assert not {*UNUSED_IN_INFERENCE, "sympy"} & set(sys.modules)
import matplotlib.figure, scipy.signal, torch.utils.tensorboard
from torch.distributed.optim import DistributedOptimizer
"""
    subprocess.run([sys.executable, "-c", program], check=True)
