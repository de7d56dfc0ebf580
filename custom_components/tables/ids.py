"""Ids as people type them and spreadsheets alter them, and ids as file names."""

import hashlib
import logging
import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from ..errors import InputError
from ..io.volume_files import volume_id

logger = logging.getLogger(__name__)

MAX_NAME_BYTES = 200  # leaves room for an extension within the usual 255


@lru_cache(1 << 16)  # A table names each scan in many rows.
def loose(name: str) -> str:
    """An id without what a spreadsheet or a typist changes: letter case, an extension, leading zeros, commas."""
    name = unicodedata.normalize("NFKC", name).strip(" \t\0.").replace("\\", "/")
    last = name.rpartition("/")[2]
    name = (name.removesuffix(last) + (volume_id(Path(last)) or last)).casefold()
    if re.fullmatch(r"[1-9]\d{0,2}(?:[, ]\d{3})+", name):
        name = re.sub(r"\D", "", name)
    number = re.fullmatch(r"(\d{1,100})(\.0)?", name)
    return str(int(number[1])) if number else name


def is_uid(name: str) -> bool:
    return bool(re.fullmatch(r"\d+(\.\d+){5,}|2\.25\.\d{20,}", name))


def shape_of(name: str) -> str:
    """What the ids of one numbering share: ``case007`` and ``case123`` have one shape."""
    return re.sub(r"\d", "0", name.strip().casefold())


def report_unmatched(unmatched: Collection[str], total: int, what: str, partial: bool) -> None:
    """A mistyped id would make its scan count as free of nodules, so it is an error.

    It is not with ``partial``, nor for a DICOM UID: LUNA16's tables name 888 scans. ``refuse_typos`` sees to those.
    """
    typed = [name for name in unmatched if not is_uid(name)]
    if typed and not partial:
        raise InputError(
            f"{len(typed)} ids in the {what} match no scan: {', '.join(map(repr, typed[:8]))}. "
            "Correct them, or pass --partial if those scans are left out on purpose"
        )
    if unmatched:
        logger.warning(
            "NOT COUNTED: %d of the %d ids in the %s match no scan, such as %s.",
            len(unmatched),
            total,
            what,
            min(typed or unmatched),
        )


def file_name(seriesuid: str) -> str:
    """An id as one harmless, visible file name, different for each id."""
    name = re.sub(r"^\.|[^\w .()+,=@-]", lambda match: _escaped(match[0]), seriesuid)
    encoded = name.encode()
    if len(encoded) <= MAX_NAME_BYTES:
        return name
    return f"{encoded[: MAX_NAME_BYTES - 17].decode(errors='ignore')}-{hashlib.sha256(encoded).hexdigest()[:16]}"


def _escaped(letter: str) -> str:
    return "".join(f"%{byte:02X}" for byte in letter.encode(errors="surrogatepass"))
