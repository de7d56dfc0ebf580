"""Measuring the nodules that a user gives, in place of searching."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, counted
from ..geometry import Nodules
from ..io import Scan
from ..labels.checks import FrameCheck
from ..labels.given import GivenNodules
from ..labels.points import estimated_diameter_mm
from ..tables.annotations import UNSIZED_FINDING_MM
from ..tables.datalists import Item
from ..transforms import FindLungs
from .evaluator import loaded_scan, unloaded
from .findings import Searched
from .measurer import OUTSIDE, Assessment, Measurer

logger = logging.getLogger(__name__)

ONLY_ESTIMATED = "its diameter is only an estimate"
READERS_DIAMETER = "the category is based on the reader's diameter"


@dataclass(frozen=True)
class GivenNoduleInferer:
    """Measures one loaded item's ``given`` nodules. They keep their positions, their order and any size they have.

    Without a declared ``frame``, positions that fit another than LPS get a note.
    """

    measurer: Measurer
    find_lungs: FindLungs
    frame: str | None = None

    def __call__(self, item: Item) -> Searched:
        if "error" in item and item["given"]:
            lost = f"its {counted(len(item['given'].nodules), 'given nodule is', 'given nodules are')} not measured"
            return unloaded({**item, "error": f"{item['error']}; {lost}"})
        if "recalled" in item or "error" in item:
            return unloaded(item)
        try:
            return self._measured(item, loaded_scan(item), item["given"])
        except InputError:
            raise  # A wrong setting would fail every scan.
        except Exception as error:
            logger.debug("Measuring failed", exc_info=True)
            return Searched(item["source"], Nodules.of(), message=f"measuring failed: {type(error).__name__}: {error}")

    def _measured(self, item: Item, scan: Scan, given: GivenNodules) -> Searched:
        assessed = self.measurer(scan, given.nodules, given.types)
        diameters_mm = given.nodules.diameter_mm.copy()
        for place, one in assessed.items():
            if one.caution == OUTSIDE:  # It says nothing of this scan.
                assessed[place] = replace(one, lung_rads="")
            if one.measurement and given.corrected[place]:
                category = one.measurement.lung_rads_at(diameters_mm[place])
                assessed[place] = _with_caution(replace(one, lung_rads=category), READERS_DIAMETER)
            if np.isnan(diameters_mm[place]):
                diameters_mm[place], assessed[place] = _sized(scan, given.nodules[[place]], assessed[place])

        unmeasured = sum(one.measurement is None for one in assessed.values())
        notes = [f"{unmeasured} of {len(assessed)} given nodules could not be measured"] if unmeasured else []
        notes.extend(self._frame_notes(scan, given.nodules))
        lungs = item.get("lungs") or self.find_lungs(scan)
        sized = replace(given.nodules, diameter_mm=diameters_mm)
        return Searched(item["source"], sized, scan, lungs, "; ".join(notes), assessed, given)

    def _frame_notes(self, scan: Scan, nodules: Nodules) -> list[str]:
        check = FrameCheck()
        check.add("", scan, replace(nodules, diameter_mm=np.nan_to_num(nodules.diameter_mm, nan=UNSIZED_FINDING_MM)))
        advice = check.advice(frame_is_declared=bool(self.frame))
        return [f"check the positions: {advice}"] if advice else []


def _sized(scan: Scan, point: Nodules, assessment: Assessment) -> tuple[float, Assessment]:
    """A point's diameter is that of a ball of its volume, or without an outline what ``nodules prepare`` gives it."""
    if assessment.measurement:
        return round(assessment.measurement.outline.diameter_mm, 2), assessment
    estimate_mm = estimated_diameter_mm(scan, point.center_lps_mm[0])
    return estimate_mm, _with_caution(assessment, ONLY_ESTIMATED)


def _with_caution(assessment: Assessment, caution: str) -> Assessment:
    return replace(assessment, caution="; ".join(filter(None, [assessment.caution, caution])))
