import hashlib
import json
from pathlib import Path

import openpyxl

from custom_components.geometry import Nodules
from custom_components.phantoms import write_dicom_series
from helpers import BALL, ROOT, ball_scan, read_rows, run_in_bash, shell_commands


def test_the_guides_commands_run_as_written():
    book = openpyxl.Workbook()
    book.active.append(["Patient ID", "Column", "Row", "Instance number", "Diameter"])
    for patient in range(1, 6):
        scan = ball_scan(BALL if patient != 3 else Nodules.of(), seed=patient)
        write_dicom_series(scan, Path(f"ct-scans/{patient}/study/series"), f"000{patient}")
        if patient != 3:
            book.active.append([patient, 32.5, 24.4, 16, 9])
    book.save("nodules.xlsx")

    run_in_bash("\n".join(shell_commands(ROOT / "docs/your-own-data.md")))
    for folder, nodules in (("scored", 4), ("before", 1), ("after", 1), ("after-monai", 1)):
        score = json.loads(Path(folder, "froc.json").read_text())
        assert (score["cpm"], score["counts"]["nodules"]) == (1, nodules)
    assert json.loads(Path("compared/comparison.json").read_text())["cpm_difference"] == 0
    assert Path("datalist-nodules-1.png").exists()
    assert [bool(row["volume_mm3"]) for row in read_rows("measured/findings.csv")] == [True] * 4
    tuned = json.loads(Path("tuned/run.json").read_text())
    assert tuned["weights_sha256"] == hashlib.sha256(Path("runs/own/run-001/model.pt").read_bytes()).hexdigest()
