"""The E-step as a tool: weak labels become boxes for a person to correct."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..errors import InputError, ScanError, counted, without_names
from ..geometry import Array, Nodules
from ..inference import RunRecord
from ..io.files import as_path, set_aside
from ..io.locating import Locator
from ..outputs.markups import write_markups
from ..tables import write_table
from ..tables.annotations import POSITION_COLUMNS
from ..tables.datalists import Item, item_id
from ..weak_labels import WeakLabel, WeakScan
from .e_step import EStep, Expectation
from .likelihoods import choose_map

logger = logging.getLogger(__name__)

LIKELY_FROM = 0.5  # a box with a lower posterior is more probably not the reported nodule
BOX_COLUMNS = [
    "seriesuid",
    *POSITION_COLUMNS,
    "diameter_mm",
    "posterior",
    "probability",
    "reported_lobes",
    "reported_z_mm",
    "source",
]
UNMATCHED_COLUMNS = ["seriesuid", "reported_lobes", "reported_z_mm", "reason"]


@dataclass(frozen=True, eq=False)
class ProposedBox:
    seriesuid: str
    label: WeakLabel
    proposal: Nodules  # one
    posterior: float

    def row(self) -> list[object]:
        center, diameter, score = next(self.proposal.rows())
        lobes = " ".join(self.label.lobes)
        return [self.seriesuid, *center, diameter, self.posterior, score, lobes, self.label.z_mm, "model-labelled"]


@dataclass(frozen=True)
class UnmatchedLabel:
    seriesuid: str
    label: WeakLabel
    reason: str

    def row(self) -> list[object]:
        return [self.seriesuid, " ".join(self.label.lobes), self.label.z_mm, self.reason]


def propose_boxes(data: Sequence[Item], e_step: EStep, record: RunRecord, output_dir: str | Path) -> None:
    """Write ``proposals.csv``, ``markups/ID.mrk.json``, ``run.json``, and ``unmatched.csv`` for labels with no box."""
    if not data:
        raise InputError("The list has no weak labels; make one with `nodules weak-labels`")
    labels_of_scans = [WeakScan.of(item).labels for item in data]
    folder = as_path(output_dir)
    set_aside(folder, ["proposals.csv", "unmatched.csv", "run.json", "markups"])
    locator = Locator()
    boxes: list[ProposedBox] = []
    unmatched: list[UnmatchedLabel] = []
    unreadable = 0
    for item, labels in zip(tqdm(data, "E-step", unit="scan", delay=1), labels_of_scans, strict=True):
        name = item_id(item)
        try:
            scan = locator.find(item["image"], item.get("seriesuid")).read()
        except ScanError as error:
            logger.warning("%s", error)
            unreadable += 1
            unmatched.extend(UnmatchedLabel(name, label, without_names(error.cause)) for label in labels)
            continue
        expectation = e_step(scan, e_step.detector.find_lungs(scan), labels)
        choices = choose_map(expectation.evidence, e_step.wrong_label_odds, e_step.assign_jointly)
        own_boxes, own_unmatched = _one_box_each(name, expectation, choices)
        _write_markups(folder / "markups", name, own_boxes)
        boxes.extend(own_boxes)
        unmatched.extend(own_unmatched)

    write_table(folder / "proposals.csv", BOX_COLUMNS, [box.row() for box in boxes])
    write_table(folder / "unmatched.csv", UNMATCHED_COLUMNS, [label.row() for label in unmatched])
    record.write(folder)
    proposed = counted(len(boxes), "model-labelled box", "model-labelled boxes")
    logger.info("Proposed %s in %s; %s got none.", proposed, folder, counted(len(unmatched), "label"))
    if unreadable:
        raise InputError(f"{unreadable} of {len(data)} scans could not be read; see {folder / 'unmatched.csv'}")


def _one_box_each(
    seriesuid: str, expectation: Expectation, choices: Array
) -> tuple[list[ProposedBox], list[UnmatchedLabel]]:
    """A box's posterior is that of its being a reported nodule, whichever of two like labels speaks of it."""
    boxes: dict[int, ProposedBox] = {}
    unmatched = []
    reported = expectation.posterior.sum(axis=0).clip(max=1)
    for label, evidence, chosen in zip(expectation.labels, expectation.evidence, choices, strict=True):
        if not evidence.any():
            unmatched.append(UnmatchedLabel(seriesuid, label, "no candidate lies near the slice on the reported side"))
            continue
        best = int(chosen.argmax() if chosen.any() else evidence.argmax())
        is_anothers = not chosen.any() and choices[:, best].any()
        if best in boxes or is_anothers:
            unmatched.append(UnmatchedLabel(seriesuid, label, "its best box already belongs to another label"))
        elif not chosen.any() or reported[best] < LIKELY_FROM:
            reason = f"no candidate fits it well; the best has a posterior of {reported[best]:.2f}"
            unmatched.append(UnmatchedLabel(seriesuid, label, reason))
        else:
            boxes[best] = ProposedBox(seriesuid, label, expectation.proposals[[best]], float(reported[best]))
    return list(boxes.values()), unmatched


def _write_markups(folder: Path, seriesuid: str, boxes: Sequence[ProposedBox]) -> None:
    if boxes:
        nodules = Nodules.join(box.proposal for box in boxes)
        posteriors = np.array([box.posterior for box in boxes])
        write_markups(folder, seriesuid, replace(nodules, score=posteriors), "posterior")
