"""From a search, through decisions in the page, to new weights."""

from pathlib import Path

import torch
from report_helpers import await_pictures, column, press, saved

from custom_components.bundle_files import bundle_folder
from custom_components.geometry import Nodules
from custom_components.phantoms import write_dicom_series
from helpers import WEAK_EM, ball_scan, nodules_command, quick_training, read_json

BALLS = Nodules.of([(6, 122, -274), (-10, 110, -288), (20, 138, -263)], [11.0, 9.0, 7.0])


def test_decisions_in_the_page_score_and_fine_tune_a_model(open_report):
    write_dicom_series(ball_scan(BALLS), Path("in"))
    assert nodules_command("detect", "in", "--bundle", WEAK_EM, "--out", "results") == 0
    page = open_report("results/report.html", "#view=findings&sort=-mm")
    await_pictures(page)
    assert column(page, "Image") == ["16", "8", "22"]
    press(page, "a x r")  # The smallest ball is left undecided.
    saved(page)

    labels = "--annotations", "decisions.json"
    assert (
        nodules_command("score", "results/detections.csv", *labels, "--scans", "results/scans.csv", "--out", "s") == 0
    )
    counts = read_json("s/froc.json")["counts"]
    assert (counts["nodules"], counts["found"], counts["false_positives"]) == (1, 1, 1)

    assert nodules_command("prepare", "in", *labels, "--out", "list.json") == 0
    training = quick_training(WEAK_EM, "list.json", finetune=True, epochs=1)
    patches = training.parser.get_parsed_content("train#dataset")
    training.run()
    assert patches.nodules[0].cover(BALLS.center_lps_mm).tolist() == [True, False, False]
    assert BALLS.contain(patches.false_positives[0].center_lps_mm).any(axis=1).tolist() == [False, True, False]
    shipped = torch.load(bundle_folder(WEAK_EM) / "models/model.pt", weights_only=True)
    tuned = torch.load("out/run-001/model.pt", weights_only=True)
    assert any(not torch.equal(tuned[name], shipped[name]) for name in shipped if name.endswith("weight"))
