"""Scans, annotation tables and data lists."""

from ..errors import ScanError
from .scan import Scan
from .sources import ScanSource, find_scans, read_scan

__all__ = ["Scan", "ScanError", "ScanSource", "find_scans", "read_scan"]
