"""Reading a radiology report for lung nodules with a lobe and an image number.

A missed label is cheap and a wrong one is not, so the reader abstains in doubt, and says why.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from . import vocabulary as words
from .clauses import Clause, clauses_of, is_filler, kind_of
from .lobe_names import LOBE, lobes_named, merged, side_named
from .records import Mention
from .references import MARK, Reference, mark_references, series_named
from .sentences import Sentence, sentences_of

NO_IMAGE = "it gives no image number"
RESOLVED = "the nodule has resolved or is not seen"
MAX_SENTENCE_CHARACTERS = 1_500  # ours: the work on a sentence grows faster than its length
TOO_LONG = f"it runs on for over the limit of {MAX_SENTENCE_CHARACTERS:,} characters without a full stop"


@dataclass(frozen=True)
class _Subject:
    """The finding being spoken of, which a clause with no noun of its own takes over."""

    reason: str = "it speaks of no nodule"  # empty for a lung nodule in this scan
    is_nodule: bool = False
    lobes: tuple[str, ...] = ()
    diameter_mm: float | None = None
    in_lung: bool = False
    levels: tuple[str, ...] = ()  # its lobes, before a side narrowed them


def read_report(report: str, name: str = "report") -> list[Mention]:
    """A mention for each label, and one with the reason for each sentence or clause that gives none."""
    mentions: list[tuple[Mention, str]] = []
    subject, series, named_series = _Subject(), None, set[int]()
    last_start = 0  # where the mentions of the sentence before begin
    for number, sentence in enumerate(sentences_of(report), start=1):
        if len(sentence.text) > MAX_SENTENCE_CHARACTERS:
            mentions.append((Mention(f"{name}, sentence {number}", "", reason=TOO_LONG), sentence.section))
            subject, last_start = _Subject(), len(mentions)
            continue
        marked, references = mark_references(sentence.text.lower())
        for phrase, stand_in in words.HARMLESS:
            marked = phrase.sub(stand_in, marked)
        if not words.PRIOR.search(marked) and not words.NOT_AXIAL.search(marked) and (alone := series_named(marked)):
            series = alone[0] if len(set(alone)) == 1 else None
            named_series.update(alone)
        blank = Mention(f"{name}, sentence {number}", _without_names(sentence.text))
        if sentence.section == "preamble":
            # Its text is not repeated: this is where a report names its patient.
            found = [replace(blank, text="", reason="it is history, technique or comparison", is_nodule=False)]
        else:
            found, subject = _read_sentence(blank, sentence, marked, references, subject)
        if _retracts(marked):
            mentions[last_start:] = [(replace(one, reason=RESOLVED), part) for one, part in mentions[last_start:]]
        last_start = len(mentions)
        if words.NOT_AXIAL.search(marked) and "§" not in marked and not subject.reason:
            subject = replace(subject, reason="its image may be a reformat's")
        for mention in found:
            if mention.series_number is not None and not mention.reason:
                named_series.add(series := mention.series_number)
            mentions.append((replace(mention, series_number=mention.series_number or series), sentence.section))
    if len(named_series) == 1:
        mentions = [(replace(mention, series_number=min(named_series)), section) for mention, section in mentions]
    return list(_without_repeats(mentions))


def _retracts(marked: str) -> bool:
    """As "This has since resolved" does with the sentence before it."""
    return bool(re.match(r"(?:this|it|they|these) (?:nodules? )?(?:ha|is|are|w)", marked) and words.GONE.search(marked))


def _read_sentence(
    blank: Mention, sentence: Sentence, marked: str, references: list[Reference], subject: _Subject
) -> tuple[list[Mention], _Subject]:
    mentions: list[Mention] = []
    clauses = clauses_of(marked)
    for place, clause in enumerate(clauses):
        current, earlier = _split_by_time(clause)
        subject = _subject_of(clause, clauses[:place], clauses[place + 1 :], current, sentence, subject)
        cited = [references[int(number)] for number in MARK.findall(current)]
        images = [(reference.series, image) for reference in cited for image in reference.images]
        mention = replace(blank, lobes=subject.lobes, diameter_mm=subject.diameter_mm, is_nodule=subject.is_nodule)
        if subject.reason:
            mentions.append(replace(mention, reason=subject.reason))
        elif not images:
            reason = "its image is from a prior exam, a reformat or a long range" if cited or earlier else NO_IMAGE
            mentions.append(replace(mention, reason=reason))
        elif not subject.in_lung:
            mentions.append(replace(mention, reason="it does not say that the nodule is in the lung"))
        else:
            mentions += _labels(mention, clause.text, current, images)
    # "Atelectasis, and a nodule (4:87)" has given its label; its other clauses need no reason.
    if telling := [mention for mention in mentions if mention.reason != _Subject.reason]:
        return list(dict.fromkeys(telling)), subject
    return [replace(mentions[0], text=blank.text if "§" in marked else "")], subject


def _without_names(text: str) -> str:
    """A sentence for the list of skipped ones, less dates and every capitalised word that the reader does not know."""
    known = words.FILLER | {"no", "multiple", "scattered", "upper", "middle", "lower", "se", "im"}

    def shown(word: re.Match[str]) -> str:
        patterns = (words.NODULE, words.OTHER_FINDING, words.ORGAN, words.LUNG, words.GONE, LOBE)
        plain = word[0].lower()
        return (
            word[0] if word[0].islower() or plain in known or any(one.fullmatch(plain) for one in patterns) else "..."
        )

    return re.sub(r"[^\W\d_]+", shown, re.sub(r"\d+[/.-]\d+[/.-]\d+|\b(?:19|20)\d\d\b", "...", text))


def _labels(mention: Mention, text: str, current: str, images: list[tuple[int | None, int]]) -> Iterator[Mention]:
    """Several lobes or sizes go with several images in order only where the text says "respectively"."""
    lobes, sizes, in_order = lobes_named(text), _sizes_mm(current), "respectively" in text
    for place, (series, image) in enumerate(images):
        yield replace(
            mention,
            lobes=lobes[place] if in_order and len(lobes) == len(images) else mention.lobes,
            diameter_mm=sizes[place] if in_order and len(sizes) == len(images) else mention.diameter_mm,
            series_number=series,
            slice_number=image,
        )


def _subject_of(
    clause: Clause, before: list[Clause], after: list[Clause], current: str, sentence: Sentence, last: _Subject
) -> _Subject:
    text, head, section = clause.text, clause.head, sentence.section
    kind = kind_of(head) if head else None
    if kind == "other" or (kind != "nodule" and not _may_continue(clause, bool(before))):
        return _Subject(in_lung=bool(lobes_named(text) or words.LUNG.search(text)) and not words.ORGAN.search(text))

    named = lobes_named(text) or (lobes_named(sentence.heading) if kind == "nodule" else [])
    if "same lobe" in text:
        named = [last.lobes]
    # In "lower lobe nodules, 5 mm on the right and 4 mm on the left" the second clause takes the level over.
    levels = named or ([last.levels] if kind != "nodule" and before and side_named(text) else [])
    lobes = merged([_on_one_side(one, text, sentence) for one in levels]) or side_named(text)
    size = max(_sizes_mm(current), default=None)
    in_lung = bool(merged(levels) or words.LUNG.search(text)) or section == "lungs" or last.in_lung
    # What is said after a list, as in "nodules in A (4:50) and B (4:90) have resolved", holds for all of it.
    shared = next(
        (place for place, other in enumerate(after) if other.head or words.STRONG_BREAK.match(other.text)), None
    )
    verdict = text + "".join(other.text for other in after[:shared])
    if kind != "nodule":
        if not lobes and not re.search(r"\b(?:another|others?|second|third|additional)\b", text):
            lobes, size = last.lobes, size or last.diameter_mm
        exception = last.reason == "it is negated" and bool(words.STRONG_BREAK.match(text.lstrip(", ")))
        exception = exception or (last.reason == RESOLVED and kind == "pronoun" and bool(named))
        if last.reason and not exception:
            return replace(last, lobes=lobes)
    elif not lobes and before and not before[-1].head and "§" not in before[-1].text:
        lobes = merged(lobes_named(before[-1].text))
    elif not lobes and not before and last.in_lung and not last.reason and re.match(r"(?:this|the) nodule\b", text):
        lobes = last.lobes

    if words.ORGAN.search(head or "") or (
        not named and (words.ORGAN.search(text) or (section == "elsewhere" and not words.LUNG.search(text)))
    ):
        return _Subject("the nodule is not in the lung")
    if _is_negated(clause, before):
        return _Subject("it is negated", in_lung=in_lung)
    if words.GONE.search(verdict):
        return _Subject(RESOLVED, "partial" in verdict or "near" in verdict, in_lung=in_lung)
    if words.DOUBTFUL.search(verdict):
        return _Subject("the finding is in doubt", True, lobes, in_lung=in_lung)
    return _Subject("", True, lobes, size, in_lung, merged(levels))


def _on_one_side(lobes: tuple[str, ...], clause: str, sentence: Sentence) -> tuple[str, ...]:
    """A bare "lower lobe" takes its side from its clause, or else its sentence or its heading."""
    sides = set(re.findall(r"\b(?:right|left|bilateral|both)\b", sentence.text.lower()))
    for context in (clause, f"{sides.pop()} lung" if len(sides) == 1 else "", sentence.heading):
        if len({lobe[0] for lobe in lobes}) > 1:
            lobes = tuple(lobe for lobe in lobes if lobe in side_named(context)) or lobes
    return lobes


def _may_continue(clause: Clause, within_sentence: bool) -> bool:
    """Whether a clause with no noun is about the finding before it. An unknown word may be a noun."""
    cited = next((place for place, piece in enumerate(clause.pieces) if "§" in piece), None)
    opening = "".join(clause.pieces[: None if cited is None else cited + 1]).partition("§")[0]
    placed = "§" in clause.text or bool(lobes_named(clause.text)) or bool(clause.head) or within_sentence
    return placed and is_filler(words.GONE.sub("", words.PRIOR.sub("", opening)))


def _is_negated(clause: Clause, before: list[Clause]) -> bool:
    """A negation reaches its own noun, and on through a list such as "no mass, nodule or effusion"."""
    head = clause.head or ""
    noun = words.NODULE.search(head)
    if noun and words.NEGATION.search(head, 0, noun.start()):
        return True
    in_list = bool(before) and not words.STRONG_BREAK.match(clause.text) and not re.search(r"\d", clause.text)
    lead = "".join(clause.pieces[: clause.pieces.index(head)]) if head else ""
    return bool(re.search(r"\bno(?: \w+)?$", lead) or (in_list and words.NEGATION.search(before[0].text)))


def _split_by_time(clause: Clause) -> tuple[str, bool]:
    """The clause without what it quotes from an earlier exam or a reformat, and whether that held an image."""
    kept, in_past, dropped, explicit = "", False, False, False
    for piece in clause.pieces:
        # The past goes on into a bare reference, or from an opening such as "On the prior CT,".
        bare = not re.search(r"[a-z]{3}", re.sub(r"\b(?:and|seen|see)\b", "", piece))
        in_past = in_past and (not (kind_of(kept) or lobes_named(kept)) or (bare and ("§" in kept or explicit)))
        explicit = bool(re.search(rf"{words.EXAM}|prior|date", piece))
        outer = in_past
        for part in re.split(r"([()])", piece):
            if part in ("(", ")"):
                outer, in_past = (in_past, in_past) if part == "(" else (outer, outer)
                continue
            part = words.COMPARED.sub(
                "prior" if "§" in kept + part.partition(" from ")[0] and "§" in piece else "", part
            )
            for stretch in re.split(rf"(?={words.PRIOR.pattern}|{words.NOW.pattern})|(?<=[,;]) ", part):
                in_past = bool(words.PRIOR.match(stretch)) or (in_past and not words.NOW.match(stretch))
                if in_past or words.NOT_AXIAL.search(stretch.partition("§")[0]):
                    dropped |= "§" in stretch
                else:
                    kept += f" {stretch}"
    for reference in MARK.finditer(clause.text):
        if words.PRIOR_AFTER.match(clause.text, reference.end()):
            kept, dropped = re.sub(rf"{reference[0]}\b", "", kept), True
    return kept, dropped


def _sizes_mm(text: str) -> list[float]:
    """The longest side of each size. "Under 3 mm" counts as just under."""
    sizes = []
    for size in words.SIZE.finditer(text):
        for one in size["sides"].split("and"):
            longest = max(float(side.replace(",", ".")) for side in re.findall(r"\d*[.,]?\d+", one))
            sizes.append(round(longest * (10 if size["unit"][0] == "c" else 1) - 0.01 * bool(size["under"]), 2))
    return sizes


def _without_repeats(mentions: list[tuple[Mention, str]]) -> Iterator[Mention]:
    """The impression repeats the findings, and a sentence often introduces the nodule that the next places."""
    # One label stands for all with the same lobes, so that the comparisons do not grow with the report.
    labels = {mention.lobes: mention for mention, _ in mentions if not mention.reason}
    on_image = defaultdict[object, dict[tuple[str, ...], Mention]](dict)
    given = defaultdict[object, list[Mention]](list)
    for mention, section in mentions:
        if not mention.reason:
            on_image[_image(mention), section == "summary"][mention.lobes] = mention
    for place, (mention, section) in enumerate(mentions):
        if not mention.reason:
            elsewhere = on_image[_image(mention), section != "summary"].values()
            alongside = on_image[_image(mention), section == "summary"].values()
            if elsewhere and not any(_may_share_a_lobe(one, other) for one in alongside for other in elsewhere):
                mention = replace(mention, reason="the findings and the impression disagree on its lobe")
            elif any(_may_share_a_lobe(other, mention) for other in given[_image(mention)]):
                mention = replace(mention, reason="it repeats an earlier label", is_nodule=False)
            else:
                given[_image(mention)].append(mention)
        elif mention.reason == NO_IMAGE:
            next_ones = [other for other, _ in mentions[place + 1 : place + 2] if not other.reason]
            candidates = list(labels.values()) if section == "summary" else next_ones
            many = re.search(
                r"(?i)\b(?:multiple|several|scattered|numerous|innumerable|other|additional)\b", mention.text
            )
            if not many and any(_may_share_a_lobe(other, mention) for other in candidates):
                mention = replace(mention, reason="its nodule is placed by another sentence", is_nodule=False)
        yield mention


def _image(mention: Mention) -> tuple[int | None, int | None]:
    return mention.series_number, mention.slice_number


def _may_share_a_lobe(one: Mention, other: Mention) -> bool:
    return not one.lobes or not other.lobes or bool(set(one.lobes) & set(other.lobes))
