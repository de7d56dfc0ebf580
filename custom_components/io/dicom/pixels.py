"""The pixels of DICOM files, as Hounsfield units.

Run as a module, it is a separate process in which compressed files are decoded.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import ScanError, quoted
from ...geometry import Array
from ..scan import AIR_HU, whole_hu
from .headers import frame_numbers, open_dicom

FILES_PER_DECODER = 50  # ours: fewer do not repay the start of a process
MAX_DECODERS = 8


def read_pixels(paths: Sequence[Path]) -> Iterator[tuple[Path, Sequence[Array]]]:
    """Each file with its frames of HU ``[row, column]``, in any order."""
    compressed = []
    for path in paths:
        if (frames := _decoded(path, only_plain=True)) is None:
            compressed.append(path)
        else:
            yield path, frames
    if compressed:
        yield from _decoded_apart(compressed)


def _decoded(path: Path, only_plain: bool) -> list[Array] | None:
    try:
        dataset = open_dicom(path)
        if only_plain and dataset.file_meta.TransferSyntaxUID.is_compressed:
            return None
        if dataset.SamplesPerPixel != 1:
            raise ValueError("they are in colour")
        stored = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
    except Exception as error:  # Each decoder has errors of its own.
        detail = error.strerror if isinstance(error, OSError) else " ".join(str(error).split())
        raise ScanError(f"the pixels of {quoted(path)} are cut short or cannot be decoded: {detail}") from error
    return [_hu(path, dataset, index, frame) for index, frame in enumerate(stored)]


def _hu(path: Path, dataset: Any, index: int, stored: Array) -> Array:
    slope, intercept = (
        frame_numbers(dataset, index, "PixelValueTransformationSequence", keyword).astype(np.float32)
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    if len(slope) != 1 or len(intercept) != 1 or slope == 0:
        raise ScanError(
            f"{quoted(path)} has no valid RescaleSlope and RescaleIntercept, so Hounsfield units are unknown"
        )
    hu = whole_hu(stored * slope + intercept)
    if isinstance(padding := dataset.get("PixelPaddingValue"), int):
        # Some scanners declare a padding value that tissue also takes, so only the impossible is believed.
        padded = stored == np.array(padding).astype(stored.dtype)
        hu[padded & (hu > 3000)] = AIR_HU
    return hu


def _decoded_apart(paths: Sequence[Path]) -> Iterator[tuple[Path, Sequence[Array]]]:
    """A damaged stream can make a native codec abort its process, which must not be the batch's."""
    count = min(os.cpu_count() or 1, MAX_DECODERS, max(len(paths) // FILES_PER_DECODER, 1))
    numbered = list(enumerate(path.absolute() for path in paths))
    with tempfile.TemporaryDirectory() as folder:

        def decode(first: int) -> None:
            request, package_parent = (folder, numbered[first::count]), Path(__file__).parents[__name__.count(".")]
            command = [sys.executable, "-m", __name__]
            subprocess.run(command, input=pickle.dumps(request), cwd=package_parent, capture_output=True, check=False)

        with ThreadPoolExecutor(count) as waiters:
            list(waiters.map(decode, range(count)))
        for number, path in enumerate(paths):
            if (message := Path(folder, f"{number}.txt")).exists():
                raise ScanError(message.read_text(encoding="utf-8"))
            if not (frames := Path(folder, f"{number}.npy")).exists():
                raise ScanError(f"the compressed pixels of {quoted(path)} are damaged: they crash the decoder")
            yield path, np.load(frames)


def _decode_for_the_parent() -> None:
    folder, numbered = pickle.load(sys.stdin.buffer)
    for number, path in numbered:
        try:
            np.save(Path(folder, f"{number}.npy"), np.asarray(_decoded(path, only_plain=False)))
        except ScanError as error:
            Path(folder, f"{number}.txt").write_text(str(error), encoding="utf-8")
            return


if __name__ == "__main__":
    _decode_for_the_parent()
