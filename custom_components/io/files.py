"""Writing files so that a crash or a second run loses nothing."""

import itertools
import logging
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

logger = logging.getLogger(__name__)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Give a path to write to, which takes the place of ``path`` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_path(name: object) -> Path:
    """A path from a config. MONAI's command line turns a name such as 2024 into a number."""
    return Path(str(name)).expanduser()


def earlier_name(path: Path) -> Path:
    """The first free ``NAME.earlier-N.EXT`` beside ``path``."""
    names = (path.with_stem(f"{path.stem}.earlier-{n}") for n in itertools.count(1))
    return next(name for name in names if not name.exists())


def rename_earlier(path: Path) -> None:
    """Keep an existing list in its own folder, where its relative paths still hold."""
    if path.exists():
        logger.info("Kept the earlier list as %s", path.rename(earlier_name(path)))


def set_aside(folder: Path, names: Iterable[str]) -> None:
    """Move those of the named files that exist into the first free ``folder/earlier-N``."""
    existing = [folder / name for name in names if (folder / name).exists()]
    if existing:
        shelves = (folder / f"earlier-{number}" for number in itertools.count(1))
        shelf = next(path for path in shelves if not path.exists())
        shelf.mkdir()
        for path in existing:
            path.rename(shelf / path.name)
        logger.info("Moved the earlier %s to %s", " and ".join(path.name for path in existing), shelf)
