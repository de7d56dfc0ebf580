"""The LUNA16 score, and the paired comparison of two."""

from .comparison import compare_frocs
from .froc import FALSE_POSITIVE_RATES, Froc
from .hits import ScanHits, match_item, match_marks
from .summary import score_froc

__all__ = ["FALSE_POSITIVE_RATES", "Froc", "ScanHits", "compare_frocs", "match_item", "match_marks", "score_froc"]
