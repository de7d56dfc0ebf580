"""Text files as Excel and Notepad save them: UTF-8, UTF-16 or Windows-1252."""

from pathlib import Path

from ..errors import InputError


def read_text(path: Path) -> str:
    from ftfy import guess_bytes

    try:
        text, _ = guess_bytes(path.read_bytes())
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not text, or is cut short; save it as UTF-8 (in Excel: 'CSV UTF-8')") from error
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}") from error
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
