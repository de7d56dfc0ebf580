"""Time `nodules detect` beside the stock MONAI recipe on one DICOM series, each as a whole process."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from custom_components.bundle_files import bundle_names


def measure(command: list[Any]) -> tuple[float, float]:
    """Seconds from start to exit, and peak memory in GB."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            raise SystemExit(f"{command} failed:\n{errors.read().decode()}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=Path, help="a folder with one DICOM series")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each bundle (default: %(default)s)")
    parser.add_argument("--stock-repeats", type=int, default=1, help="runs of the stock recipe (default: %(default)s)")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as out:
        stock = [
            sys.executable,
            Path(__file__).with_name("stock_recipe.py"),
            options.series,
            f"{out}/stock.csv",
        ]
        runs = {"stock recipe": [measure(stock) for _ in range(options.stock_repeats)]}
        for name in bundle_names():
            detect = [Path(sys.executable).with_name("nodules"), "detect", options.series, "--bundle", name]
            runs[name] = [measure([*detect, "--out", out]) for _ in range(options.repeats)]

    medians = {name: statistics.median(seconds for seconds, _ in measured) for name, measured in runs.items()}
    print(f"{os.cpu_count()} cores\n{'':<34}{'runs':>5}{'median s':>10}{'peak GB':>9}{'speed-up':>10}")
    for name, measured in runs.items():
        peak, gain = max(memory for _, memory in measured), medians["stock recipe"] / medians[name]
        print(f"{name:<34}{len(measured):>5}{medians[name]:>10.1f}{peak:>9.2f}{gain:>10.1f}")


if __name__ == "__main__":
    main()
