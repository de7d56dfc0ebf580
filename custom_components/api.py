"""The Python interface. It runs the same configs as the command."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError
from .geometry import Array, Nodules
from .io import Scan, read_scan
from .io.sources import PathLike
from .measurement import NODULE_TYPES, Measurement, NoduleType

if TYPE_CHECKING:
    from .inference.measurer import Assessment


class CoverageWarning(UserWarning):
    """The scan does not show two whole lungs, so a nodule may lie where nothing could be searched."""


class MeasurementWarning(UserWarning):
    """A nodule could not be measured, or its measurement needs caution."""


@dataclass(frozen=True, eq=False)
class Candidates(Nodules):
    """A scan's candidates, with what ``scans.csv`` would say of its lungs. A selection from them keeps that."""

    notes: tuple[str, ...] = ()
    measurements: tuple[Measurement | None, ...] = ()  # one for each; None under the threshold, or with no outline
    lung_rads: str = ""  # the scan's suggested category, where it was measured

    def __getitem__(self, chosen: Array | slice | list[int]) -> Self:
        places: list[int] = np.arange(len(self))[chosen].tolist() if self.measurements else []
        measurements = tuple(self.measurements[place] for place in places)
        return replace(
            super().__getitem__(chosen), notes=self.notes, measurements=measurements, lung_rads=self.lung_rads
        )


class NoduleFinder:
    """A bundle's detector, loaded once, to call on as many scans as there are.

    ``weights`` is a training run's ``model.pt``, which names its own bundle. ``bundle`` is a name, or the folder of
    a copy. ``overlay`` is a config to lay over the bundle's ``inference.json``. ``device`` is ``cpu`` or ``cuda``.
    With ``measure``, findings from ``display_threshold`` up are measured, by ``measurement_weights`` if given.
    ``precision`` is ``auto``, for the quickest number format, or ``float32``.
    """

    def __init__(
        self,
        bundle: PathLike | None = None,
        weights: PathLike | None = None,
        overlay: PathLike | None = None,
        device: str | None = None,
        measure: bool = True,
        measurement_weights: PathLike | None = None,
        precision: str | None = None,
    ) -> None:
        from .bundle.launching import find_bundle, launch  # Torch and MONAI take seconds to load.
        from .bundle.user_errors import unwrapped_errors

        settings = {"weights": weights, "device": device, "measurement_weights": measurement_weights}
        settings["precision"] = precision
        parser = launch(find_bundle(bundle, weights), ["inference.json"], [overlay], settings).parser
        with unwrapped_errors():
            self._detector = parser.get_parsed_content("detector")
            self._measurer = parser.get_parsed_content("measurer") if measure and "measurer" in parser else None
            self.display_threshold: float = parser.get_parsed_content("display_threshold")

    def __call__(self, scan: Scan | PathLike) -> Candidates:
        """Up to 100 candidates, best first, in a scan or in what ``read_scan`` can read.

        Where the scan shows only part of the lungs, one lung or none, the result's ``notes`` and a warning say so.
        """
        from .inference.measurer import category_of_scan

        scan = _as_scan(scan)
        lungs = self._detector.find_lungs(scan)
        if lungs.notes:
            warnings.warn("; ".join(lungs.notes), CoverageWarning, stacklevel=2)
        found = self._detector.detect(scan, lungs)
        assessed = self._measurer(scan, found) if self._measurer else {}
        measurements = _with_warnings(assessed, len(found))
        category = category_of_scan(assessed, lungs) if self._measurer else ""
        return Candidates(
            found.center_lps_mm, found.diameter_mm, found.score, lungs.notes, tuple(measurements), category
        )


class NoduleMeasurer:
    """The segmenter alone, loaded once, to measure nodules whose places are known.

    The arguments are those of ``NoduleFinder``, but ``overlay`` is laid over ``measure.json``.
    """

    def __init__(
        self,
        bundle: PathLike | None = None,
        measurement_weights: PathLike | None = None,
        overlay: PathLike | None = None,
        device: str | None = None,
    ) -> None:
        from .bundle.launching import find_bundle, launch
        from .bundle.user_errors import unwrapped_errors

        settings = {"measurement_weights": measurement_weights, "device": device}
        parser = launch(find_bundle(bundle), ["measure.json"], [overlay], settings).parser
        with unwrapped_errors():
            self._measurer = parser.get_parsed_content("measurer")

    def __call__(
        self,
        scan: Scan | PathLike,
        points_lps_mm: ArrayLike,
        diameters_mm: ArrayLike = np.nan,
        types: Sequence[NoduleType | None] | None = None,
    ) -> list[Measurement | None]:
        """A measurement for each point, in their order. Where there is none, a warning says why.

        Known diameters give the segmenter its first guess. A reader's ``types`` take the place of the segmenter's.
        """
        nodules = _given(points_lps_mm, diameters_mm)
        if types is not None and (len(types) != len(nodules) or not set(types) <= {*NODULE_TYPES, None}):
            raise InputError(f"types must hold {', '.join(NODULE_TYPES)} or None for each of the {len(nodules)} points")
        return _with_warnings(
            self._measurer(_as_scan(scan), nodules, None if types is None else list(types)), len(nodules)
        )


def _as_scan(scan: Scan | PathLike) -> Scan:
    return scan if isinstance(scan, Scan) else read_scan(scan)


def _given(points_lps_mm: ArrayLike, diameters_mm: ArrayLike) -> Nodules:
    try:
        points = np.array(points_lps_mm, dtype=float)
        nodules = Nodules.of(points, diameters_mm)
    except (TypeError, ValueError) as error:
        raise InputError("Give each point as x, y and z in LPS mm, and one diameter for all or one for each") from error
    if (points.size and points.shape[-1] != 3) or not np.isfinite(points).all():
        raise InputError("Each point must be three finite numbers: x, y and z in LPS mm")
    if (nodules.diameter_mm <= 0).any() or np.isinf(nodules.diameter_mm).any():
        raise InputError("Each diameter must be above 0 mm, or NaN where it is not known")
    return nodules


def _with_warnings(assessed: Mapping[int, Assessment], count: int) -> list[Measurement | None]:
    for place, one in assessed.items():
        if one.caution:
            warnings.warn(f"Finding {place + 1}: {one.caution}", MeasurementWarning, stacklevel=3)
    return [assessed[place].measurement if place in assessed else None for place in range(count)]
