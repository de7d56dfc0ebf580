"""An image's header, made fit for a new DICOM object to cite it and to copy its patient and study."""

import re
from pathlib import Path
from typing import Any

from .attributes import open_dicom, text_of, valid_date
from .kinds import CT_CLASSES

# highdicom needs these, which anonymisers often remove, and which DICOM allows to be empty.
_MAY_BE_EMPTY = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
    "StudyTime",
    "ReferringPhysicianName",
)
_SEXES = {"M": "M", "MALE": "M", "F": "F", "FEMALE": "F", "O": "O", "OTHER": "O"}
_FORMS = {
    "AS": r"\d{3}[DWMY]",
    "TM": r"(?:[01]\d|2[0-3])(?:[0-5]\d(?:[0-5]\d(?:\.\d{1,6})?)?)?",
}


def source_image(path: Path) -> Any:
    """Its text is decoded, at every depth, and values that DICOM forbids are emptied."""
    from pydicom import uid

    image = open_dicom(path, stop_before_pixels=True)
    _mend(image)
    for keyword in _MAY_BE_EMPTY:
        image.setdefault(keyword, "")
    image.PatientSex = _SEXES.get(text_of(image, "PatientSex").upper(), "")
    if image.get("SOPClassUID") not in CT_CLASSES:  # An anonymiser has hashed or removed it.
        image.SOPClassUID = (
            uid.EnhancedCTImageStorage if "PerFrameFunctionalGroupsSequence" in image else uid.CTImageStorage
        )
    return image


def _mend(dataset: Any) -> None:
    """pydicom decodes an element when it is first asked for, and would otherwise write its old bytes."""
    for tag in list(dataset.keys()):
        try:
            element = None if tag.is_private else dataset[tag]
        except Exception:  # A malformed value can make pydicom raise almost anything.
            element = None
        if element is None:
            del dataset[tag]
        elif element.VR == "SQ":
            for item in element.value:
                _mend(item)
        elif not element.is_empty:
            _mend_value(element)


def _mend_value(element: Any) -> None:
    values = list(element.value) if element.VM > 1 else [element.value]
    if element.VR == "PN":
        element.value = "\\".join(map(str, values))
    elif element.VR == "DA":
        element.value = valid_date(str(values[0]).strip())
    elif element.VR in _FORMS:
        text = str(values[0]).strip().replace(":", "")
        element.value = text if re.fullmatch(_FORMS[element.VR], text) else ""
    elif element.VR in ("DS", "IS") and any(isinstance(value, str) for value in values):
        element.value = None  # pydicom leaves as text what is no number.
