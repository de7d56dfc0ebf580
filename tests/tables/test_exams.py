from pathlib import Path

import pytest

from custom_components.errors import InputError
from custom_components.io import ScanSource
from custom_components.io.dicom import SeriesFacts
from custom_components.tables.exams import ExamKey, ScanIndex


def scan(name, patient=""):
    return ScanSource(name, Path(name), facts=SeriesFacts(patient=patient))


def test_ids_match_as_people_type_them_but_never_by_a_guess():
    index = ScanIndex([scan("007"), scan("Case-A"), scan("1.2.3", "100012"), scan("1.2.4", "P2"), scan("1.2.5", "P2")])
    matched = index.match(map(ExamKey, ["7", "case-a.nii.gz", "100,012", "P3"]))
    assert {key.name: one.seriesuid for key, one in matched.items()} == {
        "7": "007",
        "case-a.nii.gz": "Case-A",
        "100,012": "1.2.3",
    }
    with pytest.raises(InputError, match="fits 2 scans"):
        index.find(ExamKey("P2"))
    with pytest.raises(InputError, match="both fit"):
        index.match([ExamKey("7"), ExamKey("007")])


def test_the_number_of_a_series_folder_is_no_patients():
    index = ScanIndex([ScanSource("1.9", Path("study/3"), ("f",), SeriesFacts(patient="P9"))])
    assert index.find(ExamKey("0003")) is None
