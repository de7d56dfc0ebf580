import numpy as np
import pytest

from custom_components.io import ScanError, find_scans, read_scan
from custom_components.io.hounsfield import require_hounsfield_units
from helpers import written_series


def padded(values, padding):
    """As a scanner fills the corners outside its circle."""
    x, y = np.meshgrid(*(np.linspace(-1, 1, side) for side in values.shape[:2]), indexing="ij")
    return np.where((np.hypot(x, y) > 1)[..., None], padding, values).astype(np.int16)


NOT_HU = {
    "stored, padded with -2000": lambda hu: padded(hu + 1024, -2000),
    "stored, padded with -1024": lambda hu: padded(hu + 1024, -1024),
    "stored from -1000": lambda hu: padded(hu + 1000, -1000),
    "intercept twice": lambda hu: hu - 1024,
    "soft-tissue window": lambda hu: hu.clip(-160, 240),
    "soft-tissue window, padded": lambda hu: padded(hu.clip(-160, 240), -1024),
    "window from -300": lambda hu: hu.clip(-300, 300),
    "window from -600": lambda hu: hu.clip(-600, 600),
    "window to -300": lambda hu: hu.clip(-1000, -300),
}
HU = {
    "as it is": lambda hu: hu,
    "padded with -3024": lambda hu: padded(hu, -3024),
    "padded with -1500": lambda hu: padded(hu, -1500),
    "lung window": lambda hu: hu.clip(-1350, 150),
    "the usual preprocessing": lambda hu: hu.clip(-1000, 400),
    "all but the lungs masked": lambda hu: np.where(hu < -300, hu, -1024),
}


@pytest.fixture(scope="module", params=["phantom", "real"])
def chest(request):
    if request.param == "phantom":
        return request.getfixturevalue("phantom").scan.hu[::2, ::2, ::2]
    return find_scans([request.getfixturevalue("real_data") / "scans/unlabelled"])[0].read().hu[::3, ::3, ::3]


@pytest.mark.parametrize("name", [*HU, *NOT_HU])
def test_only_hounsfield_units_that_show_lung_and_tissue_pass(name, chest):
    try:
        require_hounsfield_units((HU | NOT_HU)[name](chest))
    except ScanError as error:
        assert name in NOT_HU
        assert "Hounsfield units" in str(error)
    else:
        assert name in HU


def test_dicom_whose_intercept_was_zeroed_is_refused_despite_its_padding(small_scan):
    small_scan.hu[0] = -1024
    small_scan.hu[1:] = np.abs(small_scan.hu[1:])
    written_series(small_scan, RescaleIntercept=-2000, RescaleSlope=2)
    with pytest.raises(ScanError, match="stored values"):
        read_scan("s")
