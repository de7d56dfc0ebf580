"""Weak labels: a nodule's lobe and slice, from NLST's table, a plain table or a report's text."""

from .records import WeakLabel, WeakScan

__all__ = ["WeakLabel", "WeakScan"]
