"""Training and evaluating a bundle through `python -m monai.bundle run`. What is finished is not run again."""

import hashlib
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from custom_components.bundle_files import bundle_folder


def train(
    bundle: str,
    data_list: Path,
    out: Path,
    overlays: Sequence[Path] = (),
    extra: Sequence[str] = (),
    **settings: object,
) -> Path:
    """Returns the run's folder. ``extra`` are command-line overrides, as typed."""
    asked = repr((bundle, data_list.read_text(), [path.read_text() for path in overlays], extra, settings))
    if not (done := out / f".finished-{hashlib.sha256(asked.encode()).hexdigest()[:16]}").exists():
        _run(bundle, overlays, extra, data_list_file_path=data_list, output_dir=out, **settings)
        done.write_text(max(out.glob("run-*/model_final.pt"), key=lambda path: path.stat().st_mtime).parent.name)
    return out / done.read_text()


def evaluate(bundle: str, data_list: Path, weights: Path, out: Path, overlays: Sequence[Path] = ()) -> Path:
    """Returns ``out``, which then holds the detections and the score of the list's validation scans."""
    last = out / "froc.json"
    if (
        not last.exists()
        or last.stat().st_mtime < weights.stat().st_mtime
        or ",failed," in (out / "scans.csv").read_text()
    ):
        overlays = [*overlays, bundle_folder(bundle) / "configs/evaluate.json"]
        _run(bundle, overlays, (), data_list_file_path=data_list, weights=weights, output_dir=out)
    return out


def _run(bundle: str, overlays: Sequence[Path], extra: Sequence[str], **settings: object) -> None:
    files = [str(path) for path in (bundle_folder(bundle) / "configs/train.json", *overlays)]
    options = [
        f"--{name}={str(value.resolve()) if isinstance(value, Path) else value!r}" for name, value in settings.items()
    ]
    command = [sys.executable, "-m", "monai.bundle", "run", "--config_file", repr(files), *options, *extra]
    if status := subprocess.call(command):
        raise SystemExit(status)
