"""Scans: finding them, choosing among series, and reading them."""

from ..errors import ScanError
from .choosing import choose_series
from .finding import find_scans
from .locating import read_scan
from .scan import Scan
from .sources import ScanSource

__all__ = ["Scan", "ScanError", "ScanSource", "choose_series", "find_scans", "read_scan"]
