import os
import subprocess
import sys

from helpers import ROOT


def test_the_checks_fail_when_the_real_data_is_missing():
    """`.ci/run` sets the same variable, and then runs pytest."""
    assert "\nexport NODULES_REQUIRE_REAL_DATA=1\n" in (ROOT / ".ci/run").read_text()
    environment = {**os.environ, "NODULES_REAL_DATA": "absent", "NODULES_REQUIRE_REAL_DATA": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", ROOT / "tests/scripts", "-k", "off_centre"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "does not name a folder of real CT" in done.stdout
