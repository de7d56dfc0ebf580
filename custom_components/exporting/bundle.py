"""``nodules export``: a bundle with a copy of the package inside it, as a folder and a zip archive."""

import logging
import shutil
import tempfile
from pathlib import Path

from ..api import config_paths, resolve
from ..bundle_files import bundle_folder
from ..errors import InputError
from ..io.files import set_aside
from .configs import adapt_configs, read_json, split_overlay, write_json

logger = logging.getLogger(__name__)

PACKAGE = Path(__file__).resolve().parents[1]
# MONAI Label reloads a bundle's package only under this name. Under any other, two bundles run the first one's code.
COPY = "scripts"
NOT_COPIED = ("__pycache__", "api.py", "bundle_files.py", "bundles", "cli", "exporting")

OWN_WEIGHTS = """## Training data and accuracy

`models/model.pt` holds its exporter's own weights, not the shipped ones. **Before you share this bundle, state here
and in `configs/metadata.json` what they were trained on and how they score.** If they were fine-tuned from the shipped
weights, the credit in `data_license.txt` still applies.

"""


def export_bundle(
    name: str, folder: Path, weights: Path | None = None, overlay: str | None = None, onnx: bool = False
) -> Path:
    """Write ``folder/name`` and ``folder/name.zip``, and set earlier ones aside.

    ``overlay`` is the config that the ``weights`` were trained with; it becomes the bundle's default.
    """
    source, folder = bundle_folder(name), folder.expanduser()
    if folder.resolve().is_relative_to(source.parent) or folder.resolve().is_relative_to(PACKAGE):
        raise InputError(f"{folder} lies within this package's own files; export to another folder")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as drafts:
        overlays = split_overlay(source / "configs", config_paths(name, [overlay])[1], Path(drafts)) if overlay else {}
        if weights or overlay or onnx:  # Building the detector shows that the weights fit.
            detector = resolve(name, "detector", [overlays.get("inference.json")], weights=weights)
        draft = Path(drafts, name)
        for part in ("configs", "docs"):
            shutil.copytree(source / part, draft / part, copy_function=shutil.copyfile)
        shutil.copyfile(source / "LICENSE", draft / "LICENSE")
        shutil.copytree(PACKAGE, draft / COPY, ignore=shutil.ignore_patterns(*NOT_COPIED))
        (draft / "models").mkdir()
        shutil.copyfile((weights or source / "models/model.pt").expanduser(), draft / "models/model.pt")
        shutil.copyfile(source / "models/masses.pt", draft / "models/masses.pt")
        adapt_configs(draft / "configs", overlays, PACKAGE.name, COPY)
        _list_requirements(draft)
        if weights:
            _disown_figures(draft)
            if (lobes := weights.expanduser().with_name("lobes.json")).is_file():
                shutil.copyfile(lobes, draft / "models/lobes.json")
        if onnx:
            from .onnx_files import write_onnx

            write_onnx(detector, draft / "models")
        archive = Path(shutil.make_archive(str(draft), "zip", drafts, name))
        set_aside(folder, [name, archive.name])
        draft.rename(folder / name)
        archive.rename(folder / archive.name)
    logger.info("Wrote %s and %s.", folder / name, folder / archive.name)
    return folder / name


def _list_requirements(bundle: Path) -> None:
    from importlib.metadata import requires

    needed = [line for line in requires("monai-lung-nodules") or [] if "extra ==" not in line]
    (bundle / "requirements.txt").write_text("\n".join(needed) + "\n")


def _disown_figures(bundle: Path) -> None:
    """The shipped weights' data and accuracy say nothing of others."""
    card = (path := bundle / "docs/README.md").read_text("utf-8")
    path.write_text(card[: card.index("## Training data")] + OWN_WEIGHTS, "utf-8")
    metadata = read_json(path := bundle / "configs/metadata.json")
    metadata.pop("eval_metrics", None)
    write_json(path, {**metadata, "data_source": "Not stated: these are the exporter's own weights"})
