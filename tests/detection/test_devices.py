"""What goes wrong on other machines: a GPU without kernels or memory, a broken OpenVINO, no NCCL, mixed devices."""

import sys

import numpy as np
import pytest
import torch
from second_device import SECOND, second_device

from custom_components import devices, ranks
from custom_components.detection import Tiling, TorchRuntime
from custom_components.detection.runtimes import openvino_compiler
from helpers import BALL, BUNDLES, TORCH, WEAK_EM, ball_datalist, ball_scan, parsed, quick_training


def found_by(detector, scan):
    return detector.detect(scan, detector.find_lungs(scan))


@pytest.mark.parametrize("name", ["auto", "cuda", "cuda:0"])
def test_a_gpu_that_torch_has_no_kernels_for_gives_a_notice_and_the_cpu(name, monkeypatch, caplog):
    def no_kernel(device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nadvice")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "_try_a_convolution", no_kernel)
    assert devices.choose_device(name) == torch.device("cpu")
    assert "no kernel image" in caplog.text


def test_each_rank_takes_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(devices, "_try_a_convolution", lambda device: None)
    monkeypatch.setenv("LOCAL_RANK", "2")
    assert devices.choose_device("cuda") == torch.device("cuda:2")


@pytest.mark.parametrize(("has_nccl", "backend"), [(True, "cpu:gloo,cuda:nccl"), (False, "gloo")])
def test_nccl_is_asked_for_only_where_it_exists(has_nccl, backend, monkeypatch):
    def refuse(backend, **_):
        raise LookupError(backend)

    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(torch.distributed, "init_process_group", refuse)
    with pytest.raises(LookupError, match=f"^{backend}$"):
        ranks.rank_count()


def test_an_openvino_that_does_not_import_gives_one_notice_and_the_same_result(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "openvino", None)
    openvino_compiler._import_openvino.cache_clear()
    scan = ball_scan(BALL)
    fallen_back, plain = (found_by(parsed(WEAK_EM, "detector", **runtime), scan) for runtime in ({}, TORCH))
    assert list(fallen_back.rows()) == list(plain.rows())
    assert caplog.text.count("OpenVINO cannot be used") == 1


class SmallMemory(TorchRuntime):
    def __init__(self, voxels):
        super().__init__()
        self.voxels = voxels

    def prepare(self, network, example, any_size=True):
        forward = super().prepare(network, example)

        def bounded(image, *others):
            if image[0].numel() > self.voxels:
                raise torch.OutOfMemoryError
            return forward(image, *others)

        return bounded


def test_a_gpu_that_runs_out_of_memory_gets_smaller_tiles(caplog):
    scan = ball_scan(BALL, (140, 56, 28))
    detector = parsed(WEAK_EM, "detector", **TORCH, **{"detector#masses": None})
    expected = found_by(detector, scan)[:1]
    detector.runtime = SmallMemory(300_000)
    detector.tiling = Tiling(halo=16)
    np.testing.assert_allclose(found_by(detector, scan)[:1].boxes(), expected.boxes(), atol=0.1)
    assert "ran out of memory" in caplog.text
    detector.runtime = SmallMemory(0)
    with pytest.raises(torch.OutOfMemoryError):
        found_by(detector, scan)


def test_the_stand_in_for_a_gpu_refuses_what_a_gpu_does():
    with second_device():
        there = torch.ones(2).to(SECOND)
        assert (there + there).cpu().tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(2)
        with pytest.raises((RuntimeError, TypeError)):
            there.numpy()


@pytest.mark.parametrize("bundle", BUNDLES)
def test_detection_mixes_no_devices(bundle):
    scan = ball_scan(BALL, (84, 56, 28))
    expected = found_by(parsed(bundle, "detector", **TORCH), scan)[:1]
    with second_device():
        found = found_by(parsed(bundle, "detector", device=SECOND), scan)[:1]
    np.testing.assert_allclose(found.boxes(), expected.boxes(), atol=0.05)


@pytest.mark.parametrize("bundle", BUNDLES)
def test_training_mixes_no_devices(bundle):
    device = {"_target_": "torch.device", "type": SECOND}
    settings = {"device": device, "train#dataloader#pin_memory": False, "finetune": True, "epochs": 1}
    with second_device():
        training = quick_training(bundle, ball_datalist("."), **settings)
        training.run()
    assert next(training.network_def.parameters()).device.type == SECOND
    assert all(tensor.isfinite().all() for tensor in torch.load("out/run-001/model_final.pt").values())
