import pytest
from chest_edits import Chest

from custom_components.io import read_scan


@pytest.fixture(scope="session")
def real_chest(real_data):
    """The one real scan with its full field of view, and an abdomen."""
    return Chest.of(read_scan(real_data / "scans/validation/LIDC-IDRI-0005"))


@pytest.fixture(scope="session")
def phantom_chest(phantom):
    return Chest.of(phantom.scan)


@pytest.fixture(params=["phantom_chest", "real_chest"])
def chest(request):
    return request.getfixturevalue(request.param)
