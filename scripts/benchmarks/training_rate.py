"""The benchmark's training run: each stage's samples a second and share of waiting, as a line of JSON."""

import json
import sys
import time
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.bundle import ConfigWorkflow

from custom_components.bundle_files import bundle_folder

STEPS = 44
WARM_UP = 4


class Stopwatch:
    """Of the steps after the first few."""

    def __init__(self, trainer: Engine, batch_size: int) -> None:
        self.batch_size = batch_size
        self.moments: dict[Any, list[float]] = {}
        for event in (Events.GET_BATCH_STARTED, Events.GET_BATCH_COMPLETED, Events.ITERATION_COMPLETED):
            trainer.add_event_handler(event, self._note, self.moments.setdefault(event, []))

    def _note(self, moments: list[float]) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        moments.append(time.perf_counter())

    def figures(self) -> dict[str, float]:
        asked, given, done = (moments[WARM_UP:STEPS] for moments in self.moments.values())
        seconds = done[-1] - asked[0]
        return {"rate": len(done) * self.batch_size / seconds, "waiting": (sum(given) - sum(asked)) / seconds}


def main(data_list: str, out: str, bundle: str, *overrides: str) -> None:
    settings = {name.lstrip("-"): value for name, value in zip(overrides[::2], overrides[1::2], strict=True)}
    workflow = ConfigWorkflow(
        str(bundle_folder(bundle) / "configs/train.json"),
        data_list_file_path=data_list,
        output_dir=out,
        finetune=True,
        epochs=1,
        patches_per_epoch=f"${STEPS} * @batch_size",
        **settings,
    )
    stages = {"": ("train", "batch_size")}
    if "reduce" in workflow.parser:
        workflow.parser["cubes_per_epoch"] = f"${STEPS} * @reducer_batch_size"
        stages[", reducer"] = "reduce", "reducer_batch_size"
    workflow.initialize()
    part = workflow.parser.get_parsed_content
    watches = {title: Stopwatch(part(f"{stage}#trainer"), part(size)) for title, (stage, size) in stages.items()}
    workflow.run()
    print(json.dumps({title: watch.figures() for title, watch in watches.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
