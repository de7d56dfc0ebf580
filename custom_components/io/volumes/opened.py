"""What each format's reader gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...geometry import Array


@dataclass(frozen=True, eq=False)
class OpenedVolume:
    """A volume file whose header has been read."""

    shape: tuple[int, ...]  # in the file's own axis order
    affine: Array  # from that order to LPS mm
    voxel_bytes: int
    values: Callable[[], Any]  # gives an array, or a proxy that reads only what is sliced from it
