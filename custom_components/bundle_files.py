"""Where the bundles that ship with the package lie."""

from pathlib import Path

from .errors import InputError

DEFAULT_BUNDLE = "fpn_curriculum_nodule_detection"
WEAK_EM_BUNDLE = "weak_em_nodule_detection"


def _root() -> Path:
    """Inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / "bundles" if (package / "bundles").is_dir() else package.parent / "bundles"


def bundle_names() -> list[str]:
    return sorted(path.parents[1].name for path in _root().glob("*/configs/inference.json"))


def bundle_folder(name: str) -> Path:
    if name not in bundle_names():
        raise InputError(f"There is no bundle named {name!r}; choose from: {', '.join(bundle_names())}")
    return _root() / name
