"""The Python interface. It runs the same configs as the command."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

from .geometry import Array, Nodules
from .io import Scan, read_scan
from .io.sources import PathLike


class CoverageWarning(UserWarning):
    """The scan does not show two whole lungs, so a nodule may lie where nothing could be searched."""


@dataclass(frozen=True, eq=False)
class Candidates(Nodules):
    """A scan's candidates, with what ``scans.csv`` would say of its lungs. A selection from them keeps that."""

    notes: tuple[str, ...] = ()

    def __getitem__(self, chosen: Array | slice | list[int]) -> Self:
        return replace(super().__getitem__(chosen), notes=self.notes)


class NoduleFinder:
    """A bundle's detector, loaded once, to call on as many scans as there are.

    ``weights`` is a training run's ``model.pt``, which names its own bundle. ``bundle`` is a name, or the folder of
    a copy. ``overlay`` is a config to lay over the bundle's ``inference.json``. ``device`` is ``cpu`` or ``cuda``.
    """

    def __init__(
        self,
        bundle: PathLike | None = None,
        weights: PathLike | None = None,
        overlay: PathLike | None = None,
        device: str | None = None,
    ) -> None:
        from .bundle.launching import find_bundle, launch  # Torch and MONAI take seconds to load.
        from .bundle.user_errors import unwrapped_errors

        settings = {"weights": weights, "device": device}
        parser = launch(find_bundle(bundle, weights), ["inference.json"], [overlay], settings).parser
        with unwrapped_errors():
            self._detector = parser.get_parsed_content("detector")
            self.display_threshold: float = parser.get_parsed_content("display_threshold")

    def __call__(self, scan: Scan | PathLike) -> Candidates:
        """Up to 100 candidates, best first, in a scan or in what ``read_scan`` can read.

        Where the scan shows only part of the lungs, one lung or none, the result's ``notes`` and a warning say so.
        """
        scan = scan if isinstance(scan, Scan) else read_scan(scan)
        lungs = self._detector.find_lungs(scan)
        if lungs.notes:
            warnings.warn("; ".join(lungs.notes), CoverageWarning, stacklevel=2)
        found = self._detector.detect(scan, lungs)
        return Candidates(found.center_lps_mm, found.diameter_mm, found.score, lungs.notes)
