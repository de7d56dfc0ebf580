"""Compiled networks, kept in the user's cache folder so that the next process need not compile them again.

They hold weights, and nothing of any scan. The folder may be deleted at any time, and need not be writable.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from ...io.files import atomic_write
from .openvino_compiler import CompiledNetwork

KEPT_FILES = 12
SUFFIX = ".compiled"


def cache_folder() -> Path:
    from platformdirs import user_cache_path  # A host such as MONAI Label may lack it.

    return user_cache_path("monai-lung-nodules", appauthor=False) / "networks"


def read(name: str) -> CompiledNetwork | None:
    """None unless the file is there and whole. zlib's checksum tells that."""
    try:
        path = cache_folder() / f"{name}{SUFFIX}"
        compiled = CompiledNetwork.from_bytes(zlib.decompress(path.read_bytes()))
    except ImportError, OSError, RuntimeError, zlib.error:
        return None
    with suppress(OSError):
        os.utime(path)
    return compiled


def write(name: str, compiled: CompiledNetwork) -> None:
    """The files that were used longest ago make room."""
    with suppress(ImportError, OSError, RuntimeError):  # The last is for a user with no home folder.
        folder = cache_folder()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(folder / f"{name}{SUFFIX}") as draft:
            draft.write_bytes(zlib.compress(compiled.as_bytes(), level=0))
        for path in sorted(folder.glob(f"*{SUFFIX}"), key=os.path.getmtime)[:-KEPT_FILES]:
            path.unlink()
