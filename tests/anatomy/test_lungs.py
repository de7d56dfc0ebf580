from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
from chest_edits import RIGHT
from scipy import ndimage

from custom_components.anatomy import FindLungs
from custom_components.geometry import Nodules, grid_affine, lps_from_indices, spacing_mm
from custom_components.io import Scan, find_scans, read_scan
from custom_components.tables.annotations import read_annotations, read_excluded
from custom_components.training.cache import CachedScan
from helpers import crop, points_of


def lung_points(scan, lungs):
    points = points_of(scan.hu.shape, scan.affine)[::2, ::2, ::2]
    return points[
        lungs.is_aerated(points) & (scan.hu[::2, ::2, ::2] < -600) & (abs(points[..., 0]) > 12)
    ]  # not the trachea


def test_the_lungs_are_found_and_the_air_outside_is_not_searched(phantom, lungs):
    assert lungs.found
    assert lungs.is_aerated(np.array([(-70.0, 20, 0), (80, 30, 0)])).all()
    assert not lungs.is_searched(np.array([(-165.0, -125, 0), (0, 128, 0), (-150, 0, 100)])).any()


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


def test_a_blanket_and_a_cushion_are_not_lung(phantom_chest):
    x, y, z = np.moveaxis(phantom_chest.points, -1, 0)
    bedding = (phantom_chest.hu < -900) & (z > 0) & (np.hypot(x / 165, y / 118) > 1)
    folds = ndimage.gaussian_filter(np.random.default_rng(0).normal(-860, 500, bedding.shape), 1.5)
    lungs = FindLungs()(Scan(np.where(bedding, folds, phantom_chest.hu).astype(np.int16), phantom_chest.affine))
    assert not lungs.notes
    assert not lungs.sides.masks[:, bedding].any()


def test_a_crop_is_searched_whole_and_has_no_position(phantom):
    found = FindLungs()(crop(phantom.scan, phantom.nodules.center_lps_mm[0], 50))
    assert not found.found
    assert found.searched.all()
    assert not found.placement(np.eye(4)).any()


def test_real_cubes_are_searched_whole_even_where_they_are_mostly_chest_wall(real_data):
    cubes = [read_scan(path) for path in sorted((real_data / "cubes/train").glob("*.nii.gz"))[::8]]
    assert min((cube.hu < -400).mean() for cube in cubes) < 0.3
    for cube in cubes:
        lungs = FindLungs()(cube)
        assert lungs.searched.all()
        assert lungs.locate(lps_from_indices(cube.affine, [(25, 25, 25)])).side == [0]


@pytest.mark.parametrize("hu", [-1000, -850, -350])
@pytest.mark.parametrize("shape", [(2, 2, 2), (70, 70, 2), (70, 2, 30), (2, 70, 30), (60, 60, 20)])
def test_a_volume_with_no_body_is_searched_whole(shape, hu):
    lungs = FindLungs()(Scan(np.full(shape, hu, dtype=np.int16), grid_affine(0, 3)))
    assert lungs.searched.all()
    assert "part of the lungs" in lungs.notes[0]


@pytest.mark.parametrize("cut", [np.s_[:, :, 60:62], np.s_[:, 100:102], np.s_[60:62]])
def test_the_thinnest_slab_of_a_chest_loses_no_lung(phantom, lungs, cut):
    first = [part.start or 0 for part in np.index_exp[cut] + np.s_[:, :]][:3]
    slab = Scan(phantom.scan.hu[cut], phantom.scan.affine @ grid_affine(first, 1))
    assert FindLungs()(slab).is_searched(lung_points(slab, lungs)).all()


def test_networks_get_the_positions_that_release_0_2_0_gave(real_data):
    box = FindLungs()(read_scan(real_data / "scans/validation/LIDC-IDRI-0005")).box
    np.testing.assert_allclose(box[:3, 3], (9.4, 25.9, -145.0), atol=0.05)
    np.testing.assert_allclose(spacing_mm(box), (260.7, 181.0, 230.0), atol=0.05)


def test_the_cache_keeps_all_that_is_known_of_the_lungs(phantom_chest, small_scan):
    for number, scan in enumerate([phantom_chest.filled(RIGHT).scan, small_scan]):
        found = FindLungs()(scan)
        entry = CachedScan(Path(str(number)))
        entry.write(scan, found)
        np.testing.assert_equal(astuple(entry.open()[1]), astuple(found))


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
    cut_off = 0
    for source in find_scans([real_data / "scans/train", real_data / "scans/validation"]):
        findings = Nodules.join(table.get(source.seriesuid, Nodules.of()) for table in tables)
        lungs = FindLungs()(source.read())
        assert lungs.found
        assert all(note.endswith("at the base") for note in lungs.notes)
        cut_off += len(lungs.notes)
        assert lungs.for_nodules().is_searched(findings.center_lps_mm).all()
        checked += len(findings)
    assert checked == 285
    assert cut_off == 1  # LIDC-IDRI-0023
