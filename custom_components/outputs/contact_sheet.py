"""Pages of labelled nodules, to check by eye before training."""

import glob
from pathlib import Path

from PIL import Image, ImageDraw

from ..geometry import Nodules
from ..io import Scan
from ..io.files import atomic_write
from .planes import SIDE, three_planes

COLUMNS, ROWS = 4, 12
CELL = (3 * SIDE + 8, SIDE + 24)


class ContactSheet:
    """Writes ``LIST-nodules-1.png`` and so on beside the data list ``LIST.json``."""

    def __init__(self, data_list: Path) -> None:
        self._data_list = data_list
        self._waiting: list[tuple[str, Image.Image]] = []
        self._pages: list[Path] = []

    @staticmethod
    def pages_of(data_list: Path) -> list[Path]:
        return sorted(data_list.parent.glob(f"{glob.escape(data_list.stem)}-nodules-*.png"))

    def add(self, name: str, scan: Scan, nodules: Nodules) -> None:
        shown = name if len(name) <= 30 else f"...{name[-27:]}"
        for (x, y, z), diameter, _ in nodules.rows():
            caption = f"{shown}   {diameter:.1f} mm at {x:.0f}, {y:.0f}, {z:.0f}"
            self._waiting.append((caption, three_planes(scan, [x, y, z], diameter)))
            if len(self._waiting) == COLUMNS * ROWS:
                self._write_page()

    def close(self) -> list[Path]:
        if self._waiting:
            self._write_page()
        return self._pages

    def _write_page(self) -> None:
        count = len(self._waiting)
        page = Image.new("RGB", (min(count, COLUMNS) * CELL[0], -(-count // COLUMNS) * CELL[1]))
        pen = ImageDraw.Draw(page)
        for place, (caption, picture) in enumerate(self._waiting):
            left, top = place % COLUMNS * CELL[0] + 4, place // COLUMNS * CELL[1]
            pen.text((left, top + 5), caption, "white", font_size=12)
            page.paste(picture, (left, top + 22))
        self._pages.append(self._data_list.with_name(f"{self._data_list.stem}-nodules-{len(self._pages) + 1}.png"))
        with atomic_write(self._pages[-1]) as draft:
            page.save(draft)
        self._waiting = []
