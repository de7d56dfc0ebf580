import sys
import tempfile
from pathlib import Path

import gdcm
import numpy as np
import pydicom
import pytest
from pydicom import encaps, uid

from custom_components.geometry import grid_affine
from custom_components.io import Scan, ScanError, read_scan
from custom_components.io.dicom import decoding
from helpers import assert_same_anatomy
from helpers import written_series as write

# Each holds RAMP, as OpenJPH and libjpeg-turbo encode it: other libraries than those that decode it here.
STREAMS = Path(__file__).with_name("streams")
RAMP = Scan(np.dstack([np.add.outer(35 * np.arange(24), 60 * np.arange(16)) - 924] * 3), grid_affine(0, 1))


def compress(files, syntax):
    for file in map(str, files):
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(file)
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(file)
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEG2000Lossless", "JPEGLSLossless", "RLELossless"])
def test_compressed_series(syntax, small_scan):
    scan = Scan(np.tile(small_scan.hu[:, :, :3], (8, 8, 1)), small_scan.affine)
    compress(files := write(scan), syntax)
    assert pydicom.dcmread(files[0]).file_meta.TransferSyntaxUID.is_compressed
    assert_same_anatomy(read_scan("s"), scan)


def write_coded(stream, syntax, **attributes):
    for file in write(RAMP, **attributes):
        image = pydicom.dcmread(file)
        image.file_meta.TransferSyntaxUID = syntax
        image.add_new("PixelData", "OB", encaps.encapsulate([(STREAMS / stream).read_bytes()]))
        image["PixelData"].is_undefined_length = True
        image.save_as(file)


@pytest.mark.parametrize(
    ("stream", "syntax", "attributes", "tolerance"),
    [
        ("unsigned.jhc", uid.HTJ2KLossless, {}, 0),
        ("signed.jhc", uid.HTJ2KLosslessRPCL, {"PixelRepresentation": 1, "RescaleIntercept": 0}, 0),
        ("unsigned.jhc", uid.HTJ2K, {"BitsStored": 12, "HighBit": 11}, 0),
        ("12-bit.jpg", uid.JPEGExtended12Bit, {"BitsStored": 12, "HighBit": 11}, 1),
    ],
)
def test_high_throughput_jpeg_2000_and_12_bit_jpeg(stream, syntax, attributes, tolerance):
    write_coded(stream, syntax, **attributes)
    np.testing.assert_allclose(read_scan("s").hu, RAMP.hu, atol=tolerance)


@pytest.mark.parametrize(("stream", "syntax"), [("unsigned.jhc", uid.HTJ2K), ("12-bit.jpg", uid.JPEGExtended12Bit)])
def test_a_stream_of_another_size_than_its_header_is_not_decoded(stream, syntax):
    write_coded(stream, syntax, Rows=24, Columns=16)
    with pytest.raises(ScanError, match="another size"):
        read_scan("s")


def test_an_unknown_compression_is_named():
    write_coded("unsigned.jhc", uid.MPEG4HP41)
    with pytest.raises(ScanError, match=r"compressed as MPEG-4.*not read"):
        read_scan("s")


def test_several_decoders_put_each_slice_in_its_place_and_write_no_pixels(small_scan, monkeypatch):
    compress(write(small_scan), "RLELossless")
    monkeypatch.setattr(decoding, "FILES_PER_DECODER", 5)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr(tempfile, "mkdtemp", None)
    Path("numpy.py").write_text("raise SystemExit")
    assert_same_anatomy(read_scan("s"), small_scan)


READY = f"import os, sys; os.write(1, {decoding._READY!r}); sys.stdin.buffer.read(); "


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ([sys.executable, "-c", READY + "os.abort()"], r"0001\.dcm> are damaged: they crash the decoder"),
        ([sys.executable, "-c", READY + "os.kill(os.getpid(), 9)"], "stopped: it was ended by signal 9"),
        ([sys.executable, "-c", READY + "raise MemoryError"], "stopped: exit status 1, MemoryError"),
        ([sys.executable, "-c", "import absent"], "could not start: .*No module named 'absent"),
        ([sys.executable, "-c", "open('/Doe_Jane/x')"], "could not start: .*No such file or directory$"),
        (["no-such-python"], "could not be started: No such file"),
    ],
)
def test_only_a_crash_of_the_decoder_is_blamed_on_the_pixels(command, cause, small_scan, monkeypatch):
    compress(write(small_scan), "RLELossless")
    monkeypatch.setattr(decoding, "_command", lambda: command)
    with pytest.raises(ScanError, match=cause):
        read_scan("s")


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize(
    ("value", "limit", "stored"),
    [(65535, 63000, [63000, 64000, 65535]), (4000, 4095, [4000, 4050, 4095]), (1024, 1026, [1024, 1025, 1026])],
)
def test_a_range_of_padding_is_air(value, limit, stored, syntax):
    hu = np.full((9, 9, 3), -800, dtype=np.int16)
    hu[4, 4] = 1  # tissue that the last range takes in
    hu[[0, -1]] = -1024
    for file in write(Scan(hu, grid_affine(0, 1))):
        image = pydicom.dcmread(file)
        pixels = image.pixel_array
        pixels[:, [0, -1]] = np.tile(stored, 3)[:, None]
        image.set_pixel_data(pixels, "MONOCHROME2", 16)
        image.add_new("PixelPaddingValue", "US", value)
        image.add_new("PixelPaddingRangeLimit", "US", limit)
        image.file_meta.TransferSyntaxUID = syntax
        image.save_as(file)
    np.testing.assert_array_equal(read_scan("s").hu, hu)
