import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from custom_components.geometry import Nodules
from custom_components.outputs.planes import as_base64_webp, three_planes
from custom_components.outputs.report import write_report
from custom_components.outputs.results import Finding, ScanResult
from custom_components.phantoms import write_dicom_series
from helpers import BALL, HEADER, ball_scan, nodules_command


@pytest.fixture
def open_report():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        page, faults, requests = playwright.chromium.launch(executable_path=chromium).new_page(offline=True), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: requests.append(request.url.partition(":")[0]))
        yield lambda folder: page.goto(Path(folder, "report.html").resolve().as_uri()) and page
    assert not faults
    assert set(requests) <= {"file", "data"}


def column(page, number):
    return page.locator(f"tbody td:nth-child({number})").all_inner_texts()


def test_findings_truth_and_the_slider(open_report):
    balls = Nodules.of([(6, 122, -274), (-10, 110, -288)], [9.0, 7.0])
    series = write_dicom_series(ball_scan(balls), Path("in"))
    Path("t.csv").write_text(f"{HEADER}{series},6,122,-274,9\n{series},22,140,-262,5\n")
    assert nodules_command("detect", "in", "--annotations", "t.csv", "--threshold", "0.5", "--out", "out") == 0
    page = open_report("out")
    assert "Of 2 labelled nodules, 1 hit and 1 missed; 1 false positives" in page.inner_text("#summary")
    assert "no lungs were recognised" in page.inner_text("#detail")
    assert "series 1, image 16" in page.locator("article", has=page.locator(".hit")).inner_text()
    assert page.eval_on_selector_all("article img", "images => images.map(one => one.naturalWidth)") == [384] * 3
    page.click("#show-findings")
    assert sorted(column(page, 8)) == ["false positive", "hit", "missed"]
    page.fill("#threshold", "1")
    assert column(page, 8) == ["missed", "missed"]
    page.click("#show-score")
    assert page.eval_on_selector("#list img", "image => image.decode().then(() => image.naturalWidth)") > 500


def test_a_thousand_scans_sort_filter_and_page_and_text_stays_text(open_report):
    picture = as_base64_webp(three_planes(ball_scan(BALL), BALL.center_lps_mm[0], 9))
    results = [
        ScanResult(f"s{n}", "ok", findings=[Finding([0, 0, 0], 3 + n / 50, n / 1000, "RUL", picture=picture)] * 5)
        for n in range(999)
    ]
    markup = "</script><img src=x onerror=alert(1)><!--"
    write_report(Path(), [*results, ScanResult(markup, "failed", f"<b>{markup}")], 0.5, markup, None)
    page = open_report(".")
    assert "2495 findings in 999 searched scans (0 with a note); 1 failed" in page.inner_text("#summary")
    assert column(page, 1)[:2] == ["s998", "s997"]
    page.click("#next")
    assert (len(column(page, 1)), column(page, 1)[0], page.inner_text("#page")) == (100, "s898", "Page 2 of 10")
    page.click("th >> text=Scan")
    assert column(page, 1)[1:4] == ["s0", "s1", "s2"]
    page.fill("#filter", "failed")
    page.click("tbody tr")
    assert page.inner_text("#detail h2") == markup
    assert page.locator("#detail img, #detail b").count() == 0
