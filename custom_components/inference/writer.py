"""The handler that saves an evaluator's results."""

import json
import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ignite.engine import Engine, Events
from tqdm import tqdm

from ..errors import ScanError
from ..fingerprints import fingerprint
from ..geometry import Nodules
from ..io.files import as_path
from ..io.sources import file_stamps
from ..metrics import Froc, ScanHits
from ..outputs.batch import Batch
from ..outputs.report import write_report
from ..outputs.results import describe_result, write_tables
from ..outputs.scan_files import ScanFiles
from ..outputs.score_texts import describe_score
from ..outputs.scores import write_score
from ..ranks import by_the_leader, gathered, leading
from ..tables.datalists import Item
from .findings import Describe
from .run_record import RunRecord

logger = logging.getLogger(__name__)


class WriteResults:
    """Writes the tables, the report, ``run.json`` and each scan's own files, and for labelled items the FROC.

    Each scan's result is kept as it comes, so an interrupted batch goes on where it stopped. A failed
    scan raises an error only after everything is written. Under ``torchrun`` the leader publishes for all.
    """

    def __init__(
        self,
        output_dir: str | Path,
        record: RunRecord,
        describe: Describe,
        dicom_sr: bool = True,
        dicom_seg: bool = True,
    ) -> None:
        self.folder = as_path(output_dir)
        self.record = record
        self.describe = describe
        self.dicom_sr = dicom_sr
        self.dicom_seg = dicom_seg

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._start)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._keep)
        engine.add_event_handler(Events.COMPLETED, self._publish)
        engine.add_event_handler(Events.EXCEPTION_RAISED, self._stop)

    def _start(self, engine: Engine) -> None:
        settings = fingerprint([self.record.content, self.describe, self.dicom_sr, self.dicom_seg])
        threshold = self.describe.display_threshold
        self._scan_files = ScanFiles(
            self.record.content, threshold, self.dicom_sr, self.dicom_seg, self.record.of_given_nodules
        )
        self._batch = Batch(self.folder, json.dumps(settings))
        by_the_leader(self._batch.claim)
        self._hits: list[ScanHits] = []
        self._statuses: list[str] = []
        self._bar = tqdm(
            desc="Measuring" if self.record.of_given_nodules else "Searching",
            total=engine.state.epoch_length,
            unit="scan",
            leave=False,
            disable=None if leading() else True,
        )

    def _place(self, item: Item) -> Path:
        return self._batch.place(
            item["source"],
            file_stamps(item["source"].files()),
            item.get("box"),
            item.get("ignore"),
            item.get("complete"),
            item.get("given") and item["given"].identity(),
        )

    def recall(self, item: Item) -> Nodules | None:
        earlier = self._batch.finished(self._place(item))
        return earlier.nodules if earlier else None

    def _keep(self, engine: Engine) -> None:
        item = engine.state.batch
        if item is None:
            return
        output = engine.state.output
        searched = output["searched"]
        place = self._place(item)
        truth = output["truth"] if "box" in item else None
        result = self._batch.finished(place) if "recalled" in item else None
        if result is None:
            self._batch.clear(place)
            frames = list(item.get("frames", ()))
            result = self.describe(searched, frames, truth)
            if result.status == "ok":
                result = self._scan_files.write(
                    place, result, item["source"], frames, searched.measurements is not None
                )
        self._batch.add(place, result)
        self._statuses.append(result.status)
        if truth is not None:
            patient = str(item.get("patient") or result.patient_id)
            failed = result.status == "failed"
            self._hits.append(replace(output["hits"], seriesuid=result.seriesuid, patient=patient, failed=failed))
        text = describe_result(result, self.describe.display_threshold, self.record.of_given_nodules)
        remark = "(from the interrupted run) " if "recalled" in item else ""
        # A few nodules may be given for a large export, or a large table for a few scans.
        if not self.record.of_given_nodules:
            tqdm.write(f"[{len(self._statuses)}/{engine.state.epoch_length}] {remark}{text}")
        elif result.status != "skipped":
            tqdm.write(f"{remark}{text}")
        if result.status == "failed":
            tqdm.write(f"    {f'{searched.source.path}: {searched.message}'!r}")
        self._bar.update()

    def _publish(self) -> None:
        self._bar.close()
        self._batch.places = gathered(self._batch.places)
        hits = gathered(self._hits)
        statuses = Counter(gathered(self._statuses))
        if not leading():
            return
        staged = self._batch.staging()
        given = self.record.of_given_nodules
        write_tables(staged, self._batch, given)
        score = write_score(staged, Froc(hits), self.describe.display_threshold) if hits else None
        write_report(staged, self._batch, self.describe.display_threshold, self.record.model_name, score, given)
        self.record.write(staged)
        self._batch.publish()
        if score:
            logger.info("%s", describe_score(score))
        logger.info("Wrote detections.csv, scans.csv and more in %s; open report.html there.", self.folder)
        if statuses["failed"]:
            raise ScanError(f"{statuses['failed']} of {statuses.total()} scans failed; see {self.folder / 'scans.csv'}")
        if not statuses["ok"]:
            raise ScanError(f"The input holds no CT volume; see {self.folder / 'scans.csv'}")

    def _stop(self, engine: Engine, error: BaseException) -> None:
        if hasattr(self, "_bar"):
            self._bar.close()
            self._batch.close()
        raise error
