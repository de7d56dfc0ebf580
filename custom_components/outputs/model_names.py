"""How results name the model that made them."""

from collections.abc import Mapping
from typing import Any

SHORT_DIGEST = 12  # characters


def model_name(record: Mapping[str, Any]) -> str:
    """``record`` is the content of ``run.json``."""
    return f"{record.get('bundle')}, weights {str(record['weights_sha256'])[:SHORT_DIGEST]}"
