"""Generated chest phantoms, for the demo, the tests and a first training with no data."""

from .chest import Phantom, chest_phantom
from .phantom_files import phantom_datalist, write_dicom_series, write_nifti

__all__ = ["Phantom", "chest_phantom", "phantom_datalist", "write_dicom_series", "write_nifti"]
