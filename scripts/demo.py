"""Generate a chest phantom as a DICOM series, search it with `nodules detect`, and compare with the truth."""

import argparse
import json
from pathlib import Path

import numpy as np

from custom_components.cli import main as nodules
from custom_components.outputs.pictures import save_findings_picture
from custom_components.phantoms import chest_phantom, write_dicom_series
from custom_components.tables.annotations import read_detections


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    print(f"Generating a chest phantom in {folder / 'phantom'}")
    phantom = chest_phantom(np.random.default_rng(0))
    series = write_dicom_series(phantom.scan, folder / "phantom")
    status = nodules(["detect", str(folder / "phantom"), "--out", str(folder)])
    if status:
        return status

    found = read_detections(folder / "detections.csv")[series]
    threshold = json.loads((folder / "run.json").read_text())["settings"]["display_threshold"]
    found = found[found.score >= threshold]
    hits = phantom.nodules.contain(found.center_lps_mm)
    print(f"\n{'Planted (LPS mm, diameter)':<36}{'Found':<36}Score")
    for (center, diameter, _), hit in zip(phantom.nodules.rows(), hits, strict=True):
        best = next(found[hit].rows(), None)
        outcome = f"{sphere(*best[:2]):<36}{best[2]:.3f}" if best else "missed"
        print(f"{sphere(center, diameter):<36}{outcome}")
    for center, diameter, score in found[~phantom.nodules.cover(found.center_lps_mm)].rows():
        print(f"{'nothing':<36}{sphere(center, diameter):<36}{score:.3f}")

    save_findings_picture(phantom.scan, found[:4], "Findings in a generated phantom", folder / "findings.png")
    print(f"\nThe picture is {folder / 'findings.png'}. A phantom shows that it runs, not how accurate it is.")
    return 0 if hits.any(axis=1).all() else 1


def sphere(center: list[float], diameter_mm: float) -> str:
    return "".join(f"{value:7.1f}" for value in center) + f"{diameter_mm:7.1f} mm"


if __name__ == "__main__":
    raise SystemExit(main())
