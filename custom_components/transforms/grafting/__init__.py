"""Grafting: real nodules blended into another patient's lung, where place and size are known exactly."""

from .donors import Donor, read_donors
from .grafts import RandGraftd

__all__ = ["Donor", "RandGraftd", "read_donors"]
