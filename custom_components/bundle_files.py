"""Where the bundles that ship with the package lie."""

from pathlib import Path

from .errors import InputError

DEFAULT_BUNDLE = "weak_em_nodule_detection"


def bundle_folder(name: str) -> Path:
    """The folder of a shipped bundle: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parent
    root = package / "bundles" if (package / "bundles").is_dir() else package.parent / "bundles"
    names = sorted(path.parents[1].name for path in root.glob("*/configs/inference.json"))
    if name not in names:
        raise InputError(f"There is no bundle named {name!r}; choose from: {', '.join(names)}")
    return root / name
