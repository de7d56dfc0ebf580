import numpy as np
import pytest
from scipy import ndimage

from custom_components.anatomy import FindLungs
from custom_components.geometry import Nodules, grid_affine, lps_from_indices
from custom_components.io import Scan, find_scans
from custom_components.tables.annotations import read_annotations, read_excluded
from helpers import crop, points_of


def lung_points(scan, lungs):
    points = points_of(scan.hu.shape, scan.affine)[::2, ::2, ::2]
    return points[
        lungs.is_aerated(points) & (scan.hu[::2, ::2, ::2] < -600) & (abs(points[..., 0]) > 12)
    ]  # not the trachea


def test_the_lungs_are_found_and_the_air_outside_is_not_searched(phantom, lungs):
    assert lungs.found
    assert lungs.is_aerated(np.array([(-70.0, 20, 0), (80, 30, 0)])).all()
    assert not lungs.is_searched(np.array([(-165.0, -125, 0), (0, 128, 0), (-60, -15, -120)])).any()


@pytest.mark.parametrize("direction", [(-1, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1)])
def test_a_large_nodule_in_the_wall_or_the_hilum_is_searched(phantom, direction):
    points = points_of(phantom.scan.hu.shape, phantom.scan.affine)
    wall = ndimage.binary_opening(phantom.scan.hu > -300, iterations=4)
    ray = np.array([-60.0, 10, 0]) + np.outer(np.arange(150), direction)
    indices = np.rint((ray - phantom.scan.affine[:3, 3]) / np.diag(phantom.scan.affine)[:3]).astype(int)
    center = next(point for point, index in zip(ray, indices, strict=True) if wall[tuple(index)])
    hu = np.where(np.linalg.norm(points - center, axis=-1) < 15, 40, phantom.scan.hu)
    assert FindLungs()(Scan(hu, phantom.scan.affine)).is_searched(center)


@pytest.mark.parametrize("cut", [np.s_[50:, :], np.s_[:, 50:], np.s_[55:, :125], np.s_[50:-50, 45:-45]])
def test_a_tight_field_of_view_loses_no_lung(phantom, lungs, cut):
    first = [part.start or 0 for part in cut]
    tight = Scan(phantom.scan.hu[cut], phantom.scan.affine @ grid_affine([*first, 0], 1))
    assert FindLungs()(tight).is_searched(lung_points(tight, lungs)).all()


@pytest.mark.parametrize(("hu", "searched"), [(-995, False), (-850, True)])
def test_gas_below_the_lungs_is_left_out_but_an_island_of_lung_is_not(phantom, hu, searched):
    center, points = np.array([30.0, -10, -106]), points_of(phantom.scan.hu.shape, phantom.scan.affine)
    pocket = np.linalg.norm((points - center) / (32, 32, 14), axis=-1) < 1
    assert FindLungs()(Scan(np.where(pocket, hu, phantom.scan.hu), phantom.scan.affine)).is_searched(center) == searched


def test_a_crop_is_searched_whole_and_has_no_position(phantom):
    found = FindLungs()(crop(phantom.scan, phantom.nodules.center_lps_mm[0], 50))
    assert not found.found
    assert found.searched.all()
    assert not found.placement(np.eye(4)).any()


def test_placement_follows_the_patient_through_a_flip(lungs):
    plain, flipped = grid_affine((-100, 0, 0), 1), grid_affine((100, 0, 0), (-1, 1, 1))
    assert (lungs.placement(plain) @ (0, 0, 0, 1))[0] == pytest.approx(-0.4, abs=0.05)
    np.testing.assert_allclose(
        lungs.placement(flipped) @ (200, 0, 0, 1), lungs.placement(plain) @ (0, 0, 0, 1), atol=1e-5
    )
    assert lps_from_indices(flipped, (200, 0, 0))[0] == -100


def test_every_finding_in_the_real_scans_is_searched(real_data):
    tables = (
        read_annotations(real_data / "luna16/annotations.csv"),
        read_excluded(real_data / "luna16/annotations_excluded.csv"),
    )
    checked = 0
    for source in find_scans([real_data / "scans/train", real_data / "scans/validation"]):
        findings = Nodules.join(table.get(source.seriesuid, Nodules.of()) for table in tables)
        lungs = FindLungs()(source.read())
        assert lungs.found
        assert lungs.is_searched(findings.center_lps_mm).all()
        checked += len(findings)
    assert checked == 285
