"""The page without its data: its markup, styles and script as one text."""

import base64
import hashlib
import re
from graphlib import TopologicalSorter
from pathlib import Path

FOLDER = Path(__file__).parent
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)


def page_round_the_data(loads_files: bool) -> list[str]:
    """What comes before the data, and what after.

    The page may run the script whose hash it names, and with ``loads_files`` the files that hold its pictures.
    """
    script = _joined_modules()
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {
        "style": _read("screen.css") + _read("print.css"),
        "script_sources": f"'sha256-{script_hash}'" + (" 'self' file:" if loads_files else ""),
        "script": script,
    }
    halves = _read("page.html").split("{{data}}")
    return [re.sub(r"\{\{(\w+)\}\}", lambda place: parts[place[1]], half) for half in halves]


def _joined_modules() -> str:
    """A page that is opened as a file cannot import modules. So they become one, each after those that it imports."""
    modules = {path.name: path.read_text("utf-8") for path in sorted(FOLDER.glob("js/*.js"))}
    order = TopologicalSorter({name: _IMPORT.findall(text) for name, text in modules.items()}).static_order()
    joined = "\n".join(_IMPORT.sub("", modules[name]) for name in order)
    return re.sub(r"^export ", "", joined, flags=re.MULTILINE)


def _read(name: str) -> str:
    return (FOLDER / name).read_text("utf-8")
