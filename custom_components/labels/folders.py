"""Reading a folder of label files, in any mix of formats, and linking each to its scan."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..errors import InputError, counted
from ..io import ScanSource
from ..io.archives import file_on_disk, is_copy, is_zip
from ..io.leftovers import leftover_kind
from ..io.volume_files import volume_id
from ..io.walking import files_in, members_in
from ..tables import TABLE_SUFFIXES
from ..tables.exams import ExamKey, ScanIndex
from ..tables.file_names import FileLinker, title_of
from ..tables.ids import is_uid
from .formats import read_label_file, stem_of
from .formats.label_tables import holds_labels
from .formats.slicer_links import SlicerLinker
from .formats.slicer_mrml import copied_scans
from .formats.slicer_readings import NEW_NODE_NAME
from .formats.slicer_saves import joined_saves
from .marks import Reading
from .names import is_selected, kind_of_name, listed, nodule_names, words_of
from .options import LabelOptions
from .origins import require_one_origin
from .own_results import described_once, is_beside_results

logger = logging.getLogger(__name__)

# What lies among labels and scans without being either.
COMPANIONS = (".raw", ".zraw", ".img", ".png", ".ctbl", ".lock", ".md", ".ini", ".db", "")
DOCUMENTS = (".txt", ".md", ".pdf", ".docx", ".png", ".jpg", ".py")
NNUNETS_PREDICTION_SETTINGS = "predict_from_raw_data_args.json"


def read_label_files(
    root: Path, scans: Sequence[ScanSource], options: LabelOptions, already_read: Collection[Path] = ()
) -> tuple[dict[Path, Reading], list[ScanSource]]:
    """Each file's reading, with a key; and the scans, less any label file that was found among them."""
    paths = [path for path in files_in(root) if path not in already_read and not is_beside_results(path, root)]
    proposed = {path for path in paths if _in_datastore(path, "original")}
    if proposed and any(_in_datastore(path, "final") for path in paths):
        files = counted(len(proposed), "file")
        logger.info("Left out %s in labels/original, where MONAI Label keeps its models' output.", files)
        paths = [path for path in paths if path not in proposed]
    index = ScanIndex(scans)
    readings = dict[Path, Reading]()
    of_scans = {file.absolute() for scan in scans if not scan.skipped for file in scan.files()}
    of_scans |= {path.absolute() for path in copied_scans(paths)}
    titles = {path: title_of(stem_of(path), index) for path in paths if _is_plain_mask(path, of_scans)}
    left_out = _other_structures(set(titles.values()), options.select, root)
    organs = {path for path, title in titles.items() if title in left_out}
    paths = [path for path in paths if path not in organs]
    by_title = _selecting(titles.values(), options.select)
    of_values = replace(options, select=[name for name in options.select if name not in by_title])
    for path in paths:
        reading = _read(path, of_values if path in titles else options, index)
        if reading:
            names = (*reading.names, *filter(None, [titles.get(path)]))
            readings[path] = replace(reading, by_model=reading.by_model or _is_model_output(path), names=names)
    _refuse_archives([path for path in paths if path not in readings], list(files_in(root)), of_scans)
    if not readings and not already_read:
        raise InputError(
            f"{root} is not a table (CSV, xlsx), and holds no masks (NIfTI, NRRD, MetaImage), Slicer markups, "
            "DICOM SEG or RTSTRUCT, LIDC's XML, or a report's decisions"
        )
    unread = [path for path in paths if path not in readings and path.absolute() not in of_scans]
    _account_for(unread)

    not_scans = {path.resolve() for path in (*readings, *proposed, *organs)}
    scans = [scan for scan in scans if scan.dicom_files or scan.path.resolve() not in not_scans]
    linker = FileLinker(root, scans)
    index = ScanIndex(scans)
    searched = [scan for scan in scans if not scan.skipped]
    key_of = partial(_key, linker=linker, index=index, scans=searched)
    slicer = SlicerLinker(root, scans)
    linked = described_once(joined_saves(readings, key_of, slicer, options), slicer.scan_of)
    by_name = {path: one for path, one in linked.items() if path not in readings or readings[path].key is None}
    require_one_origin(by_name, root, index, options.min_readers)
    return _without_copies(linked), scans


def _account_for(unread: Sequence[Path]) -> None:
    for path in unread:
        if path.suffix.lower() in TABLE_SUFFIXES and holds_labels(path):
            raise InputError(f"{path} is a table of labels among label files; give either it, or a folder without it")
    kinds = Counter(path.suffix for path in unread if path.suffix.lower() not in COMPANIONS)
    if kinds:
        counts = ", ".join(f"{count} {suffix}" for suffix, count in kinds.most_common(5))
        logger.warning("These files among the labels were skipped, as they are in no known label format: %s", counts)


def _refuse_archives(unread: Sequence[Path], paths: Sequence[Path], of_scans: Collection[Path]) -> None:
    """Labels are not read from an archive. One of scans, of documents, or of what also lies unpacked loses none."""
    kinds = [(path, leftover_kind(path)) for path in unread]
    packed = [path for path, kind in kinds if kind and kind.is_packed]
    holders = set(map(file_on_disk, of_scans)) if packed else set()
    namesakes = defaultdict(list)
    for path in paths:
        namesakes[path.name].append(path)
    for archive in packed:
        if archive.absolute() in holders:
            continue
        if not is_zip(archive) or not all(
            member.suffix.lower() in DOCUMENTS or any(is_copy(member, path) for path in namesakes[member.name])
            for member in members_in(archive)
        ):
            raise InputError(f"{archive} may hold labels, but archives are not read; unpack it, or move it away")


def _is_plain_mask(path: Path, of_scans: Collection[Path]) -> bool:
    """Whether only its file's name can say what it shows."""
    return bool(volume_id(path)) and not path.name.lower().endswith(".seg.nrrd") and path.absolute() not in of_scans


def _selecting(titles: Collection[str], select: Sequence[str]) -> list[str]:
    """Those of the selected names that choose files. A number chooses a value within a mask."""
    worded = list(filter(None, titles))
    return [name for name in select if not name.isdigit() and any(is_selected(title, [name]) for title in worded)]


def _other_structures(titles: set[str], select: Sequence[str], root: Path) -> set[str]:
    """Where each structure has a file of its own, the files' names are read as segments' names are."""
    by_title = _selecting(titles, select)
    kinds = set(map(kind_of_name, titles))
    if kinds == {"other"} and not select:
        raise InputError(
            f"The masks in {root} are named {listed(titles)}; if some are nodules, name them with --select"
        )
    if not by_title and not ("other" in kinds and len(kinds) > 1):
        return set()
    return titles - nodule_names(dict.fromkeys(titles, "unknown"), by_title, root.name)


def _read(path: Path, options: LabelOptions, index: ScanIndex) -> Reading | None:
    try:
        return read_label_file(path, options, index)
    except InputError as error:
        raise InputError(f"Cannot use {path}: {error}") from error
    except Exception as error:  # Each format's library has errors of its own for a damaged file.
        raise InputError(f"Cannot use {path}: it is damaged, or lacks what its format needs ({error!r})") from error


def _key(path: Path, reading: Reading, linker: FileLinker, index: ScanIndex, scans: list[ScanSource]) -> ExamKey:
    if reading.key is not None:
        # A volume file has lost its UIDs, so there a file of the very same name counts too.
        named = index.candidates(ExamKey(stem_of(path)))
        renamed = len(named) == 1 and not named[0].facts.study_uid and not is_uid(named[0].seriesuid)
        return ExamKey(named[0].seriesuid) if renamed and not index.candidates(reading.key) else reading.key
    key = linker.key(path, stem_of(path))
    found = index.candidates(key)
    if not found and len(scans) == 1 and NEW_NODE_NAME.fullmatch(key.name):
        return ExamKey(scans[0].seriesuid)
    # One scan's files may name it in several ways. A date stays, so that files of two dates cannot share a scan.
    return replace(key, name=found[0].seriesuid) if len(found) == 1 else key


def _in_datastore(path: Path, tag: str) -> bool:
    return path.absolute().parts[-3:-1] == ("labels", tag)


def _is_model_output(path: Path) -> bool:
    """A file that is called a prediction, or still lies where MONAI Label, nnU-Net or ``nodules detect`` wrote it."""
    folder = path.absolute().parent
    return (
        bool(re.search(r"\bpred(?:s|icted|ictions?)?\b", words_of(f"{folder.name} {path.name}")))
        or _in_datastore(path, "original")
        or (folder / NNUNETS_PREDICTION_SETTINGS).is_file()
        or (folder.name == "masks" and (folder.parent / "detections.csv").is_file())
    )


def _without_copies(readings: dict[Path, Reading]) -> dict[Path, Reading]:
    """LIDC's readings are published twice, as XML and as DICOM SEG, and a reader has one vote."""
    in_xml = {reading.key for path, reading in readings.items() if path.suffix.lower() == ".xml"}
    kept = {path: reading for path, reading in readings.items() if not (reading.is_copy and reading.key in in_xml)}
    if len(kept) < len(readings):
        logger.info("Left out %d DICOM SEG files that repeat LIDC's XML.", len(readings) - len(kept))
    return kept
