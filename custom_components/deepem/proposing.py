"""The E-step as a tool: weak labels become boxes for a person to correct."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from ..errors import InputError, ScanError, without_names
from ..geometry import Nodules
from ..io.files import as_path, set_aside
from ..io.locating import Locator
from ..outputs.markups import write_markups
from ..tables import write_table
from ..tables.annotations import POSITION_COLUMNS
from ..tables.datalists import Item, item_id
from ..weak_labels import WeakScan
from .e_step import EStep, Expectation

logger = logging.getLogger(__name__)

COLUMNS = ["seriesuid", *POSITION_COLUMNS, "diameter_mm", "posterior", "probability", "reported_lobes", "reported_z_mm"]


def propose_boxes(data: Sequence[Item], e_step: EStep, output_dir: str | Path) -> None:
    """Write ``proposals.csv``, ``markups/ID.mrk.json``, and ``unmatched.csv`` for labels with no box."""
    if not data:
        raise InputError("The list has no weak labels; make one with `nodules weak-labels`")
    folder, locator = as_path(output_dir), Locator()
    set_aside(folder, ["proposals.csv", "unmatched.csv", "markups"])
    boxes, unmatched, failed = list[list[object]](), list[list[object]](), 0
    for item, weak in tqdm([(item, WeakScan.of(item)) for item in data], "E-step", unit="scan", delay=1):
        name = item_id(item)
        try:
            scan = locator.find(item["image"], item.get("seriesuid")).read()
        except ScanError as error:
            logger.warning("%s", error)
            failed += 1
            unmatched += [
                [name, " ".join(label.lobes), label.z_mm, without_names(error.cause)] for label in weak.labels
            ]
            continue
        expectation = e_step(scan, e_step.detector.find_lungs(scan), weak.labels)
        picks, chosen = _one_box_each(expectation), []
        for label, pick in zip(weak.labels, picks, strict=True):
            if isinstance(pick, str):
                unmatched.append([name, " ".join(label.lobes), label.z_mm, pick])
                continue
            ((center, diameter, score),) = (nodule := expectation.proposals[[pick[0]]]).rows()
            boxes.append([name, *center, diameter, pick[1], score, " ".join(label.lobes), label.z_mm, "model-labelled"])
            chosen.append(replace(nodule, score=nodule.score * 0 + pick[1]))
        if chosen:
            write_markups(folder / "markups", name, Nodules.join(chosen), "posterior")

    write_table(folder / "proposals.csv", [*COLUMNS, "source"], boxes)
    write_table(folder / "unmatched.csv", ["seriesuid", "reported_lobes", "reported_z_mm", "reason"], unmatched)
    logger.info("Proposed %d model-labelled boxes in %s; %d labels got none.", len(boxes), folder, len(unmatched))
    if failed:
        raise InputError(f"{failed} of {len(data)} scans could not be read; see {folder / 'unmatched.csv'}")


def _one_box_each(expectation: Expectation) -> list[tuple[int, float] | str]:
    """For each label its likeliest proposal and posterior, or why it has none. Labels that agree give one box."""
    picks: list[tuple[int, float] | str] = []
    for one in expectation.explanations:
        if not len(one.candidates):
            picks.append("no proposal lies near the slice on the reported side")
        elif (best := int(one.candidates[one.chances.argmax()])) in [pick[0] for pick in picks]:
            picks.append("its likeliest box is already another label's")
        else:
            picks.append((best, float(one.chances.max())))
    return picks
