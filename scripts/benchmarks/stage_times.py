"""The benchmark's view inside one detection: each stage's seconds with nothing overlapped, as a line of JSON."""

import json
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from custom_components.cli.start_up import import_monai_for_inference
from custom_components.io import find_scans

SECONDS: dict[str, float] = defaultdict(float)


def timed(stage: str, work: Callable[..., Any], *arguments: Any) -> Any:
    """Time spent in a stage within ``work`` is not counted twice."""
    start = time.perf_counter()
    counted_before = sum(SECONDS.values())
    result = work(*arguments)
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_available():
        torch.cuda.synchronize()
    in_inner_stages = sum(SECONDS.values()) - counted_before
    SECONDS[stage] += time.perf_counter() - start - in_inner_stages
    return result


def matrix_product_rate(device: Any) -> float:
    """In float32 GFLOP/s, by the quicker of numpy and torch: on some processors one uses half the vector width."""
    import torch

    def best(matrix: Any) -> float:
        times = []
        for _ in range(5):
            start = time.perf_counter()
            float((matrix @ matrix)[0, 0])
            times.append(time.perf_counter() - start)
        return 2 * len(matrix) ** 3 / min(times) / 1e9

    return max(best(torch.rand(3072, 3072, device=device)), best(np.ones((3072, 3072), np.float32)))


def main(bundle: str, series: str) -> None:
    timed("Importing torch and MONAI", import_monai_for_inference)
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from custom_components.bundle.launching import resolve
    from custom_components.inference.findings import Searched
    from custom_components.outputs.report import write_report
    from custom_components.outputs.scan_files import ScanFiles

    writer = timed("Config and weights", resolve, bundle, "writer")
    detector = writer.record.detector
    prepare = detector.runtime.prepare
    voxels = []

    def watched(network: Any, *others: Any, **options: Any) -> Callable[..., Any]:
        forward = timed("Loading the compiled network", lambda: prepare(network, *others, **options))

        def run(image: Any, *rest: Any) -> Any:
            if network is not detector.network:
                stage = "Reducer"
            elif image.shape[2] > 64:
                stage = "Network"
                voxels.append(image.numel())
            else:
                stage = "Second look's network"
            return timed(stage, forward, image, *rest)

        return run

    detector.runtime.prepare = watched
    detector.masses.detect = partial(timed, "Searching for masses", detector.masses.detect)
    (source,) = timed("Indexing headers", find_scans, [series])
    scan = timed("Reading pixels", source.read)
    lungs = timed("Finding the lungs", detector.find_lungs, scan)
    found = timed("Resampling and decoding", detector.detect, scan, lungs)
    measurements = timed("Measuring", writer.record.measurer, scan, found)
    searched = Searched(source, found, scan, lungs, measurements=measurements)
    result = timed("Pictures", writer.describe, searched, list(scan.frames))
    with tempfile.TemporaryDirectory() as folder:
        threshold = writer.describe.display_threshold
        model = writer.record.model_name
        files = ScanFiles(writer.record.content, threshold)
        timed("Markups, label map, SEG and SR", files.write, Path(folder), result, source, scan.frames, True)
        timed("The report", write_report, Path(folder), [result], threshold, model, None)

    device = next(detector.network.parameters()).device
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        detector.network.eval()(torch.zeros(1, 1, 64, 64, 64, device=device))
    rate = counter.get_total_flops() / 64**3 * sum(voxels) / SECONDS["Network"] / 1e9
    figures = {name: f"{seconds:.2f} s" for name, seconds in SECONDS.items()}
    figures["Network's billion operations per second"] = f"{rate:.0f}"
    figures["Matrix product's GFLOP/s"] = f"{matrix_product_rate(device):.0f}"
    figures["Device"] = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
