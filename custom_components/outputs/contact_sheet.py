"""Pages of labelled nodules, to check by eye before training."""

import glob
import math
from pathlib import Path

from PIL import Image, ImageDraw

from ..geometry import Nodules
from ..io import Scan
from ..io.files import atomic_write
from .planes import SIDE, three_planes

COLUMNS = 4
ROWS = 12
CELL_WIDTH = 3 * SIDE + 8
CELL_HEIGHT = SIDE + 24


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
        columns = min(len(self._waiting), COLUMNS)
        rows = math.ceil(len(self._waiting) / COLUMNS)
        page = Image.new("RGB", (columns * CELL_WIDTH, rows * CELL_HEIGHT))
        pen = ImageDraw.Draw(page)
        for place, (caption, picture) in enumerate(self._waiting):
            row, column = divmod(place, COLUMNS)
            left = column * CELL_WIDTH + 4
            top = row * CELL_HEIGHT
            pen.text((left, top + 5), caption, "white", font_size=12)
            page.paste(picture, (left, top + 22))
        path = self._data_list.with_name(f"{self._data_list.stem}-nodules-{len(self._pages) + 1}.png")
        self._pages.append(path)
        with atomic_write(path) as draft:
            page.save(draft)
        self._waiting = []
