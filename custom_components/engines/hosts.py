"""Running inside another program, above all MONAI Label."""

import inspect
import logging
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai.bundle import ReferenceResolver

from ..errors import InputError
from ..io.files import earlier_name, written_whole
from ..ranks import leading
from ..tables.datalists import Item
from .runs import Run

logger = logging.getLogger(__name__)


def config_in_use() -> dict[str, Any]:
    """The config that the calling component stands in, with its overrides.

    MONAI gives a component no way to it, but its resolver is among the callers.
    """
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), ReferenceResolver):
        frame = frame.f_back
    assert frame is not None, "only a config's component can ask for its config"
    return dict(frame.f_locals["self"].get_item("").get_config())


class Host:
    """What has started a training, told by its overrides: it sets no flag of its own.

    A host that ``supplies_data`` has put its items into the dataset. MONAI Label also puts a loader of
    the served weights first among the handlers.
    """

    def __init__(self) -> None:
        train = config_in_use()["train"]
        first = train["handlers"][0]
        self.supplies_data = isinstance(train["dataset"]["data"], list)
        self.is_monai_label = (
            self.supplies_data and isinstance(first, dict) and first.get("_target_") == "CheckpointLoader"
        )

    def serve(self, run: Run, bundle_root: str | Path) -> None:
        """Under MONAI Label, make the run's best weights the bundle's, and keep those that they replace."""
        if self.is_monai_label and leading():
            served = Path(bundle_root) / "models/model.pt"
            kept = shutil.copy2(served, earlier_name(served))
            with written_whole(served) as draft:
                shutil.copyfile(run.folder / "model.pt", draft)
            logger.info("%s now holds the new weights; the earlier ones are %s.", served, kept)


@dataclass(frozen=True)
class KeepFindingsd:
    """Keeps the ``box``, ``label`` and ``label_scores`` that reach ``threshold``, since Slicer is sent no scores."""

    threshold: float | str  # Slicer's panel sends text

    def __call__(self, item: Mapping[str, Any]) -> Item:
        try:
            threshold = float(self.threshold)
        except (TypeError, ValueError):
            threshold = -1.0
        if not 0 <= threshold <= 1:
            raise InputError(f"threshold must be a number from 0 to 1, not {self.threshold!r}")
        kept = item["label_scores"] >= threshold
        return {**item, **{key: item[key][kept] for key in ("box", "label", "label_scores")}}
