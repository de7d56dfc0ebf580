import pickle
from pathlib import Path

import numpy as np
import pydicom
import pytest
from scipy import ndimage

from custom_components.geometry import grid_affine
from custom_components.io import Scan, ScanError, choose_series, choosing, find_scans, read_scan, sources
from helpers import edit_dicom, written_series

BLANK = {"AcquisitionTime": ""}
MPR = ["DERIVED", "SECONDARY", "MPR"]


def chest(breath=0):
    """160 x 128 x 48 mm in 2 mm voxels: air, a body, and two lungs whose bases move with the breath."""
    x, y, z = np.indices((80, 64, 24))
    hu = np.where(np.hypot((x - 40) / 32, (y - 32) / 24) < 1, 30.0, -1000.0)
    hu[(np.hypot(np.abs(x - 40) - 14, y - 32) < 11) & (z >= 6 + breath)] = -850
    return Scan(ndimage.gaussian_filter(hu, 0.6).astype(np.int16), grid_affine(0, 2))


def part(scan, *ranges):
    return Scan(scan.hu[ranges], scan.affine @ grid_affine([one.start or 0 for one in ranges], 1))


def thick(scan):
    slabs = scan.hu.reshape(*scan.hu.shape[:2], -1, 2).mean(axis=3)
    return Scan(slabs.astype(np.int16), scan.affine @ grid_affine((0, 0, 0.5), (1, 1, 2)))


def coronal(scan):
    return Scan(scan.hu[:, ::4].transpose(0, 2, 1), (scan.affine @ grid_affine(0, (1, 4, 1)))[:, [0, 2, 1, 3]])


def series(number, scan, **attributes):
    """Each has noise of its own, as each kernel does."""
    noise = np.random.default_rng(number).normal(0, 8, scan.hu.shape)
    noisy = Scan((scan.hu + noise).clip(min=-1024).astype(np.int16), scan.affine)
    return written_series(noisy, f"exam/{number}", SeriesNumber=number, SeriesInstanceUID=f"1.2.{number}", **attributes)


def choice(*wanted):
    """For each series' number, that of the series which is searched for it, or None."""
    chosen = choose_series(find_scans(["exam"]), wanted)
    searched = {one.facts.number: one.stand_in if one.skipped else one.seriesuid for one in chosen}
    return {number: int(uid[4:]) if uid else None for number, uid in searched.items()}


MERGED, BOTH = {2: 3, 3: 3}, {2: 2, 3: 3}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"AcquisitionTime": "101010.5"}, {"AcquisitionTime": "101013"}, MERGED),
        ({"AcquisitionTime": "10:10:10"}, {"AcquisitionTime": "101010"}, MERGED),
        ({**BLANK, "AcquisitionDateTime": "20240115101010.2+0100"}, {"AcquisitionTime": "101010"}, MERGED),
        ({**BLANK, "IrradiationEventUID": "1.7"}, {**BLANK, "IrradiationEventUID": "1.7"}, MERGED),
        ({"IrradiationEventUID": "1.7"}, {"IrradiationEventUID": "1.8"}, BOTH),
        ({**BLANK, "AcquisitionNumber": 1}, {**BLANK, "AcquisitionNumber": 1}, BOTH),
        (BLANK, {}, BOTH),
        ({"AcquisitionTime": "000000"}, {"AcquisitionTime": "000000"}, BOTH),
        ({"AcquisitionTime": "1010"}, {"AcquisitionTime": "1010"}, BOTH),
        ({"AcquisitionTime": "101010"}, {"AcquisitionTime": "101025"}, BOTH),
        ({"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}, BOTH),
        ({"AcquisitionDate": "20240115"}, {"AcquisitionDate": "20240116"}, BOTH),
        ({**BLANK, "AcquisitionDateTime": "20240115101010"}, {**BLANK, "AcquisitionDateTime": "20240115101510"}, BOTH),
        ({}, {"StudyInstanceUID": "1.9"}, BOTH),
    ],
)
@pytest.mark.filterwarnings("ignore:Invalid value for VR")
def test_featureless_series_merge_only_where_headers_show_one_acquisition(first, second, expected):
    lung = Scan(np.full((12, 12, 8), -850), grid_affine(0, 2))
    series(2, thick(lung), **first)
    series(3, lung, **second)
    assert choice() == expected
    assert choice("3") == {2: 3 if expected == MERGED else None, 3: 3}


def test_enhanced_ct_states_its_time_for_each_frame():
    for number, clock in ((2, "101010"), (3, "101011"), (4, "101510")):
        lung = Scan(np.full((12, 12, 8), -850), grid_affine(0, 2))
        content = pydicom.Dataset()
        content.FrameAcquisitionDateTime = f"20240115{clock}"
        group = pydicom.Dataset()
        group.FrameContentSequence = [content]
        series(number, lung, PerFrameFunctionalGroupsSequence=[group], **BLANK)
    assert choice() == {2: 2, 3: 2, 4: 4}


@pytest.mark.parametrize("times", [BLANK, {"AcquisitionTime": "1010"}, {"AcquisitionTime": "101010"}])
@pytest.mark.parametrize("breath", [0, 3])
def test_pixels_show_whether_labels_may_move_whatever_the_times_say(times, breath):
    series(2, thick(chest(breath)), **times)
    series(3, chest(), **times)
    assert choice() == (BOTH if breath else MERGED)
    assert choice("2") == {2: 2, 3: None if breath else 2}


def test_with_no_times_one_nodule_keeps_two_series_apart():
    scan = chest()
    series(3, scan, **BLANK)
    scan.hu[24:28, 30:34, 12:16] = 30
    series(2, thick(scan), **BLANK)
    assert choice() == BOTH


@pytest.mark.parametrize(
    ("field", "against_thick"),
    [
        (np.s_[24:, :, :], BOTH),  # round the heart
        (np.s_[:, :, :21], BOTH),  # without the top of the lungs
        (np.s_[12:68, 12:52, :], MERGED),  # all of the lungs, but not the chest wall
        (np.s_[:, :, 3:], MERGED),  # all but some abdomen
    ],
)
def test_a_smaller_field_stands_in_only_if_it_holds_all_the_lung(field, against_thick):
    series(2, thick(chest()))
    series(3, part(chest(), *field))
    assert choice() == against_thick
    series(4, chest())
    assert choice() == {2: 4, 3: 4, 4: 4}


def test_the_corners_outside_a_circular_field_hold_no_lung():
    scan = part(chest(), *np.s_[14:66, 6:58, :])
    series(2, thick(scan))
    scan.hu[np.hypot(*np.indices((52, 52)) - 25.5) > 26] = -1024
    series(3, scan)
    assert choice() == MERGED
    scan = part(chest(), *np.s_[14:66, 20:64, :])
    scan.hu[np.hypot(*(np.indices((52, 44)) + 0.5) / [[[26]], [[22]]] - 1) > 1] = -1024
    series(3, scan)
    assert choice() == BOTH


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "CT_SOM5 MIP"]}, {2: 2, 3: None}),
        ({"ImageType": MPR, "SeriesDescription": "AX_MIP 2/2"}, {2: 2, 3: 2}),
        ({"ImageType": MPR, "SeriesDescription": "Iodine no Water [mg/ml*]"}, {2: 2, 3: 2}),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "MAT_REMOVED"]}, {2: 2, 3: 2}),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "AXIAL", "VMI"]}, BOTH),
        ({"ImageType": MPR}, BOTH),
        ({"SliceThickness": 6}, {2: 2, 3: 2}),
    ],
)
def test_nothing_takes_the_place_of_a_plainer_ct(attributes, expected):
    series(2, thick(chest()))
    series(3, chest(), **attributes)
    assert choice() == expected


def test_a_reformat_goes_with_the_acquisition_that_it_shows():
    series(2, chest())
    series(3, coronal(chest()), ImageType=MPR, AcquisitionTime="130000")
    series(4, coronal(chest(breath=4)), ImageType=MPR)
    assert choice() == {2: 2, 3: 2, 4: 4}


def cut_short(files):
    files[4].write_bytes(files[4].read_bytes()[:-20])


@pytest.mark.parametrize(
    "spoil",
    [
        cut_short,
        lambda files: files[12].unlink(),
        lambda files: files[0].write_bytes(b""),
        lambda files: edit_dicom(files, RescaleIntercept=0),
        lambda files: edit_dicom(files[3:4], ImagePositionPatient=None),
    ],
)
def test_the_next_series_is_used_when_the_best_cannot_be_read(spoil, caplog):
    series(2, thick(chest()))
    spoil(series(3, chest()))
    series(4, thick(thick(chest())))
    assert choice() == {2: 2, 3: 2, 4: 2}
    assert [bool(one.fault) for one in choose_series(find_scans(["exam"]))] == [False, True, False]
    assert read_scan("exam").hu.shape[2] == 12
    assert "series 3 (1.2.3) of the same acquisition cannot be read" in caplog.text


def test_no_label_moves_from_an_unreadable_series_without_evidence():
    series(2, thick(chest()), **BLANK)
    cut_short(series(3, chest(), **BLANK))
    assert choice() == BOTH
    assert "cut short" in choose_series(find_scans(["exam"]))[1].fault


def test_a_choice_overrides_it_and_one_scan_is_never_guessed():
    series(2, thick(chest()))
    series(3, chest())
    assert read_scan("exam").hu.shape[2] == 24
    assert read_scan("exam", "1.2.2").hu.shape[2] == 12
    assert choice("1.2.2") == {2: 2, 3: 2}
    assert choice("all") == BOTH
    with pytest.raises(ValueError, match="--series 7"):
        choice("7")
    series(4, chest())
    assert choice() == {2: 3, 3: 3, 4: 3}
    with pytest.raises(ScanError, match="2 scans"):
        read_scan("exam")


@pytest.fixture
def stacks_read(monkeypatch):
    read = []
    read_stack = sources.read_stack
    monkeypatch.setattr(sources, "read_stack", lambda groups: read.append(len(groups)) or read_stack(groups))
    return read


@pytest.mark.parametrize("wanted", [[], ["3"]])
def test_the_best_series_is_read_once_and_never_pickled(wanted, stacks_read):
    series(2, thick(chest()))
    series(3, chest())
    _, best = choose_series(find_scans(["exam"]), wanted)
    sent = pickle.dumps(best)
    hu = best.read().hu
    assert stacks_read == [24]
    assert len(sent) < hu.nbytes / 10
    np.testing.assert_array_equal(pickle.loads(sent).read().hu, hu)


def test_series_that_do_not_fit_in_memory_are_read_again(stacks_read, monkeypatch):
    monkeypatch.setattr(choosing, "MAX_KEPT_BYTES", 2.5 * chest().hu.nbytes)
    for study in range(1, 4):
        series(2 * study, thick(chest()), StudyInstanceUID=f"1.9.{study}")
        series(2 * study + 1, chest(), StudyInstanceUID=f"1.9.{study}")
    for source in choose_series(find_scans(["exam"])):
        if not source.skipped:
            source.read()
    assert len(stacks_read) == 4


def monitoring(positions, repeats, period_s=0, **attributes):
    files = series(200, Scan(np.full((8, 8, positions * repeats), -500), grid_affine(0, 2)), **attributes)
    for index, file in enumerate(files):
        clock = f"1159{period_s * (index // positions):02d}"
        edit_dicom([file], ImagePositionPatient=[0, 0, 5 * (index % positions)], AcquisitionTime=clock)


@pytest.mark.parametrize(
    ("beside_a_volume", "arguments", "is_skipped"),
    [
        (False, {"positions": 1, "repeats": 8, "period_s": 2}, True),
        (False, {"positions": 4, "repeats": 5, "period_s": 1}, True),
        (False, {"positions": 1, "repeats": 8, "SeriesDescription": "Smart Prep Series"}, True),
        (True, {"positions": 1, "repeats": 8}, True),
        (True, {"positions": 3, "repeats": 1, "SeriesDescription": "PreMonitoring"}, True),
        (False, {"positions": 1, "repeats": 20}, False),  # a stack whose positions were erased
        (True, {"positions": 1, "repeats": 70}, False),
        (True, {"positions": 10, "repeats": 3, "period_s": 20}, False),  # three phases
    ],
)
def test_bolus_tracking_is_skipped_and_a_spoilt_stack_fails(beside_a_volume, arguments, is_skipped):
    if beside_a_volume:
        series(2, chest())
    monitoring(**arguments)
    assert choice()[200] == (None if is_skipped else 200)
    with pytest.raises(ScanError, match="bolus tracking" if is_skipped else "one position"):
        find_scans([Path("exam")])[-1].read()
