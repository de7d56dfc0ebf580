"""The benchmark's inputs: real chests on other grids, under a real scanner's headers, and trees of tiny scans."""

import os
import sys
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from real_data import scan_items
from scipy import ndimage

from benchmarks.label_inputs import CENTER_MM, FIRST_PIXEL_MM, PIXEL_MM, write_label_files
from custom_components.bundle.launching import launch
from custom_components.bundle_files import WEAK_EM_BUNDLE, bundle_folder
from custom_components.geometry import grid_affine, lps_from_indices, spacing_mm
from custom_components.io import Scan, ScanSource, find_scans
from custom_components.io.scan import AIR_HU
from custom_components.phantoms import write_dicom_series, write_nifti
from custom_components.tables import write_table
from custom_components.tables.annotations import POSITION_COLUMNS
from custom_components.tables.datalists import DataList, write_datalist
from custom_components.transforms.resampling import cut_grid

BATCH_SLICES = (125, 140, 170, 220, 260, 300, 350, 420, 500)
MANY = 200
SIDE = 512
FIELD_MM = 380.0


def real_series(data: Path) -> ScanSource:
    return next(source for source in find_scans([data / "scans/validation"]) if source.dicom_files)


def make_scans(data: Path, folder: Path) -> None:
    """The inputs that ``benchmark.INPUTS`` names. ``many`` links to 200 small files."""
    series = real_series(data)
    others = find_scans([data / "scans/train", data / "scans/unlabelled"])
    for slices, source in zip(BATCH_SLICES, [*others, series], strict=False):
        _write_like(series, source.read(), slices, folder / "batch" / str(slices))
    scan = others[0].read()
    _write_like(series, scan, 130, folder / "130")
    for name in ("700", "large/second", "large/third"):
        _write_like(series, scan, 700, folder / name)
    _write_like(series, scan, 130, folder / "compressed", compressed=True)
    middle = lps_from_indices(scan.affine, np.array(scan.hu.shape) * (0.25, 0.5, 0.5))
    crop, affine = cut_grid(scan.hu, scan.affine, middle, (72, 72, 40), (0.7, 0.7, 1.25))
    write_nifti(Scan(crop.numpy().astype(np.int16), affine), folder / "crop.nii.gz")
    (folder / "many").mkdir(exist_ok=True)
    for number in range(MANY):
        (folder / f"many/{number}.nii.gz").unlink(missing_ok=True)
        os.link(folder / "crop.nii.gz", folder / f"many/{number}.nii.gz")


def _write_like(series: ScanSource, scan: Scan, slices: int, folder: Path, compressed: bool = False) -> None:
    middle = lps_from_indices(scan.affine, (np.array(scan.hu.shape) - 1) / 2)
    step = np.array(
        [FIELD_MM / SIDE, FIELD_MM / SIDE, round(spacing_mm(scan.affine)[2] * scan.hu.shape[2] / slices, 3)]
    )
    # The stored chests are cropped to their lungs, so they are given a body wall, and air round it.
    walled = np.pad(scan.hu, ((6, 6), (6, 6), (0, 0)), constant_values=40)
    padded = np.asfortranarray(np.pad(walled, ((1, 1), (1, 1), (0, 0)), constant_values=AIR_HU))
    hu, affine = cut_grid(padded, scan.affine @ grid_affine((-7, -7, 0), 1), middle, (SIDE, SIDE, slices), step)
    image = pydicom.dcmread(series.dicom_files[0])
    image.PatientID = folder.name
    image.PixelSpacing = step[:2].tolist()
    image.SliceThickness = float(step[2])
    image.StudyInstanceUID = uid.generate_uid(entropy_srcs=[folder.name, "1"])
    image.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[folder.name, "2"])
    image.ImageOrientationPatient = (affine[:3, :2] / step[:2]).T.ravel().round(6).tolist()
    image.RescaleSlope = 1
    image.RescaleIntercept = 0
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(slices):
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        image.set_pixel_data(np.ascontiguousarray(hu[:, :, index].numpy().T, np.int16), "MONOCHROME2", 16)
        image.InstanceNumber = index + 1
        image.ImagePositionPatient = lps_from_indices(affine, (0, 0, index)).round(4).tolist()
        path = folder / f"{index + 1:04d}.dcm"
        image.save_as(path)
        if compressed:
            _compress(path)


def _compress(path: Path) -> None:
    """JPEG lossless, which is what archives most often hold."""
    import gdcm

    reader = gdcm.ImageReader()
    reader.SetFileName(str(path))
    reader.Read()
    change = gdcm.ImageChangeTransferSyntax()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14_1))
    change.SetInput(reader.GetImage())
    change.Change()
    writer = gdcm.ImageWriter()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    writer.Write()


def make_study(folder: Path, count: int) -> None:
    """``count`` three-slice series with LUNA16's share of nodules, reports and marks. It tests counts, not sizes."""
    rng = np.random.default_rng(0)
    ball = ndimage.gaussian_filter(np.pad(np.ones((3, 3, 3)), ((5, 5), (5, 5), (0, 0))), 0.5)
    scan = Scan((ball * 900 - 850).astype(np.int16), grid_affine(FIRST_PIXEL_MM, PIXEL_MM))
    ids = [write_dicom_series(scan, folder / "scans" / f"p{number}", f"p{number}") for number in range(count)]
    columns = ["seriesuid", *POSITION_COLUMNS]
    write_table(
        folder / "annotations.csv", [*columns, "diameter_mm"], ([name, *CENTER_MM, 6] for name in ids[::3] + ids[1::3])
    )
    for table in ("detections.csv", "other.csv"):
        marks = ([name, *rng.normal(CENTER_MM, 20).tolist(), rng.random()] for name in ids for _ in range(60))
        write_table(folder / table, [*columns, "probability"], marks)
    write_table(folder / "scans.csv", ["seriesuid"], ([name] for name in ids))
    report = "No effusion. There is a 6 mm nodule in the right upper lobe (series 1, image 2). The heart is normal."
    write_table(folder / "reports.csv", ["seriesuid", "report"], ([name, report] for name in ids))
    write_label_files(folder)


def main(data: Path, folder: Path, study_sizes: list[int]) -> None:
    done = folder / "done"
    if done.exists():
        return
    if not (folder / "many").exists():
        make_scans(data, folder)
    for count in study_sizes:
        make_study(folder / f"study-{count}", count)
    write_datalist(folder / "training.json", DataList(scan_items(data, "train")))
    # Random weights change the marks, but not the time.
    paper = launch(bundle_folder(WEAK_EM_BUNDLE), ["train.json", "paper.json"], [], {}).parser
    paper.get_parsed_content("model").save_with(paper.get_parsed_content("network").state_dict(), folder / "paper.pt")
    done.touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), list(map(int, sys.argv[3:])))
