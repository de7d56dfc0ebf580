"""The LUNA16 score."""

from .froc import FALSE_POSITIVE_RATES, Froc, score_froc
from .hits import ScanHits, match_marks

__all__ = ["FALSE_POSITIVE_RATES", "Froc", "ScanHits", "match_marks", "score_froc"]
