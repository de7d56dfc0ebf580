"""Time every interface that users call, beside MONAI's stock recipes. Run it on an idle machine.

Each row is a whole process, start-up included, unless it says otherwise. Tables go to the terminal and to
OUT/results.md; the inputs are made once, and need about 4 GB.
"""

import argparse
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from scoring import markdown

from custom_components.bundle_files import DEFAULT_BUNDLE, WEAK_EM_BUNDLE, bundle_folder

SCRIPTS = Path(__file__).resolve().parent
NODULES = Path(sys.executable).with_name("nodules")
BUNDLES = {"Weak-EM": WEAK_EM_BUNDLE, "FPN": DEFAULT_BUNDLE}
INPUTS = {
    "A 50 mm crop": ["crop.nii.gz"],
    "130 slices": ["130"],
    "130 slices, JPEG lossless": ["compressed"],
    "700 slices": ["700"],
    "9 series of 125 to 500 slices": ["batch"],
    "3 series of 700 slices": ["700", "large"],
    "200 crops": ["many"],
}
STUDY_SIZES = (100, 1000)
IN_FLOAT32 = "--precision", "float32"


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float
    printed: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"

    @property
    def figures(self) -> Any:
        return json.loads(self.printed.splitlines()[-1])


def measure(*command: object) -> Measured:
    """This process stays small, since a child's peak memory starts from its parent's."""
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=printed, stderr=errors, cwd=SCRIPTS)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        printed.seek(0)
        errors.seek(0)
        if status:
            raise SystemExit(f"{command} failed:\n{errors.read()}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Measured(seconds, peak_bytes / 1e9, printed.read())


def script(name: str, *arguments: object) -> Measured:
    return measure(sys.executable, "-m", f"benchmarks.{name}", *arguments)


@dataclass(frozen=True)
class Benchmark:
    data: Path
    inputs: Path
    work: Path
    repeats: int

    def median(self, *command: object) -> Measured:
        runs = [measure(*command) for _ in range(self.repeats)]
        return Measured(statistics.median(run.seconds for run in runs), max(run.gigabytes for run in runs), "")

    def _detect(self, scans: list[Path], bundle: str, *options: object) -> Measured:
        return self.median(NODULES, "detect", *scans, "--bundle", bundle, "--out", self.work / "results", *options)

    def detect(self) -> str:
        scan = self.inputs / "130"

        def first_use(bundle: str) -> Measured:
            shutil.rmtree(self.work / "cache", ignore_errors=True)
            return measure(NODULES, "detect", scan, "--bundle", bundle, "--out", self.work / "results")

        def by_monai(bundle: str) -> Measured:
            config = "--config_file", bundle_folder(bundle) / "configs/inference.json"
            folders = "--dataset_dir", scan, "--output_dir", self.work / "run"
            return self.median(sys.executable, "-m", "monai.bundle", "run", *config, *folders)

        def by_python(bundle: str) -> Measured:
            program = "import sys; from custom_components.api import NoduleFinder as F; F(sys.argv[1])(sys.argv[2])"
            return self.median(sys.executable, "-c", program, bundle, scan)

        runs: dict[str, Callable[[str], Measured]] = {
            title: partial(self._detect, [self.inputs / name for name in names]) for title, names in INPUTS.items()
        }
        runs["130 slices, `--precision float32`"] = lambda bundle: self._detect([scan], bundle, *IN_FLOAT32)
        runs["130 slices, by `monai.bundle run`"] = by_monai
        runs["130 slices, by `NoduleFinder`"] = by_python
        columns = [[first_use(bundle), *(run(bundle) for run in runs.values())] for bundle in BUNDLES.values()]
        rows = list(zip(["130 slices, first use", *runs], *columns, strict=True))
        return markdown(["`nodules detect`", *BUNDLES], rows)

    def stages(self) -> str:
        for bundle in BUNDLES.values():
            self._detect([self.inputs / "crop.nii.gz"], bundle)  # compiles
        runs = {
            f"{title}, {slices} slices": script("stage_times", bundle, self.inputs / slices).figures
            for title, bundle in BUNDLES.items()
            for slices in ("130", "700")
        }
        names = dict.fromkeys(name for figures in reversed(runs.values()) for name in figures)
        return markdown(
            ["Stage", *runs], [[name, *(figures.get(name, "") for figures in runs.values())] for name in names]
        )

    def paper(self) -> str:
        series = next(path for path in sorted((self.data / "scans/validation").iterdir()) if path.is_dir())
        stock = script("stock_recipe", series, self.work / "stock.csv")
        self._detect([self.inputs / "crop.nii.gz"], WEAK_EM_BUNDLE, "--weights", self.inputs / "paper.pt")  # compiles
        ours = self._detect([series], WEAK_EM_BUNDLE, "--weights", self.inputs / "paper.pt")
        rows = [["Stock recipe", stock, ""], ["`nodules detect`", ours, f"{stock.seconds / ours.seconds:.1f}"]]
        return markdown([f"The paper's Res18 on {series.name}", "Time and memory", "Times faster"], rows)

    def training(self) -> str:
        rows = []
        data_list = self.inputs / "training.json"
        grafting = "--graft_table", self.data / "nodules/nodules.csv"
        for title, name, options in (
            ("Stock pipeline, weak-EM's network", "stock_training", []),
            ("Weak-EM", "training_rate", [WEAK_EM_BUNDLE]),
            ("Weak-EM, grafting", "training_rate", [WEAK_EM_BUNDLE, *grafting]),
            ("FPN", "training_rate", [DEFAULT_BUNDLE, "--use_reducer", "true"]),
        ):
            run = script(name, data_list, self.work / "training", *options)
            for stage, figures in run.figures.items():
                rates = f"{figures['rate']:.1f}", f"{figures['waiting']:.0%}", f"{run.gigabytes:.2f} GB"
                rows.append([title + stage, *rates])
        return markdown(["Training", "Samples a second", "Waiting for data", "Memory"], rows)

    def scale(self) -> str:
        def commands(study: Path) -> dict[str, list[object]]:
            scans = study / "scans"
            labels = "--annotations", study / "annotations.csv"
            searched = "--scans", study / "scans.csv"
            measured = self.work / f"measured-{study.name}"
            label_files = {
                "a table": study / "annotations.csv",
                "Slicer markups": measured / "markups",
                "label maps": measured / "masks",
                "DICOM SEG": measured / "seg",
                "DICOM SR": measured / "sr",
                "RTSTRUCT": study / "rtstruct",
                "LIDC-IDRI XML": study / "xml",
                "the report's decisions": study / "decisions.json",
            }
            prepare = "prepare", scans, "--reviewed", "--out", self.work / "list.json", "--annotations"
            tables = study / "detections.csv", study / "other.csv"
            return {
                "`measure`": ["measure", scans, *labels, "--out", measured],
                **{f"`prepare` with {name}": [*prepare, path] for name, path in label_files.items()},
                "`weak-labels`": [
                    "weak-labels",
                    scans,
                    "--reports",
                    study / "reports.csv",
                    "--out",
                    self.work / "w.json",
                ],
                "`score`": ["score", tables[0], *searched, *labels, "--out", self.work / "score"],
                "`compare`": ["compare", *tables, *searched, *labels, "--out", self.work / "compared"],
            }

        studies = [commands(self.inputs / f"study-{size}") for size in STUDY_SIZES]
        rows = [[name, *(self.median(NODULES, *study[name]) for study in studies)] for name in studies[0]]
        reports = script("report_time", self.inputs / "130", *STUDY_SIZES).figures
        rows.append(["Writing the report, in process", *(f"{seconds:.2f} s" for seconds in reports)])
        epochs = [script("sampler_time", size) for size in STUDY_SIZES]
        rows.append(["An epoch of the UCB sampler, in process", *(f"{1000 * one.figures:.1f} ms" for one in epochs)])
        return markdown(["Three-slice series", *map(str, STUDY_SIZES)], rows)


def main() -> None:
    sections = ["detect", "stages", "paper", "training", "scale"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data; see docs/development.md")
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--only", nargs="*", choices=sections, default=sections)
    parser.add_argument("--repeats", type=int, default=1, help="runs of each command, of which the median is given")
    options = parser.parse_args()
    inputs = options.out.resolve() / "inputs"
    work = options.out.resolve() / "work"
    os.environ["XDG_CACHE_HOME"] = str(work / "cache")  # so that a first use can be timed
    script("benchmark_inputs", options.data.resolve(), inputs, *STUDY_SIZES)

    benchmark = Benchmark(options.data.resolve(), inputs, work, options.repeats)
    tables = [f"{os.cpu_count()} cores, {platform.machine()}\n"]
    for section in options.only:
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        tables.append(getattr(benchmark, section)())
        print(tables[-1], flush=True)
    (options.out / "results.md").write_text("\n".join(tables))


if __name__ == "__main__":
    main()
