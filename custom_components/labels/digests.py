"""Keeping a report's decisions off another scan of the same id, such as another study's ``case1.nii``."""

import re
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ..errors import InputError, ScanError, counted
from ..io import ScanSource
from ..outputs.report import voxels_digest
from ..tables import TABLE_SUFFIXES
from ..tables.exams import ScanIndex
from .formats.decisions import Decisions

_DIGEST = re.compile(r"[0-9a-f]{16}")


def require_same_voxels(decided: Sequence[Decisions], scans: Sequence[ScanSource], annotations: Path) -> None:
    """Where either side's digest is not known, the id has to do."""
    digests = {one.key: one.voxels_digest for one in decided if one.key and _DIGEST.fullmatch(one.voxels_digest)}
    matched = ScanIndex(scans).match(digests)
    pairs = tqdm(matched.items(), "Matching decisions to scans", unit="scan", leave=False, delay=2)
    others = [scan.seriesuid for key, scan in pairs if _digest_of(scan) not in ("", digests[key])]
    if others:
        raise InputError(
            f"The decisions in {annotations} on {counted(len(others), 'scan')}, such as {others[0]}, were made on "
            "other images under the same id. Give the scans that were reviewed. If these are cropped or resampled "
            'copies of them, delete the lines "voxels_digest" from the decisions'
        )


def _digest_of(scan: ScanSource) -> str:
    if scan.path.suffix.lower() in TABLE_SUFFIXES:  # A spreadsheet may have made a number of it.
        return scan.listed_digest if _DIGEST.fullmatch(scan.listed_digest) else ""
    try:
        return voxels_digest(scan.read())
    except ScanError:  # Whatever reads it next says why.
        return ""
