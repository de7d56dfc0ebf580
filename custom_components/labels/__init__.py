"""From the labels that people have, in any format, to checked items of a data list."""

from .items import labelled_items
from .options import LabelOptions
from .splits import fold_split, folds_of, split_by_patient

__all__ = ["LabelOptions", "fold_split", "folds_of", "labelled_items", "split_by_patient"]
