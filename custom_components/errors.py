"""Errors that a user can mend, which the command prints without a traceback."""

import re
from pathlib import Path
from typing import Any, SupportsInt


class InputError(ValueError):
    """A file or setting cannot be used. The message names it and the cause."""


class ScanError(InputError):
    """A scan cannot be read as Hounsfield units at known patient coordinates."""

    def __init__(self, cause: str, path: object = None) -> None:
        super().__init__(cause if path is None else f"Cannot read {path}: {cause}")
        self.cause = cause


def first_cause(error: BaseException | None, kind: Any) -> BaseException | None:
    """The error of that kind behind ``error``, if any: MONAI wraps whatever a component raises."""
    while error is not None and not isinstance(error, kind):
        error = error.__cause__
    return error


def counted(count: SupportsInt, singular: str, plural: str | None = None) -> str:
    """For a message: "1 scan", "2 scans". Both forms may include a verb."""
    return f"{int(count)} {singular if int(count) == 1 else plural or f'{singular}s'}"


def quoted(path: Path) -> str:
    """A DICOM file's name for a message. The marks let ``without_names`` find it again."""
    return f"<{path.name.replace('>', '?')}>"


def without_names(message: str) -> str:
    """A message for result files. Scanners put the patient's name in file names, so only plain ones stay."""
    plain = r"(?i)(?:im|img|image|ct|slice|i|copy)?[-_. ]?(?:\d{1,6}(?:[-_.]\d{1,6})*)?(?:\.dcm|\.ima)?"
    return re.sub(r"<([^>]*)>", lambda name: name[1] if re.fullmatch(plain, name[1]) else "a file", message)
