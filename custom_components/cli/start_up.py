"""Making the most of the seconds that torch and MONAI take to load."""

import multiprocessing
import os
import signal
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..anatomy import FindLungs, Lungs
from ..io import Scan, ScanSource, find_scans
from ..io.sources import KeptScan
from ..processes import START_METHOD

# MONAI loads the first three if it can, and Ignite the last for one class that only a checkpoint needs.
UNUSED_IN_INFERENCE: dict[str, Any] = {
    "matplotlib.pyplot": None,
    "scipy.signal": None,
    "torch.utils.tensorboard": None,
    "torch.distributed.optim": SimpleNamespace(ZeroRedundancyOptimizer=type("Unused", (), {})),
}


def import_monai_for_inference() -> None:
    """Leaves out a third of the work. Whatever asks for those modules later gets the real ones."""
    hidden = {name: stand_in for name, stand_in in UNUSED_IN_INFERENCE.items() if name not in sys.modules}
    sys.modules.update(hidden)
    try:
        import_module("monai")
    finally:
        for name in hidden:
            del sys.modules[name]


@dataclass(frozen=True)
class _Opened:
    sources: list[ScanSource]
    scan: Scan | None = None  # if there is just one
    lungs: Lungs | None = None  # as the default finder gives them
    checksum: int = 0


def _open(inputs: Sequence[Path]) -> _Opened:
    sources = find_scans(inputs)
    wanted = [source for source in sources if not source.skipped]
    if len(wanted) == 1:
        with suppress(Exception):  # The loader then meets the same fault, and reports it as this scan's.
            scan = wanted[0].read()
            return _Opened(sources, scan, FindLungs()(scan), _checksum(scan))
    return _Opened(sources)


def _send_opened(inputs: Sequence[Path], receiving: Connection, sending: Connection) -> None:
    """The other process. It closes its copy of the ``receiving`` end, or it would outlive a parent that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    receiving.close()
    with suppress(Exception):  # The parent then reads the headers itself, and meets the same fault.
        sending.send(_open(inputs))


def _checksum(scan: Scan) -> int:
    return zlib.crc32(scan.hu.ravel("F"), zlib.crc32(repr((scan.hu.shape, scan.affine.tolist())).encode()))


@dataclass
class _HeadStart:
    inputs: Sequence[Path]
    receive: Callable[[], _Opened]

    @cached_property
    def _opened(self) -> _Opened:
        try:
            return self.receive()
        except EOFError, OSError:  # The other process has failed, or was killed, as when memory is short.
            return _Opened(find_scans(self.inputs))

    def sources(self) -> list[ScanSource]:
        opened = self._opened
        if opened.scan is None:
            return opened.sources
        return [one if one.skipped else replace(one, kept=KeptScan(opened.scan)) for one in opened.sources]

    def lungs(self, find_lungs: FindLungs, scan: Scan) -> Lungs | None:
        """None if the config has another finder, or has changed the voxels."""
        opened = self._opened
        is_the_same = opened.lungs is not None and find_lungs == FindLungs() and _checksum(scan) == opened.checksum
        return opened.lungs if is_the_same else None


@contextmanager
def head_start(inputs: Sequence[Path]) -> Iterator[dict[str, Any]]:
    """Loads MONAI, while another process reads the headers and, of a single scan, also the voxels and the lungs.

    It gives the settings that hand those to an inference config.
    """
    if "monai" in sys.modules or "WORLD_SIZE" in os.environ:
        yield {}
        return
    context = multiprocessing.get_context(START_METHOD)
    receiving, sending = context.Pipe(duplex=False)
    reader = context.Process(target=_send_opened, args=(inputs, receiving, sending))  # type: ignore[attr-defined]
    reader.start()
    sending.close()
    try:
        started = _HeadStart(inputs, receiving.recv)
        import_monai_for_inference()
        yield {"dataset#data#found": started.sources, "dataloader#known_lungs": started.lungs}
    finally:
        reader.kill()
        reader.join()
