"""``detections.csv`` and ``scans.csv``."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..geometry import Nodules
from ..io.annotations import POSITION_COLUMNS
from ..io.files import set_aside
from ..io.tables import write_table


@dataclass(frozen=True, eq=False)
class ScanResult:
    seriesuid: str
    status: Literal["ok", "failed", "skipped"]
    message: str
    path: str
    nodules: Nodules


def write_results(folder: Path, results: Sequence[ScanResult]) -> None:
    set_aside(folder, ["detections.csv", "scans.csv"])
    marks = (
        [result.seriesuid, *center, diameter, score]
        for result in results
        for center, diameter, score in result.nodules.rows()
    )
    write_table(folder / "detections.csv", ["seriesuid", *POSITION_COLUMNS, "diameter_mm", "probability"], marks)
    scans = ([result.seriesuid, result.status, result.message, result.path] for result in results)
    write_table(folder / "scans.csv", ["seriesuid", "status", "message", "path"], scans)


def describe_result(result: ScanResult, threshold: float) -> str:
    if result.status != "ok":
        return f"{result.seriesuid}: {result.status}: {result.message}"
    shown = result.nodules[result.nodules.score >= threshold]
    note = f" ({result.message})" if result.message else ""
    lines = [f"{result.seriesuid}: {len(shown)} of {len(result.nodules)} candidates score {threshold} or more{note}"]
    for (x, y, z), diameter, score in shown.rows():
        lines.append(f"    {score:.3f}  {diameter:4.1f} mm  at LPS {x:7.1f} {y:7.1f} {z:7.1f}")
    return "\n".join(lines)
