"""Both bundles in a real MONAI Label server, over its HTTP API."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import httpx
import numpy as np
import pytest
import torch

from custom_components.api import NoduleFinder
from custom_components.geometry import Nodules
from custom_components.io import read_scan
from custom_components.phantoms import write_nifti
from helpers import BALL, BUNDLES, ROOT, ball_scan, labelled_nodules

pytestmark = pytest.mark.monai_label


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("label")
    write_nifti(ball_scan(BALL), folder / "studies/ball.nii.gz")
    write_nifti(ball_scan(Nodules.of()), folder / "studies/clear.nii.gz")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["bash", ROOT / "scripts/monai_label.sh", folder / "studies", folder / "app", str(port)]
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=900, trust_env=False) as client,
    ):
        try:
            while "Uvicorn running" not in (said := (folder / "server.log").read_text()):
                assert process.poll() is None, said
                time.sleep(0.5)
            yield client
        finally:
            process.terminate()
    shutil.rmtree(folder / "app")


def boxes(server, bundle, image=None, file=None, **options):
    query, files = (
        {"output": "json", **({"image": image} if image else {})},
        file and {"file": (file.name, file.read_bytes())},
    )
    reply = server.post(f"/infer/{bundle}", params=query, data={"params": json.dumps(options)}, files=files)
    return np.reshape(reply.raise_for_status().json()["box"], (-1, 6))


def test_both_bundles_are_served_with_a_threshold_and_to_no_other_web_page(server):
    reply = server.get("/info/", headers={"Origin": "http://elsewhere.invalid"})
    assert "access-control-allow-origin" not in reply.headers
    for bundle in BUNDLES:
        assert reply.json()["models"][bundle]["type"] == "detection"
        assert 0 < reply.json()["models"][bundle]["config"]["threshold"] < 1
        assert bundle in reply.json()["trainers"]


def test_each_bundle_finds_the_nodules_of_a_real_scan_at_their_patient_coordinates(server, real_data):
    series = real_data / "scans/validation/LIDC-IDRI-0005"
    write_nifti(scan := read_scan(series), path := Path("chest.nii"))
    for bundle in BUNDLES:
        served, direct = boxes(server, bundle, file=path, threshold=0.5), NoduleFinder(bundle)(scan)
        np.testing.assert_allclose(served, direct[direct.score >= 0.5].boxes(), atol=0.01)
        assert labelled_nodules(real_data, series).contain(served[:, :3]).any(axis=1).all()


@pytest.mark.parametrize("bundle", BUNDLES)
def test_the_threshold_can_be_changed_and_a_scan_may_have_no_finding(server, bundle):
    np.testing.assert_allclose(boxes(server, bundle, "ball"), BALL.boxes(), atol=1.5)
    assert len(boxes(server, bundle, "ball", threshold="1.0")) == 0
    assert len(boxes(server, bundle, "clear")) == 0


@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_corrected_box_trains_weights_that_the_next_inference_uses(server, folder, bundle):
    models = folder / "app/model" / bundle / "models"
    shipped, before = (models / "model.pt").read_bytes(), boxes(server, bundle, "ball")
    markups = {"markups": [{"type": "ROI", "center": BALL.center_lps_mm[0].tolist(), "size": [12, 12, 12]}]}
    label = {"label": ("ball.json", json.dumps(markups))}
    server.put("/datastore/label", params={"image": "ball", "tag": "final"}, files=label).raise_for_status()
    options = {"max_epochs": 1, "val_split": 0, "run_id": ""}  # Slicer sends an empty run id.
    server.post(f"/train/{bundle}", params={"run_sync": True}, json=options).raise_for_status()

    assert (models / "model.earlier-1.pt").exists(), (folder / "server.log").read_text()[-5000:]
    assert (models / "model.earlier-1.pt").read_bytes() == shipped
    (run,) = (models.parent / "runs").glob("run-*")
    torch.testing.assert_close(torch.load(models / "model.pt"), torch.load(run / "model.pt"))
    assert not (models.parent / "runs/phantoms").exists()
    after = boxes(server, bundle, "ball")
    assert after[0, 3] > before[0, 3] + 0.1
    np.testing.assert_allclose(
        after[0], NoduleFinder(bundle, run / "model.pt")(folder / "studies/ball.nii.gz").boxes()[0], atol=0.01
    )
