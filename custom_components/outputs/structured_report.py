"""DICOM SR (TID 1500): one measurement group for each finding. The one output that names the patient."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..io.dicom import Frame, nearest_frame
from ..io.dicom.evidence import source_image
from ..io.files import atomic_write
from .results import Finding

ALGORITHM = "monai-lung-nodules"
_DEVICE = "6f1f3c58-5a0e-4d0b-9a44-2c7e1b0d8e21"  # names this program as the observer
SERIES_NUMBER = 9001
_COMMENT = "Automatic findings for research, not for diagnosis. A score is not a probability of cancer."


def write_structured_report(
    path: Path, frames: Sequence[Frame], findings: Sequence[Finding], threshold: float, model: str, note: str = ""
) -> None:
    """``frames`` are the series' images in order of position, and ``findings`` those from ``threshold`` up.

    ``model`` names the bundle and weights. ``note`` is what a reader must know of the scan, such as that it shows
    only part of the lungs.
    """
    import highdicom
    from highdicom import sr
    from pydicom.sr.codedict import codes

    cited = [nearest_frame(frames, finding.center_lps_mm) for finding in findings]
    images = {frame.path: source_image(frame.path) for frame in cited or frames[:1]}
    device = sr.DeviceObserverIdentifyingAttributes(highdicom.UID.from_uuid(_DEVICE), ALGORITHM)
    groups = [
        _group(number, finding, frame, images[frame.path])
        for number, (finding, frame) in enumerate(zip(findings, cited, strict=True), start=1)
    ]
    report = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        codes.LN.CTUnspecifiedBodyRegion,
        # highdicom wants a group, so a scan with no finding is given one, which is removed below.
        groups or [sr.MeasurementsAndQualitativeEvaluations(sr.TrackingIdentifier(identifier="none"))],
        title=codes.DCM.ImagingMeasurementReport,
    )
    content = report[0].ContentSequence
    if not groups:
        stand_in = next(at for at, item in enumerate(content) if item.name == codes.DCM.ImagingMeasurements)
        del content[stand_in]
    comment = f"{len(groups)} findings score {threshold} or more. Model: {model}. {_COMMENT}"
    if note:
        comment += f" Note: {note}."
    remarks = sr.ContainerContentItem(
        sr.CodedConcept("C0034375", "UMLS", "Qualitative Evaluations"), relationship_type="CONTAINS"
    )
    remarks.ContentSequence = [sr.TextContentItem(codes.DCM.Comment, comment, "CONTAINS")]
    content.append(remarks)
    document = sr.Comprehensive3DSR(
        evidence=list(images.values()),
        content=report[0],
        series_instance_uid=highdicom.UID(),
        series_number=SERIES_NUMBER,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer=ALGORITHM,
        series_description="Lung nodule candidates (research)",
        specific_character_set="ISO_IR 192",
    )
    with atomic_write(path) as draft:
        document.save_as(draft)


def _group(number: int, finding: Finding, frame: Frame, image: Any) -> Any:
    import highdicom
    from highdicom import sr
    from pydicom.sr.codedict import codes

    center = np.array(finding.center_lps_mm)
    in_file = [frame.index + 1] if "NumberOfFrames" in image else None
    region: Any
    if image.get("FrameOfReferenceUID"):
        region = sr.ImageRegion3D("POINT", center[None], image.FrameOfReferenceUID)
    else:
        pixel = np.linalg.lstsq(frame.steps_lps_mm.T, center - frame.position_lps_mm)[0] + 0.5
        source = sr.SourceImageForRegion(image.SOPClassUID, image.SOPInstanceUID, in_file)
        region = sr.ImageRegion("POINT", pixel[None], source)
    seen_on = [sr.SourceImageForMeasurement(image.SOPClassUID, image.SOPInstanceUID, in_file)]
    side = {"R": codes.SCT.Right, "L": codes.SCT.Left}.get(finding.estimated_lobe[:1])
    percent = sr.CodedConcept("%", "UCUM", "percent")
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(highdicom.UID(), f"Finding {number}"),
        referenced_region=region,
        finding_type=sr.CodedConcept("27925004", "SCT", "Nodule"),
        finding_sites=[sr.FindingSite(sr.CodedConcept("39607008", "SCT", "Lung"), laterality=side)],
        algorithm_id=sr.AlgorithmIdentification(ALGORITHM, __version__),
        measurements=[
            sr.Measurement(
                codes.SCT.Diameter, round(finding.diameter_mm, 2), codes.UCUM.Millimeter, referenced_images=seen_on
            ),
            sr.Measurement(codes.DCM.CertaintyOfFinding, round(100 * finding.score, 2), percent),
        ],
    )
