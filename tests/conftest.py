import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

from custom_components.geometry import grid_affine
from custom_components.io import Scan
from custom_components.phantoms import chest_phantom
from custom_components.transforms import FindLungs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_users_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _seeded_and_away_from_the_checkout(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("NODULES_REAL_DATA", "unset"))
    if not (folder / "cubes/validation").is_dir():
        outcome = pytest.fail if os.environ.get("NODULES_REQUIRE_REAL_DATA") else pytest.skip
        outcome("NODULES_REAL_DATA does not name a folder of real CT; see docs/development.md")
    return folder


@pytest.fixture(scope="session")
def phantom():
    return chest_phantom(np.random.default_rng(1), (9.0, 12.0, 18.0), (1.5, 1.5, 2.0))


@pytest.fixture(scope="session")
def lungs(phantom):
    return FindLungs()(phantom.scan)


@pytest.fixture
def small_scan():
    """Noise with no symmetry, unequal sides and unequal spacing: any mixed-up axis shows."""
    hu = np.random.default_rng(0).integers(-1000, 1500, (9, 7, 12)).astype(np.int16)
    return Scan(hu, grid_affine((-31.5, 12.25, -140.0), (0.7, 0.9, 2.5)))
