import csv
import json
from pathlib import Path

import pytest
from report_helpers import FAINT_PLACE, PLACES, column, downloaded, finding, press, report, result, saved, two_patients

from custom_components.errors import InputError
from custom_components.io import ScanSource
from custom_components.labels import LabelOptions, labelled_items

SOURCES = [ScanSource(name, Path(f"{name}.nii")) for name in "ab"]


def decisions_in(scan):
    return [one["decision"] for one in scan["findings"]]


def focused(page):
    return page.evaluate("document.activeElement.id || document.activeElement.innerText")


def tab_to(page, selector):
    for _ in range(50):
        press(page, "Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"The Tab key does not reach {selector}")


def load(page, path):
    page.locator("#status").evaluate("status => status.replaceChildren()")
    page.set_input_files("#file", path)
    page.wait_for_selector("#status:not(:empty)")
    return page.inner_text("#status")


def test_a_review_with_the_keyboard_alone(open_report):
    page = open_report(report(two_patients()))
    tab_to(page, "#threshold")
    assert page.get_by_role("slider", name="Show scores from").count() == 1
    tab_to(page, "th [name=Scan]")
    press(page, "Enter Enter")
    assert (column(page, "Scan"), focused(page)) == (["b", "a"], "Scan")
    tab_to(page, "tbody tr")
    press(page, "ArrowDown t t + e")
    page.keyboard.type("a lax suture")  # None of these letters is a command here.
    press(page, "Enter a x u r p")
    tab_to(page, "tbody tr")
    press(page, "x Control+a")
    assert focused(page).startswith("P-two")
    press(page, "Tab")
    assert focused(page) == "print-list"
    press(page, "? a Escape")
    with page.expect_download() as download:
        press(page, "s")

    first, second = json.loads(download.value.path().read_text())["scans"]
    assert (decisions_in(first), first["read"]) == (["accepted", "rejected", "unsure", ""], True)
    assert (decisions_in(second), second["read"]) == (["rejected", "", "", ""], False)
    edits = [first["findings"][0][name] for name in ("type", "corrected_diameter_mm", "note")]
    assert edits == ["part-solid", 10.5, "a lax suture"]


def test_working_through_the_undecided_skips_none(open_report):
    page = open_report(report(two_patients()), "#view=findings&review=undecided")
    page.click("#accepted")
    press(page, "x a x a x")
    assert focused(page) == "pane"
    assert [decisions_in(scan)[:3] for scan in saved(page)["scans"]] == [["accepted"] * 3, ["rejected"] * 3]


def test_decisions_by_mouse_become_labels_and_a_table(open_report):
    page = open_report(report(two_patients()))
    page.click("#accepted")
    page.locator("#diameter").press_sequentially("7.5")
    page.fill("#note", '=HYPERLINK("x"), <b>é')
    page.click("#entries button >> nth=1")
    page.click("#rejected")
    page.fill("#diameter", "500")
    page.click("#entries button >> nth=2")
    page.click("#accepted")
    page.click("#accepted")
    page.check("#read")
    saved(page)
    (item,) = labelled_items(SOURCES, Path("decisions.json"))
    assert item["box"] == [[*PLACES[0], 7.5, 7.5, 7.5]]
    assert item["negative"] == [[*PLACES[1], 10, 10, 10]]
    assert [box[:3] for box in item["ignore"]] == [PLACES[2], [-30, 125, -175], FAINT_PLACE]
    assert "complete" not in item
    page.check("#missed-nodule")
    saved(page)
    assert labelled_items(SOURCES, Path("decisions.json"))[0]["complete"] is False

    table = downloaded(page, "#spreadsheet", "decisions.csv")
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    assert [(row["decision"], row["note"]) for row in rows] == [
        ("accepted", '\'=HYPERLINK("x"), <b>é'),
        ("rejected", ""),
    ]
    with pytest.raises(InputError, match="coordX"):
        labelled_items(SOURCES, table, options=LabelOptions(reviewed=True))


def test_progress_survives_a_reload_and_a_second_tab_and_stays_out_of_other_runs(open_report):
    path = report(two_patients())
    page = open_report(path)
    second_tab = open_report(path, "#scan=b")
    press(page, "a r")
    press(second_tab, "x")
    page.wait_for_selector("text=1 rejected")
    page.reload()
    assert page.inner_text("#progress").startswith("1 accepted, 1 rejected, 0 unsure, 4 undecided; 1 of 2 scans read")
    report(two_patients(), model="other weights")  # at the very same path
    page.reload()
    assert page.inner_text("#progress") == "0 accepted, 0 rejected, 0 unsure, 6 undecided; 0 of 2 scans read"


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(open_report):
    page = open_report(report(two_patients()))
    page.evaluate("Storage.prototype.setItem = () => { throw new DOMException('full', 'QuotaExceededError'); }; 0")
    press(page, "a")
    assert "does not keep your progress" in page.inner_text("#storage")
    assert decisions_in(saved(page)["scans"][0])[0] == "accepted"


def test_a_saved_file_loads_again_and_replaces_nothing_unasked(open_report):
    page = open_report(report(two_patients()))
    page.fill("#reader", "R1")
    page.fill("#scan-note", "emphysema")
    press(page, "Enter t + a x r n u")
    before = saved(page)
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#forget")
    assert page.evaluate("localStorage.length") == 0
    assert load(page, "decisions.json") == "Loaded the decisions on 2 scans."
    assert saved(page, "again.json") == before

    press(page, "k x")
    page.once("dialog", lambda dialog: dialog.dismiss())
    assert load(page, "decisions.json") == "decisions.json was not loaded."
    text = Path("decisions.json").read_text()
    for damaged, cause in [(text[:-40], "cut short"), (text.replace("unsure", "maybe"), "number 2 is damaged")]:
        Path("bad.json").write_text(damaged)
        assert cause in load(page, "bad.json")
    assert "1 accepted, 2 rejected, 0 unsure" in page.inner_text("#progress")


def test_another_runs_decisions_go_by_place_and_none_is_lost(open_report):
    earlier = open_report(report([result("a"), result("b", 0.85), result("c", 0.8)], "earlier"))
    press(earlier, "a x a r n a r n a")
    saved(earlier)
    # Here the first is gone, the second has moved a little and fallen in rank, and the third is a far larger thing.
    findings = [finding(PLACES[2], 0.9, 25.0), finding([-29, 80, -221], 0.8, 11.0)]
    results = [result("a", findings=findings), result("b", 0.85), result("c", 0.8, voxels_digest="another patient's")]
    page = open_report(report(results))
    status = load(page, "decisions.json")
    assert "listed apart: 2 decisions" in status
    assert "candidates differ: 1 scan" in status
    assert "keep the file: 1 scan" in status
    changed, same = saved(page, "later.json")["scans"]
    assert [(one["center_lps_mm"], one["decision"]) for one in changed["findings"]] == [
        (PLACES[2], ""),
        ([-29, 80, -221], "rejected"),
        (PLACES[0], "accepted"),
        (PLACES[2], "accepted"),
    ]
    assert (changed["read"], same["read"], decisions_in(same)[0]) == (False, True, "accepted")
    load(page, "decisions.json")
    assert saved(page, "twice.json")["scans"] == [changed, same]


def test_a_decision_on_a_labelled_nodule_is_carried_once(open_report):
    missed = finding([0, 70, -170], 0.0, verdict="missed")
    earlier = open_report(report([result("a", labelled=[missed])], "earlier"), "#scan=a&finding=L1")
    press(earlier, "a")
    saved(earlier)
    page = open_report(report([result("a")]))
    for _ in range(2):
        load(page, "decisions.json")
    assert decisions_in(saved(page, "later.json")["scans"][0]) == ["", "", "", "", "accepted"]
