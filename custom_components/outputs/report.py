"""``report.html``: one file that works offline. Its data is JSON, which its script shows as text only."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..io.files import atomic_write
from .results import ScanResult

LOWEST_SHOWN = 0.05  # ours: where the slider ends


def write_report(
    folder: Path, results: Iterable[ScanResult], threshold: float, model: str, score: Mapping[str, Any] | None
) -> None:
    """``model`` names the bundle and weights. With a ``score``, ``folder`` must hold its ``froc.png``."""
    head, tail = _page_round_the_data()
    lowest = min(LOWEST_SHOWN, threshold)
    plot = base64.b64encode((folder / "froc.png").read_bytes()).decode() if score else ""
    with atomic_write(folder / "report.html") as draft, draft.open("w", encoding="utf-8", newline="\n") as stream:
        settings = {"threshold": threshold, "lowest": lowest, "model": model, "score": score, "plot": plot}
        stream.write(head + _block("settings", settings))
        for result in results:
            scan = {**asdict(result), "findings": list(map(asdict, result.shown(lowest)))}
            # Pictures stand apart, so that the page parses only those of the scan that is open.
            pictures = {name: [one.pop("picture") for one in scan[name]] for name in ("findings", "labelled")}
            stream.write(_block("scan", scan) + _block("pictures", pictures))
        stream.write(tail)


def _page_round_the_data() -> list[str]:
    """What comes before the data, and what after. The page allows only the script whose hash it names."""
    page = Path(__file__).with_name("report.html")
    style = page.with_suffix(".css").read_text("utf-8")
    script = page.with_suffix(".js").read_text("utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    text = page.read_text("utf-8")
    text = text.replace("{{style}}", style).replace("{{hash}}", script_hash).replace("{{script}}", script)
    return text.split("{{data}}")


def _block(kind: str, content: Any) -> str:
    """With no "<" in it, no text can end the element."""
    text = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" class="{kind}">{text}</script>\n'
