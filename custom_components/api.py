"""The Python interface. It runs the same configs as the command."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from .bundle_files import DEFAULT_BUNDLE, bundle_folder
from .errors import InputError, first_cause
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

    ``weights`` is a training run's ``model.pt``. ``overlay`` is a config to lay over the bundle's
    ``inference.json``: its own ``paper.json``, or a path.
    """

    def __init__(
        self, bundle: str = DEFAULT_BUNDLE, weights: PathLike | None = None, overlay: PathLike | None = None
    ) -> None:
        self._detector = resolve(bundle, "detector", [overlay], weights=weights)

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


def config_paths(bundle: str, overlays: Sequence[PathLike | None] = ()) -> list[Path]:
    """A bundle's ``inference.json``, and then each overlay: a path, or the name of one of the bundle's own."""
    configs = bundle_folder(bundle) / "configs"
    files = [
        configs / "inference.json",
        *(Path(one) if Path(one).exists() else configs / one for one in overlays if one),
    ]
    if missing := [path for path in files if not path.is_file()]:
        raise InputError(f"There is no config named {missing[0].name}, here or in the bundle {bundle}")
    return files


def resolve(bundle: str, name: str, overlays: Sequence[PathLike | None] = (), **settings: Any) -> Any:
    """Build or run one id of a bundle's ``inference.json``. Settings that are None keep their defaults."""
    files = config_paths(bundle, overlays)

    from monai.bundle import ConfigParser

    config = ConfigParser()
    with warnings.catch_warnings(action="ignore"):  # MONAI warns on every config that it can run code.
        try:
            config.read_config(files)
        except (KeyError, ValueError) as error:
            raise InputError(f"Cannot use the config {files[-1]}: {error}") from error
    config.update({key: _inert(value) for key, value in settings.items() if value is not None})
    try:
        config.get_parsed_content("initialize")
        return config.get_parsed_content(name)
    except RuntimeError as error:
        raise first_cause(error, InputError | OSError) or error from None


def _inert(value: Any) -> Any:
    """MONAI runs a string that starts with "$" as code, and follows "@" and "%". It leaves a Path alone."""
    if isinstance(value, list):
        return list(map(_inert, value))
    return Path(value) if isinstance(value, str) else value
