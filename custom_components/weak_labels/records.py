"""What a source says of a nodule, and what that becomes in a data list."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ..anatomy import LOBES
from ..errors import InputError


@dataclass(frozen=True)
class Mention:
    """One row or clause about a nodule. With a ``reason`` it gives no label."""

    where: str  # the file and line or sentence
    text: str
    lobes: tuple[str, ...] = ()  # those it may lie in; none if unknown
    slice_number: int | None = None
    series_number: int | None = None
    diameter_mm: float | None = None
    reason: str = ""
    is_nodule: bool = True  # False where the scan holds no such lung nodule, so nothing stays hidden


@dataclass(frozen=True)
class WeakLabel:
    lobes: tuple[str, ...]
    z_mm: float


@dataclass(frozen=True)
class WeakScan:
    """The weak labels of one item of a data list.

    ``other_z_mm`` are slices of nodules that are too small to learn from. With ``unlocated`` the scan
    also holds a nodule whose place is unknown. Both limit where negatives may come from.
    """

    labels: tuple[WeakLabel, ...]
    other_z_mm: tuple[float, ...] = ()
    unlocated: bool = False

    def as_fields(self) -> dict[str, Any]:
        labels = [{"lobes": list(label.lobes), "z_mm": label.z_mm} for label in self.labels]
        return {"weak_labels": labels, "other_z_mm": list(self.other_z_mm), "unlocated_nodules": self.unlocated}

    @classmethod
    def of(cls, item: Mapping[str, Any]) -> Self:
        try:
            labels = tuple(WeakLabel(tuple(one.get("lobes") or ()), float(one["z_mm"])) for one in item["weak_labels"])
            if all(math.isfinite(label.z_mm) and set(label.lobes) <= set(LOBES) for label in labels):
                return cls(labels, tuple(map(float, item.get("other_z_mm", ()))), bool(item.get("unlocated_nodules")))
        except (AttributeError, KeyError, TypeError, ValueError):
            pass
        raise InputError(
            f"{item['image']}: each of weak_labels needs z_mm, and lobes from {', '.join(LOBES)}, "
            f"not {item.get('weak_labels')}"
        )
