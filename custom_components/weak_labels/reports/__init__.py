"""Reading the free text of a radiology report. ``reader.py`` puts the steps in order."""

from .reader import read_report

__all__ = ["read_report"]
