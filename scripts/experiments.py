"""What the experiments share: their options, and training one arm through a bundle's own `train.json`.

Every run keeps its record as it goes, and is locked while it runs. So the same command resumes, and several copies
of it share the work.
"""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from bundle_runs import train
from filelock import FileLock, Timeout
from grafted_scans import grafted_validation, opened
from ignite.engine import Engine, Events
from monai.bundle import ConfigParser
from real_data import with_parts
from scoring import Scores, resampled, with_interval

from custom_components.anatomy import Lungs
from custom_components.geometry import Nodules
from custom_components.io import Scan
from custom_components.io.files import atomic_write
from custom_components.metrics import match_marks
from custom_components.tables.datalists import (
    DataList,
    Item,
    item_id,
    item_truth,
    read_datalist,
    write_datalist,
)

RECIPES = Path(__file__).resolve().with_name("recipes")

Record = dict[str, Any]  # of one epoch
Note = Callable[[ConfigParser, bool], Record]  # given the run's config, and whether the epoch is its last


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("data", type=Path, help="the folder of real data; see docs/development.md")
    add("--out", required=True, type=Path)
    add("--list", type=Path, help="a fully boxed data list, such as LUNA16's, to use in place of grafted scans")
    add("--recipe", type=Path, help="the overlay with the network and schedule (default: a small one in recipes/)")
    add("--seeds", type=int, default=3)
    add("--arms", nargs="+", metavar="ARM", help="run only these, as when tuning")
    return parser


@dataclass(frozen=True)
class Study:
    bundle: str
    recipe: Path
    out: Path
    validation: list[Item]

    def run(self, arm: str, seed: int, settings: dict[str, Any], note: Note, stage: str = "train") -> None:
        """Train, unless that is done or another process is at it. ``note`` adds to each epoch's record."""
        folder = self.folder(arm, seed)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(folder / "lock", blocking=False):
                settings = {**settings, "seed": seed, "cache_dir": self.out / "cache"}
                run = train(self.bundle, folder, [self.recipe], settings, partial(_keep_records, folder, note, stage))
                print(f"Trained {arm}, seed {seed}: {run}", flush=True)
        except Timeout:
            print(f"Another process is training {arm}, seed {seed}")

    def folder(self, arm: str, seed: int) -> Path:
        return self.out / "runs" / arm / f"seed-{seed}"

    def weights(self, arm: str, seed: int) -> Path | None:
        return max(self.folder(arm, seed).glob("run-*/model_final.pt"), default=None)

    def records(self, arm: str, seeds: int) -> list[list[Record]]:
        """Each finished seed's epochs."""
        finished = [self.folder(arm, seed) for seed in range(seeds) if self.weights(arm, seed)]
        return [json.loads((folder / "epochs.json").read_text()) for folder in finished]

    def scores(self, detect: Callable[[Scan, Lungs], Nodules]) -> Record:
        hits = [
            match_marks(
                detect(*opened(item["image"], item.get("seriesuid"))),
                *item_truth(item),
            )
            for item in self.validation
        ]
        patients, parts = zip(*(origin for item in self.validation for origin in item["origins"]), strict=True)
        nodules = [score for scan in hits for score in scan.nodule_score.clip(min=0).tolist()]
        return asdict(
            Scores(nodules, list(patients), list(parts), [scan.false_positive_score.tolist() for scan in hits])
        )


def _keep_records(folder: Path, note: Note, stage: str, config: ConfigParser) -> None:
    """Adds to ``epochs.json`` at each epoch's last step, which is before its checkpoint. Measuring is not timed."""
    if any(folder.glob(".finished-*")):
        raise SystemExit(f"{folder} was run with other settings; use another --out")
    trainer = config.get_parsed_content(f"{stage}#trainer")
    began = np.zeros(2)

    def start() -> None:
        began[:] = time.perf_counter(), time.process_time()

    def record(engine: Engine) -> None:
        seconds, processor_seconds = (time.perf_counter(), time.process_time()) - began
        path = folder / "epochs.json"
        earlier = json.loads(path.read_text())[: engine.state.epoch - 1] if path.exists() else []
        taken = {"step": engine.state.iteration, "seconds": seconds, "processor_seconds": processor_seconds}
        noted = note(config, engine.state.epoch == engine.state.max_epochs)
        with atomic_write(path) as draft:
            draft.write_text(json.dumps([*earlier, {**taken, **noted}]))

    trainer.add_event_handler(Events.STARTED | Events.EPOCH_COMPLETED, start)
    trainer.add_event_handler(Events.ITERATION_COMPLETED(every=trainer.state.epoch_length), record)


def once(path: Path, make: Callable[[], DataList]) -> DataList:
    """A data list that is made the first time that it is asked for."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            write_datalist(path, make())
    return read_datalist(path)


def study_of(options: argparse.Namespace, bundle: str, recipe: str) -> Study:
    """A list's own validation patients go by turns to the two parts, as the grafted nodules' patients do."""
    out = options.out.resolve()
    if options.list:
        items = [{"patient": item_id(item), **item} for item in read_datalist(options.list).validation]
        validation = [
            {**one, "origins": [[one["patient"], one["part"]]] * len(one["box"])} for one in with_parts(items)
        ]
    else:
        made = once(
            out / "validation.json", lambda: DataList(validation=grafted_validation(options.data, out / "scans"))
        )
        validation = made.validation
    return Study(bundle, (options.recipe or RECIPES / recipe).resolve(), out, validation)


def last_scores(runs: Sequence[Sequence[Record]]) -> list[Scores]:
    return [Scores(**epochs[-1]["scores"]) for epochs in runs]


def mean_cpm(runs: Sequence[Scores], *parts: str) -> float:
    return float(np.mean([run.cpm(parts) for run in runs]))


def cpm_cells(runs: Sequence[Scores], baseline: Sequence[Scores]) -> list[str]:
    """For the columns Tuning, Reported, Gain (on the reported part, paired) and Real."""
    reported = mean_cpm(runs, "reported")
    own = resampled(runs, ["reported"])
    gain = ""
    if runs != baseline and len(runs) == len(baseline):
        gain = with_interval(reported - mean_cpm(baseline, "reported"), own - resampled(baseline, ["reported"]), True)
    return [f"{mean_cpm(runs, 'tuning'):.3f}", with_interval(reported, own), gain, f"{mean_cpm(runs, 'real'):.3f}"]
