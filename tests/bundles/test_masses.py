"""The shipped bundles on lesions of 30 to 100 mm."""

import numpy as np
import pytest

from custom_components.bundle_files import bundle_folder
from custom_components.geometry import Nodules
from custom_components.io import Scan, read_scan
from helpers import BUNDLES, ROOT, parsed, points_of, read_rows


def shown(bundle, scan):
    detector = parsed(bundle, "detector")
    found = detector.detect(scan, detector.find_lungs(scan))
    return found[found.score >= parsed(bundle, "display_threshold")]


def assert_one_finding_each(found, masses):
    for center, diameter, _ in masses.rows():
        (size,) = found[Nodules.of(center, diameter + 10).cover(found.center_lps_mm)].diameter_mm
        assert size == pytest.approx(diameter, rel=0.2)


def test_both_bundles_carry_the_same_mass_detector():
    assert len({(bundle_folder(bundle) / "models/masses.pt").read_bytes() for bundle in BUNDLES}) == 1


@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_smooth_mass_in_a_phantom_is_one_finding_and_its_nodules_stay(bundle, phantom):
    places = [(x, 15, z) for x in (-72, 76) for z in (-10, 35)]
    center = max(places, key=lambda at: np.linalg.norm(phantom.nodules.center_lps_mm - at, axis=1).min())
    inside = np.linalg.norm(points_of(phantom.scan.hu.shape, phantom.scan.affine) - center, axis=-1) < 25
    found = shown(bundle, Scan(np.where(inside, 40, phantom.scan.hu), phantom.scan.affine))
    assert_one_finding_each(found, Nodules.of(center, 50))
    assert phantom.nodules.contain(found.center_lps_mm).any(axis=1).all()


@pytest.mark.parametrize(
    ("bundle", "sites"),
    [(BUNDLES[0], {"pleura": 95, "hilum": 45}), (BUNDLES[1], {"hilum": 70, "pleura": 36})],
)
def test_masses_drawn_on_the_pleura_and_at_the_hilum_of_a_real_scan(bundle, sites, real_data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from measure_masses import ball, draw_mass, site_of

    scan = read_scan(real_data / "scans/validation/LIDC-IDRI-0005")
    lungs = parsed(bundle, "find_lungs")(scan)
    masses = [
        draw_mass(scan, ball(), site_of(lungs, site, side, diameter), diameter)
        for side, (site, diameter) in zip((-1, 1), sites.items(), strict=True)
    ]
    assert_one_finding_each(shown(bundle, scan), Nodules.join(masses))


def test_a_real_tumour_that_was_trained_on_is_one_finding(real_data):
    row = max(read_rows(real_data / "scans/tumours.csv"), key=lambda row: float(row["diameter_mm"]))
    tumour = Nodules.of([float(row[f"coord{axis}"]) for axis in "XYZ"], float(row["diameter_mm"]))
    scan = read_scan(real_data / "scans/unlabelled" / f"{row['seriesuid']}.nii.gz")
    assert_one_finding_each(shown(BUNDLES[0], scan), tumour)
