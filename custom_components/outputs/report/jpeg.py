"""Grey pictures as text that a page can hold."""

import base64
from io import BytesIO

from PIL import Image

from ...geometry import Array

# Ours. One step for all frequencies, because JPEG's own tables blur the fine detail that the page enlarges.
QUANTISATION_STEP = 12


def as_base64_jpeg(grey: Array) -> str:
    """``grey`` is uint8 ``[row, column]``."""
    stream = BytesIO()
    Image.fromarray(grey).save(stream, "JPEG", qtables=[[QUANTISATION_STEP] * 64], optimize=True)
    return base64.b64encode(stream.getvalue()).decode()
