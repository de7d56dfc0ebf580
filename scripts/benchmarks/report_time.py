"""The seconds that the report takes for so many copies of one scan's result, as a line of JSON."""

import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from custom_components.bundle.launching import resolve
from custom_components.inference.findings import Searched
from custom_components.io import find_scans
from custom_components.outputs.report import write_report


def main(series: str, *counts: str) -> None:
    writer = resolve(None, "writer")
    detector = writer.record.detector
    (source,) = find_scans([series])
    scan = source.read()
    lungs = detector.find_lungs(scan)
    found = detector.detect(scan, lungs)
    searched = Searched(source, found, scan, lungs, measurements=writer.record.measurer(scan, found))
    result = writer.describe(searched, list(scan.frames))
    seconds = []
    for count in map(int, counts):
        results = [replace(result, seriesuid=f"scan-{number}") for number in range(count)]
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            write_report(Path(folder), results, writer.describe.display_threshold, "", None)
            seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
