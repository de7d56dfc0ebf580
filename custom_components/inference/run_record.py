"""``run.json``: what made a set of results. It holds no path and nothing of a patient."""

import json
import platform
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from .. import __version__
from ..detection import Detector
from ..detection.runtimes import device_of
from ..detection.weights import file_sha256
from ..fingerprints import fingerprint, public_attributes
from ..io.files import atomic_write
from ..outputs.model_names import model_name
from .measurer import Measurer

LIBRARIES = ("monai", "numpy", "openvino", "pydicom", "pytorch-ignite", "scipy", "torch")


@dataclass(frozen=True)
class RunRecord:
    """Where given nodules are measured there is no ``detector``, and the ``weights`` are the segmenter's."""

    bundle: str
    weights: str | Path
    detector: Detector | None
    display_threshold: float
    measurer: Measurer | None = None
    measurement_weights: str | Path | None = None

    @property
    def of_given_nodules(self) -> bool:
        return self.detector is None

    @cached_property
    def content(self) -> dict[str, Any]:
        settings = {} if self.detector is None else _settings(self.detector)
        return {
            "bundle": self.bundle,
            "weights_sha256": file_sha256(self.weights),
            "settings": {"display_threshold": self.display_threshold, **settings},
            "measurement": self._measurement(),
            "device": self._device(),
            "precision": "float32" if self.detector is None else self.detector.precision(),
            "versions": {"monai-lung-nodules": __version__, "python": platform.python_version(), **_versions()},
        }

    def _device(self) -> str:
        model = self.measurer.segmenter if self.detector is None and self.measurer else self.detector
        network = getattr(model, "network", None)  # A user's own segmenter may have none.
        return "cpu" if network is None else device_of(network).type

    def _measurement(self) -> dict[str, Any] | None:
        if self.measurer is None or self.measurement_weights is None:
            return None
        return {
            "weights_sha256": file_sha256(self.measurement_weights),
            "settings": fingerprint(self.measurer.segmenter),
        }

    def write(self, folder: Path) -> None:
        with atomic_write(folder / "run.json") as draft:
            draft.write_text(json.dumps(self.content, indent=1) + "\n")

    @property
    def model_name(self) -> str:
        """For the report and the DICOM SR."""
        return model_name(self.content)


def _settings(detector: Detector) -> dict[str, Any]:
    settings = {**public_attributes(detector), "network": detector.network}
    del settings["training"]  # every module's
    masses = None if detector.masses is None else _settings(detector.masses)
    return {**fingerprint(settings), "masses": masses}


def _versions() -> dict[str, str | None]:
    versions: dict[str, str | None] = {}
    for name in LIBRARIES:
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            versions[name] = None
    return versions
