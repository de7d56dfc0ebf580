"""From a team's own labels (tables, masks or Slicer markups) to a checked data list."""

from .items import labelled_items
from .splits import fold_split, folds_of, split_by_patient

__all__ = ["fold_split", "folds_of", "labelled_items", "split_by_patient"]
