import shutil
from pathlib import Path

from custom_components.phantoms import write_dicom_series
from helpers import BALL, ROOT, ball_scan, read_rows, run_in_bash, shell_commands

RUN_ELSEWHERE = "bash scripts/test.sh"  # by `.ci/run`


def test_the_readmes_commands_run_as_written():
    shutil.copytree(ROOT / "scripts", "scripts")
    shutil.copy(ROOT / "setup.cfg", ".")
    # With the stamp of a finished installation, the scripts use the environment of this test.
    Path(".venv/bin").mkdir(parents=True)
    Path(".venv/bin/activate").touch()
    run_in_bash("{ pwd; cat setup.cfg; } > .venv/installed")
    write_dicom_series(ball_scan(BALL), Path("path/to/dicom"))

    commands = [line for line in shell_commands(ROOT / "README.md") if not line.startswith(RUN_ELSEWHERE)]
    printed = "".join(map(run_in_bash, commands))

    table = printed.partition("Planted")[2].partition("The picture is")[0]
    assert table.count(" mm") == 1 + 2 * 3  # The header, and three nodules beside their findings: nothing else.
    assert Path("demo/findings.png").exists()
    assert Path("results/report.html").exists()
    assert read_rows("results/findings.csv")[0]["volume_mm3"]
