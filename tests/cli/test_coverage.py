"""What users are told of a scan that does not show two whole lungs."""

import json
from pathlib import Path

import pydicom
import pytest
from chest_edits import BOTH, Chest

from custom_components.api import CoverageWarning, NoduleFinder
from custom_components.geometry import grid_affine
from custom_components.io import Scan
from custom_components.phantoms import write_dicom_series, write_nifti
from helpers import BUNDLES, nodules_command, read_rows

CUT = "the scan shows only part of the lungs: they are cut off at the top and at the base"


@pytest.fixture(scope="module")
def slab(phantom):
    """The slices round the largest nodule."""
    scan = phantom.scan
    middle = round((phantom.nodules.center_lps_mm[-1, 2] - scan.affine[2, 3]) / scan.affine[2, 2])
    return Scan(scan.hu[..., middle - 10 : middle + 10], scan.affine @ grid_affine((0, 0, middle - 10), 1))


@pytest.fixture(scope="module")
def abdomen(phantom):
    body = Chest.of(phantom.scan).filled(BOTH).cropped(z=(-9, 0.2))
    return body.with_ball((20, -30, -95), 50, hu=-1000).with_ball((20, -30, -95), 10).scan


def test_every_output_says_that_the_lungs_are_cut_off_and_gives_the_side_alone(slab):
    write_dicom_series(slab, Path("in"))
    assert nodules_command("detect", "in", "--out", "out") == 0
    (scan,) = read_rows("out/scans.csv")
    assert (scan["status"], scan["message"]) == ("ok", CUT)
    assert CUT in Path("out/report.html").read_text()
    best = read_rows("out/findings.csv")[0]
    side = "Right" if float(best["coordX"]) < 0 else "Left"
    assert best["estimated_lobe"] == side[0]
    markups = json.loads(next(Path("out/markups").iterdir()).read_text())["markups"]
    assert markups[0]["controlPoints"][0]["description"].endswith(f", {side.lower()} lung")
    texts = [str(element.value) for element in pydicom.dcmread(next(Path("out/sr").iterdir())).iterall()]
    assert side in texts
    assert any(text.endswith(f"Note: {CUT}.") for text in texts)


def test_python_warns_and_keeps_the_note(slab):
    with pytest.warns(CoverageWarning, match=CUT):
        found = NoduleFinder()(slab)
    assert len(found)
    assert found.notes == found[:1].notes == (CUT,)


@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_lump_in_an_abdomens_gas_is_no_finding(abdomen, bundle):
    write_nifti(abdomen, Path("abdomen.nii"))
    assert nodules_command("detect", "abdomen.nii", "--bundle", bundle, "--out", "out") == 0
    assert not read_rows("out/detections.csv")
    (scan,) = read_rows("out/scans.csv")
    assert scan["status"] == "ok"
    assert "the scan shows no lung, so nothing was searched" in scan["message"]
