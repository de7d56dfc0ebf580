import os
from pathlib import Path

import pytest

from custom_components.io import ScanError, find_scans, finding
from custom_components.io.locating import Locator
from custom_components.phantoms import write_dicom_series
from helpers import assert_same_anatomy, edit_dicom


def test_each_header_of_a_shared_folder_is_parsed_once(small_scan, monkeypatch):
    ids = [write_dicom_series(small_scan, Path("flat", name), name) for name in "abc"]
    parsed, read_header, locator = [], finding.read_header, Locator()
    monkeypatch.setattr(finding, "read_header", lambda path: parsed.append(path) or read_header(path))
    for seriesuid in ids:
        assert_same_anatomy(locator.find("flat", seriesuid).read(), small_scan)
    assert len(parsed) == 3 * small_scan.hu.shape[2]


def test_a_file_that_changes_after_it_was_listed_is_not_put_at_its_old_place(small_scan):
    write_dicom_series(small_scan, Path("series"))
    (source,) = find_scans(["series"])
    edit_dicom(["series/0003.dcm"], ImagePositionPatient=[0, 0, 0])
    os.utime("series/0003.dcm", (1, 1))
    with pytest.raises(ScanError, match="has changed"):
        source.read()
