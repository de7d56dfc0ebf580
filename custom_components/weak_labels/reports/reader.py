"""Reading a radiology report for lung nodules and masses with a lobe and an image number.

A missed label is cheap and a wrong one is not, so the reader abstains in doubt, and says why. The steps:

=============  ==========================================================================================
sentences      ``No change in the 6 mm RUL nodule (4:87) and LLL scar (4:190)``
references     ``no change in the 6 mm rul nodule (§0) and lll scar (§1)``
paraphrases    ``stable in the 6 mm rul nodule (§0) and lll scar (§1)``
clauses        ``stable in the 6 mm rul nodule (§0)`` and ``and lll scar (§1)``
subjects       a nodule of 6 mm in the RUL, and something else
mentions       a label at 4:87, and the reason why 4:190 gives none
repeats        the impression's mention of 4:87 is no second label
=============  ==========================================================================================
"""

import re
from dataclasses import replace

from ..records import Mention
from . import reasons
from .context import Subject
from .mentions import mentions_of, unplaced, with_size
from .paraphrases import paraphrased, with_digits
from .priors import PAST
from .redaction import redacted
from .references import images_cited, mark_references, series_named
from .repeats import Stated, without_repeats
from .sections import Section
from .sentences import Sentence, sentences_of
from .sizes import size_of_each
from .vocabulary import GONE, NOT_AXIAL

MAX_SENTENCE_CHARACTERS = 1_500  # ours: the work on a sentence grows faster than its length
TOO_LONG = f"it runs on for over the limit of {MAX_SENTENCE_CHARACTERS:,} characters without a full stop"

_OF_THE_LAST_SENTENCE = re.compile(r"(?:this|it|they|these) (?:nodules? |mass )?(?:has|have|is|are|was|were)\b")


def read_report(report: str, name: str = "report") -> list[Mention]:
    """A mention for each cited image and for each lung nodule that has none, or one to say that there is neither."""
    reader = _ReportReader()
    for number, sentence in enumerate(sentences_of(report), start=1):
        reader.read(sentence, f"{name}, sentence {number}")
    mentions = without_repeats(reader.stated())
    return mentions or [Mention(name, "", reason=reasons.NOTHING_REPORTED, is_nodule=False)]


class _ReportReader:
    """Reads sentence by sentence, and keeps what a later one may refer to."""

    def __init__(self) -> None:
        self._sentences: list[tuple[Sentence, list[Mention]]] = []
        self._subject = Subject()
        self._series: int | None = None  # of an image that is cited without one
        self._all_series: set[int] = set()

    def read(self, sentence: Sentence, where: str) -> None:
        if len(sentence.text) > MAX_SENTENCE_CHARACTERS:
            self._subject = Subject()
            self._sentences.append((sentence, [Mention(where, "", reason=TOO_LONG)]))
            return
        as_written, references = mark_references(with_digits(sentence.text.lower()))
        marked = paraphrased(as_written)
        self._note_series(marked)
        if sentence.section is Section.PREAMBLE:
            # Its text is not shown: this is where a report names its patient.
            images = images_cited(marked, references)
            mentions = [unplaced(Mention(where, ""), image, reasons.PREAMBLE) for image in images]
        else:
            blank = Mention(where, redacted(as_written, references))
            mentions, self._subject = mentions_of(sentence, marked, references, blank, self._subject)
            if not references:
                self._amend_last_sentence(marked)
        self._sentences.append((sentence, [self._with_series(mention) for mention in mentions]))

    def stated(self) -> list[Stated]:
        """Where a report names one series, even late, all of its images are of that one."""
        only_series = min(self._all_series) if len(self._all_series) == 1 else None
        return [
            (_in_series(mention, only_series), sentence)
            for sentence, mentions in self._sentences
            for mention in mentions
        ]

    def _note_series(self, marked: str) -> None:
        """As "All images refer to series 5" names it."""
        named = series_named(marked)
        if named and not PAST.search(marked) and not NOT_AXIAL.search(marked):
            self._series = min(named) if len(named) == 1 else None
            self._all_series |= named

    def _with_series(self, mention: Mention) -> Mention:
        if mention.series_number is not None and not mention.reason:
            self._series = mention.series_number
            self._all_series.add(mention.series_number)
        return _in_series(mention, self._series)

    def _amend_last_sentence(self, marked: str) -> None:
        """Heed a sentence with no image, such as "This has since resolved" or "It measures 6 mm"."""
        subject = self._subject
        if NOT_AXIAL.search(marked) and not subject.reason:
            self._subject = replace(subject, reason=reasons.MAYBE_A_REFORMAT)
        last_mentions = self._sentences[-1][1] if self._sentences else []
        labels = [position for position, mention in enumerate(last_mentions) if not mention.reason]
        if _OF_THE_LAST_SENTENCE.match(marked) and GONE.search(marked):
            for position in labels:
                last_mentions[position] = replace(last_mentions[position], reason=reasons.RESOLVED)
        elif subject.is_repeated and not subject.reason and len(labels) == 1:
            label = replace(last_mentions[labels[0]], type=subject.description.type)
            (size,) = size_of_each(list(subject.description.sizes), 1, in_order=False)
            last_mentions[labels[0]] = with_size(label, size)


def _in_series(mention: Mention, series: int | None) -> Mention:
    if mention.series_number is None and mention.slice_number is not None and mention.is_on_slice:
        return replace(mention, series_number=series)
    return mention
