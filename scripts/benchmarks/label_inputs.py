"""The benchmark's label files in the formats that the program itself does not write: one nodule for each scan."""

import json
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from custom_components.io import ScanSource, find_scans
from custom_components.labels.formats.decisions import FORMAT, VERSION

CENTER_MM = (22.0, 22.0, 12.0)
PIXEL_MM = 2.0
FIRST_PIXEL_MM = 10.0
READERS = 4


def write_label_files(study: Path) -> None:
    scans = find_scans([study / "scans"])
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring_mm = np.column_stack([4 * np.cos(turns), 4 * np.sin(turns), np.zeros_like(turns)]) + CENTER_MM
    contours = [ring_mm + np.array([0, 0, up]) for up in (-2, 0, 2)]
    for folder in ("xml", "rtstruct"):
        (study / folder).mkdir(exist_ok=True)
    for number, scan in enumerate(scans):
        (study / f"xml/{number}.xml").write_text(_lidc_xml(scan, contours))
        _structure_set(scan, contours).save_as(study / f"rtstruct/{number}.dcm", enforce_file_format=True)
    finding = {"center_lps_mm": CENTER_MM, "diameter_mm": 6, "corrected_diameter_mm": None, "source": "model"}
    review = {"read": True, "missed_nodule": False, "findings": [{**finding, "decision": "accepted"}], "unlisted": []}
    reviews = [{"seriesuid": scan.seriesuid, **review} for scan in scans]
    decisions = {"format": FORMAT, "version": VERSION, "reader": "", "scans": reviews}
    (study / "decisions.json").write_text(json.dumps(decisions))


def _lidc_xml(scan: ScanSource, contours: list[np.ndarray]) -> str:
    rois = ""
    for contour in contours:
        pixels = np.rint((contour[:, :2] - FIRST_PIXEL_MM) / PIXEL_MM).astype(int)
        edges = "".join(f"<edgeMap><xCoord>{x}</xCoord><yCoord>{y}</yCoord></edgeMap>" for x, y in pixels)
        rois += f"<roi><imageZposition>{contour[0, 2]}</imageZposition>{edges}</roi>"
    header = f"<ResponseHeader><SeriesInstanceUid>{scan.seriesuid}</SeriesInstanceUid></ResponseHeader>"
    session = f"<readingSession><unblindedReadNodule>{rois}</unblindedReadNodule></readingSession>"
    return f"<LidcReadMessage>{header}{session * READERS}</LidcReadMessage>"


def _structure_set(scan: ScanSource, contours: list[np.ndarray]) -> Dataset:
    def dataset(**attributes: object) -> Dataset:
        made = Dataset()
        for keyword, value in attributes.items():
            setattr(made, keyword, value)
        return made

    drawn = [
        dataset(ContourGeometricType="CLOSED_PLANAR", ContourData=contour.round(3).ravel().tolist())
        for contour in contours
    ]
    roi = dataset(ROINumber=1, ROIName="Nodule", ReferencedFrameOfReferenceUID=scan.facts.frame_of_reference)
    structures = dataset(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        Modality="RTSTRUCT",
        StudyInstanceUID=scan.facts.study_uid,
        SeriesInstanceUID=uid.generate_uid(),
        StructureSetROISequence=[roi],
        ROIContourSequence=[dataset(ReferencedROINumber=1, ContourSequence=drawn)],
    )
    structures.ensure_file_meta()
    structures.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return structures
