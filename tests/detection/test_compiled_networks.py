"""OpenVINO's networks, in int8 and float32, against torch's; and the folder that keeps them."""

import copy
import platform

import pytest
import torch
from torch import nn

from custom_components.deepem import Res18
from custom_components.detection import FusedRuntime, TorchRuntime
from custom_components.detection.detector import CORNER_TO_CORNER
from custom_components.detection.network_inputs import network_inputs
from custom_components.detection.painted_lung import painted_cubes
from custom_components.detection.runtimes import compiled_cache
from custom_components.detection.runtimes.fused_runtime import INT8_MACHINES
from custom_components.detection.runtimes.openvino_compiler import CompiledNetwork
from custom_components.errors import InputError
from custom_components.io import read_scan
from custom_components.transforms import Window
from helpers import BUNDLES, FPN, parsed

needs_int8 = pytest.mark.skipif(platform.machine() not in INT8_MACHINES, reason="int8 is used on x86 only")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled_cache, "cache_folder", lambda: tmp_path / "networks")
    return tmp_path / "networks"


@pytest.fixture
def compilations(monkeypatch):
    made, compile_one = [], CompiledNetwork.of
    monkeypatch.setattr(CompiledNetwork, "of", lambda *arguments: made.append(1) or compile_one(*arguments))
    return made


class Scaled(nn.Module):
    """Its gain is in neither its weights nor its description."""

    def __init__(self, gain=1.0):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Conv3d(1, 4, 2, 2), nn.ReLU(), nn.Conv3d(4, 5, 3, padding=1))
        self.gain = gain

    def forward(self, image):
        return self.gain * self.layers(image).flatten(2)


def example_for(network):
    cubes = Window(-1200, 600)(painted_cubes(48))
    return network_inputs(network, cubes, CORNER_TO_CORNER.expand(len(cubes), 3, 4))


def assert_equals_torch(runtime, network, atol=2e-4):
    example = example_for(network.eval())
    fused, plain = runtime.prepare(network, example), TorchRuntime().prepare(network, example)
    assert isinstance(fused, CompiledNetwork)  # and not torch, after a notice
    for shape in ((48, 32, 64), (16, 80, 32)):
        tile = network_inputs(network, torch.rand(1, 1, *shape) * 2 - 1, torch.randn(1, 3, 4) / 300)
        torch.testing.assert_close(fused(*tile), plain(*tile), atol=atol, rtol=1e-4)


@pytest.mark.parametrize("bundle", BUNDLES)
def test_in_float32_a_compiled_network_equals_torchs(bundle):
    assert_equals_torch(FusedRuntime(precision="float32"), parsed(bundle, "network"))


@pytest.mark.parametrize(("precision", "atol"), [("float32", 2e-4), ("auto", 0.05)])
def test_a_compiled_network_takes_positions_and_follows_new_weights(precision, atol):
    runtime = FusedRuntime(precision=precision)
    network = Res18(4, False, (4, 4, 8, 8), (1, 1, 1, 1), (8, 8), (1, 1), head_width=8)
    nn.init.normal_(network.heads.classification.weight)
    assert_equals_torch(runtime, network, atol)
    network.heads.classification.bias.data += 1
    assert_equals_torch(runtime, network, atol)
    assert copy.deepcopy(runtime).precision == precision


def real_cubes(real_data, size):
    paths = sorted((real_data / "cubes/train").glob("*.nii.gz"))[::40]
    middle = slice(25 - size // 2, 25 + size // 2)
    return torch.stack([torch.tensor(read_scan(path).hu[middle, middle, middle]) for path in paths])[:, None].float()


@needs_int8
@pytest.mark.parametrize("bundle", BUNDLES)
def test_int8_keeps_the_logits_and_boxes_of_real_nodules(bundle, real_data):
    detector = parsed(bundle, "detector")
    assert detector.precision() == "int8"
    images, example = detector.window(real_cubes(real_data, 48)), detector._example()
    runtimes = detector.runtime, TorchRuntime()
    rounded, exact = (runtime.prepare(detector.network.eval(), example)(images) for runtime in runtimes)
    errors = (rounded - exact)[torch.arange(len(images)), :, exact[:, 0].argmax(dim=1)].abs()
    assert 0 < errors[:, 0].max() < 0.15
    assert errors[:, 1:].max() < 0.04


@needs_int8
def test_int8_keeps_the_reducers_logits_of_real_nodules(real_data):
    detector = parsed(FPN, "detector")
    reducer, size = detector.reducers[0].eval(), detector.pyramid.size
    images, example = detector.window(real_cubes(real_data, size)), [detector.window(painted_cubes(size))]
    rounded, exact = (one.prepare(reducer, example, False)(images) for one in (detector.runtime, TorchRuntime()))
    assert (rounded - exact).abs().max() < 0.3


@needs_int8
def test_a_network_that_int8_would_spoil_runs_in_float32():
    for gain, expected in ((1, "int8"), (300, "float32")):
        assert FusedRuntime().precision_of(Scaled(gain), example_for(Scaled())) == expected
    assert_equals_torch(FusedRuntime(), Scaled(300), atol=2e-3)


def test_a_later_process_compiles_nothing_unless_the_network_behaves_otherwise(compilations):
    for gain, compiled in ((1.0, 1), (1.0, 1), (1.001, 2)):
        assert_equals_torch(FusedRuntime(precision="float32"), Scaled(gain))
        assert len(compilations) == compiled


@pytest.mark.parametrize("spoil", [lambda old: b"", lambda old: old[:-50], lambda old: old[:99] + b"?" + old[100:]])
def test_a_damaged_file_in_the_cache_is_made_again(cache, spoil, compilations):
    assert_equals_torch(FusedRuntime(precision="float32"), Scaled())
    (path,) = cache.iterdir()
    path.write_bytes(spoil(path.read_bytes()))
    for _ in range(2):
        assert_equals_torch(FusedRuntime(precision="float32"), Scaled())
    assert len(compilations) == 2


def test_a_cache_that_cannot_be_written_costs_only_time(cache, caplog):
    cache.write_text("a file, where the folder should be")
    assert_equals_torch(FusedRuntime(precision="float32"), Scaled())
    assert not caplog.text


def test_the_cache_stays_small(cache, monkeypatch):
    monkeypatch.setattr(compiled_cache, "KEPT_FILES", 2)
    for gain in range(1, 5):
        assert_equals_torch(FusedRuntime(precision="float32"), Scaled(gain))
    assert len(list(cache.iterdir())) == 2


def test_an_unknown_precision_is_refused():
    with pytest.raises(InputError, match="precision must be auto or float32, not 'fp16'"):
        FusedRuntime(precision="fp16")
