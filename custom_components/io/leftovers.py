"""Accounting for files that are not searched, but might be taken for scans."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import counted
from .archives import DAMAGE, has_extension, open_stored, stored_bytes
from .hounsfield import as_dense_as_lung
from .limits import max_unpacked_bytes
from .volume_files import detached_data, open_volume, volume_id


@dataclass(frozen=True)
class Leftover:
    """A kind of file. Those of one kind in one folder are reported together."""

    names: str  # a pattern for how they end
    message: str
    is_loss: bool  # whether a scan is probably among them, so that they fail the batch
    least: int = 1
    is_packed: bool = False


_PACKED = r"(?:\.(?:gz|bz2|xz|zstd?|lz4|lzma|z))"
_KINDS = (
    Leftover(
        rf"\.(?:tar{_PACKED}?|tgz|tbz2?|txz|7z|rar|iso|dmg|cab|mrb|gpg|pgp|zipx?|z\d\d|(?:7z|zip)\.\d{{3}})",
        "only zip files are opened, and none within another; unpack it, or move it out of the input",
        is_loss=True,
        is_packed=True,
    ),
    Leftover(
        rf"(?:\.(?:dcm|ima|nii|mha|mhd|nrrd))?{_PACKED}",
        "it is compressed in a way that is not read; unpack it, or move it out of the input",
        is_loss=True,
        is_packed=True,
    ),
    Leftover(
        rf"\.(?:dcm|ima|nii|mha|mhd|nrrd|zip){_PACKED}?\.(?:part|crdownload|filepart|\d)|"
        rf"\.(?:nii|tar)[-_ ]*(?:\(\d+\)|copy(?: \d+)?|\d+){_PACKED}",
        "its name suggests a second copy or an unfinished download; rename it, or move it out of the input",
        is_loss=True,
    ),
    Leftover(
        rf"\.(?:raw|zraw|img){_PACKED}?",
        "it may hold voxels, but no header (.mhd, .nhdr or .hdr) in the input names it",
        is_loss=True,
    ),
    Leftover(
        rf"\.(?:mgh|mgz|mnc2?|gipl|vti|brik|ome\.tiff?){_PACKED}?",
        "its format is not read; convert it to NIfTI, or move it out of the input",
        is_loss=True,
    ),
    Leftover(
        r"\.(?:npy|npz|b2nd|zarr|n5|pkl|pickle|h5|hdf5?|mat|vtk|tiff?)",
        "arrays, meshes and TIFF files are not read, as they have no patient coordinates",
        is_loss=False,
    ),
    Leftover(
        r"\.(?:png|jpe?g|bmp|jp2)",
        "pictures are not read, as they hold neither Hounsfield units nor patient coordinates",
        is_loss=False,
        least=12,
    ),
)
_ENDINGS = re.compile("(?i)(?:" + "|".join(f"({kind.names})" for kind in _KINDS) + ")$")
_PACKED_DOCUMENT = re.compile(rf"(?i)\.(?:txt|log|md|[ct]sv|json|html?|pdf){_PACKED}$")
# How zip, gzip, bzip2, xz, Zstandard, 7z, RAR and tar files begin.
_ARCHIVE_START = re.compile(rb"(?s)PK\x03\x04|\x1f\x8b\x08|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!|.{257}ustar")
LABEL_MAPS = Leftover("", "label maps are not searched", is_loss=False)
MASK_PACKS_BY = 10  # ours: at least; a CT packs by 2 or 3
MAX_LABELS_IN_SLICE = 64  # ours: a windowed CT has more values
_LABEL_WORD = re.compile(r"(?i)(?<![a-z])(?:labels?(?:tr|ts|map)?|masks?|seg(?:mentation)?s?|annotations?|gt)(?![a-z])")


def leftover_kind(path: Path) -> Leftover | None:
    """For a file that is neither DICOM nor a volume file."""
    ending = _ENDINGS.search(path.name)
    if ending and ending.lastindex and not _PACKED_DOCUMENT.search(path.name):
        return _KINDS[ending.lastindex - 1]
    if not has_extension(path):
        with suppress(OSError, *DAMAGE), open_stored(path) as stream:
            return _KINDS[0] if _ARCHIVE_START.match(stream.read(512)) else None
    return None


def array_store(path: Path, root: Path) -> Path | None:
    """The folder within ``root``, such as ``ct.zarr``, that is one array of which the file is a chunk."""
    stores = (folder for folder in path.parents if folder.suffix.lower() in (".zarr", ".n5"))
    return next((folder for folder in stores if folder.is_relative_to(root)), None)


def is_label_map(path: Path, root: Path, has_namesake: bool) -> bool:
    """Masks lie among the scans in MONAI Label's and nnU-Net's folders. A file that is itself an input is none.

    Values are read only of a file that is named as a mask, or that has another's name and is stored as a mask is.
    """
    if path == root or not path.is_relative_to(root):
        return False
    if path.name.lower().endswith(".seg.nrrd"):
        return True
    named = bool(_LABEL_WORD.search(" ".join([*path.relative_to(root).parts[:-1], volume_id(path) or ""])))
    if not (named or has_namesake):
        return False
    with suppress(Exception), open_volume(path) as volume:  # What cannot be read fails later, with its cause.
        stored = sum(map(stored_bytes, [path, *detached_data(path)]))
        unpacked = math.prod(volume.shape) * volume.voxel_bytes
        if unpacked > max_unpacked_bytes(stored):
            return named
        if named or volume.voxel_bytes == 1 or unpacked > MASK_PACKS_BY * stored:
            levels = np.unique(volume.values()[:, :, volume.shape[2] // 2])
            is_drawn = levels[0] == 0 or (named and not as_dense_as_lung(levels).any())
            return bool(is_drawn and len(levels) <= MAX_LABELS_IN_SLICE)
    return False


def grouped(files: Iterable[tuple[Path, Leftover]]) -> list[tuple[Path, Leftover, str]]:
    """For each folder and kind: the file if it is alone, or else the folder; the kind; and what to say of it."""
    files = list(files)
    counts = Counter((path.parent, kind) for path, kind in files)
    examples = {(path.parent, kind): path for path, kind in files}
    groups = []
    for (folder, kind), count in counts.items():
        example = examples[folder, kind]
        ending = _ENDINGS.search(example.name)
        what = counted(count, "file") + (f" ({ending[0].lower()})" if ending else "")
        if count >= kind.least:
            groups.append((example if count == 1 else folder, kind, f"{what}: {kind.message}"))
    return groups
