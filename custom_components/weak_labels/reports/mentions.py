"""A sentence's mentions: one for each image that it cites, and one for each nodule that has no image."""

import re
from collections import Counter
from dataclasses import replace

from ..records import Mention
from . import reasons
from .clauses import clauses_of
from .context import Context, Subject
from .lobe_names import merged, places_named
from .priors import about_this_scan
from .references import Image, Reference, images_cited
from .sentences import Sentence
from .sizes import Size, size_of_each, sizes_in
from .subjects import subject_of

MAX_SPAN = 16  # ours: a longer run of images places a mass, but no nodule
NEIGHBOURING_IMAGES = 3  # ours: images this close that are cited for one nodule all show it

_SAID_OF_ALL = re.compile(r"\b(?:measure|each|both|all|respectively)\b")


def mentions_of(
    sentence: Sentence, marked: str, references: list[Reference], blank: Mention, last: Subject
) -> tuple[list[Mention], Subject]:
    """The mentions, as copies of ``blank``, and the subject that the next sentence may go on about."""
    mentions: list[Mention] = []
    waiting: list[Subject] = []  # nodules whose images may be cited together, further on
    clauses = clauses_of(marked)
    present = ""
    for position, clause in enumerate(clauses):
        present = about_this_scan(clause.pieces)
        last = subject_of(Context(clause, present, clauses[:position], clauses[position + 1 :], sentence, last))
        images = images_cited(present, references)
        # Images of a prior exam or a reformat.
        quoted = Counter(images_cited(clause.text, references)) - Counter(images)
        found = [unplaced(blank, image, reasons.OTHER_IMAGE) for image in quoted.elements()]
        is_one_more_nodule = not last.reason and (last.is_single or not clause.head)
        if waiting and is_one_more_nodule and len(images) > len(waiting):
            del mentions[-len(waiting) :]  # They have an image after all.
            found = _of_several([*waiting, last], images, marked, blank) + found
        elif images:
            found = _of_one(last, images, clause.text, blank) + found
        elif last.is_nodule and not last.is_repeated:
            # The nodule has no place in this scan. A quoted image, if there is one, gives it a row already.
            row = found.pop() if found else replace(blank, reason=last.reason or reasons.NO_IMAGE)
            found.append(replace(row, lobes=last.lobes, is_nodule=True))
        mentions += found
        is_waiting = last.lobes and [mention.reason for mention in found] == [reasons.NO_IMAGE]
        waiting = [*waiting, last] if is_waiting else []
    if len(clauses) > 1 and not clauses[-1].head:
        mentions = _with_closing_sizes(mentions, present)
    return mentions, last


def unplaced(blank: Mention, image: Image, reason: str) -> Mention:
    """The row of an image on which nothing lies that is not known already."""
    cited = replace(blank, series_number=image.series, slice_number=image.number)
    return replace(cited, reason=reason, is_nodule=False, is_on_slice=False)


def with_size(mention: Mention, size: Size | None) -> Mention:
    if size is None:
        return mention
    return replace(mention, diameter_mm=size.mm, diameter_is_limit=size.is_limit)


def _of_several(nodules: list[Subject], images: list[Image], marked: str, blank: Mention) -> list[Mention]:
    """For "a 4 mm RML nodule and a 3 mm LLL nodule (images 30 and 42)"."""
    if "respectively" in marked and len(nodules) == len(images):
        pairs = zip(nodules, images, strict=True)
        return [mention for nodule, image in pairs for mention in _of_one(nodule, [image], "", blank)]
    lobes = merged(nodule.lobes for nodule in nodules) if nodules[-1].lobes else ()
    return _of_one(Subject("", is_nodule=True, in_lung=True, lobes=lobes), images, "", blank)


def _of_one(subject: Subject, images: list[Image], text: str, blank: Mention) -> list[Mention]:
    """Several lobes or sizes go with several images in order only where the text says "respectively"."""
    in_order = "respectively" in text
    places = places_named(text)
    if not in_order or len(places) != len(images):
        places = [subject.lobes] * len(images)
    sizes = size_of_each(list(subject.description.sizes), len(images), in_order)
    is_absent = subject.reason in (reasons.NEGATED, reasons.RESOLVED) and not subject.is_nodule
    mentions = []
    for position, (image, lobes, size) in enumerate(zip(images, places, sizes, strict=True)):
        if subject.is_single and any(_are_neighbours(image, earlier) for earlier in images[:position]):
            mentions.append(unplaced(blank, image, subject.reason or reasons.REPEATED))
            continue
        mention = replace(
            blank,
            lobes=lobes,
            series_number=image.series,
            slice_number=image.number,
            type=subject.description.type,
            reason=subject.reason or _fault_of(image, subject),
            is_nodule=subject.is_nodule and not (subject.is_single and position > 0),
            is_on_slice=not is_absent and _is_one_place(image, subject),
        )
        mentions.append(with_size(mention, size))
    return mentions


def _fault_of(image: Image, nodule: Subject) -> str:
    if image.number is None:
        return reasons.UNREAD_IMAGE
    if not _is_one_place(image, nodule):
        return reasons.LONG_RANGE
    return "" if nodule.in_lung else reasons.LUNG_NOT_NAMED


def _is_one_place(image: Image, subject: Subject) -> bool:
    if subject.reason == reasons.MAYBE_A_REFORMAT:
        return False
    return image.span <= MAX_SPAN or (subject.is_mass and subject.is_single)


def _are_neighbours(one: Image, other: Image) -> bool:
    if one.number is None or other.number is None:
        return False
    in_one_series = one.series is None or one.series == other.series
    return in_one_series and abs(one.number - other.number) <= NEIGHBOURING_IMAGES


def _with_closing_sizes(mentions: list[Mention], last_clause: str) -> list[Mention]:
    """In "nodules in the RUL (3:46) and LLL (3:137) measure 4 and 5 mm" the sizes are not the last nodule's alone."""
    ending = last_clause.rpartition("§")[2]
    sizes = sizes_in(ending)
    labels = [position for position, mention in enumerate(mentions) if not mention.reason]
    if not sizes or not labels or mentions[labels[0]].diameter_mm is not None:
        return mentions
    if len(sizes) == 1 and not _SAID_OF_ALL.search(ending) and not sizes[0].is_largest:
        return mentions
    size_at = dict(zip(labels, size_of_each(sizes, len(labels), in_order=True), strict=True))
    return [with_size(mention, size_at.get(position)) for position, mention in enumerate(mentions)]
