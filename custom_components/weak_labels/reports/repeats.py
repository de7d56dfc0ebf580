"""Counting once a nodule that a report mentions several times."""

from collections import defaultdict
from dataclasses import replace

from ..records import Mention
from . import reasons
from .lobe_names import Place, may_coincide
from .sections import Section
from .sentences import Sentence
from .vocabulary import any_of

Stated = tuple[Mention, Sentence]
_Image = tuple[int | None, int | None]  # series and number

_MORE_THAN_THOSE_PLACED = any_of("multiple, several, scattered, numerous, innumerable, other, additional")


def without_repeats(stated: list[Stated]) -> list[Mention]:
    """The same mentions, of which each that repeats a label says so."""
    return _without_second_labels(_without_introductions(_without_disputes(stated)))


def _without_disputes(stated: list[Stated]) -> list[Stated]:
    """Where the findings and the impression put one image in different lobes, neither is believed."""
    in_findings: dict[_Image, set[Place]] = defaultdict(set)
    in_summary: dict[_Image, set[Place]] = defaultdict(set)
    for mention, sentence in stated:
        if not mention.reason:
            places = in_summary if sentence.section is Section.SUMMARY else in_findings
            places[_image(mention)].add(mention.lobes)
    disputed = {
        image
        for image in in_findings.keys() & in_summary.keys()
        if not any(may_coincide(one, other) for one in in_findings[image] for other in in_summary[image])
    }
    checked = []
    for mention, sentence in stated:
        if not mention.reason and _image(mention) in disputed:
            mention = replace(mention, reason=reasons.DISPUTED_LOBE)
        checked.append((mention, sentence))
    return checked


def _without_introductions(stated: list[Stated]) -> list[Stated]:
    """A nodule with no image is not lost if the next mention places it, or if it is the impression's summary."""
    labelled = {mention.lobes for mention, _ in stated if not mention.reason}
    checked = []
    for position, (mention, sentence) in enumerate(stated):
        if mention.reason == reasons.NO_IMAGE and not _MORE_THAN_THOSE_PLACED.search(sentence.text.lower()):
            following = {other.lobes for other, _ in stated[position + 1 : position + 2] if not other.reason}
            places = labelled if sentence.section is Section.SUMMARY else following
            if any(may_coincide(place, mention.lobes) for place in places):
                mention = replace(mention, reason=reasons.PLACED_ELSEWHERE, is_nodule=False)
        checked.append((mention, sentence))
    return checked


def _without_second_labels(stated: list[Stated]) -> list[Mention]:
    labelled: dict[_Image, list[Place]] = defaultdict(list)
    mentions = []
    for mention, _ in stated:
        if not mention.reason:
            earlier = labelled[_image(mention)]
            if any(may_coincide(place, mention.lobes) for place in earlier):
                mention = replace(mention, reason=reasons.REPEATED, is_nodule=False, is_on_slice=False)
            else:
                earlier.append(mention.lobes)
        mentions.append(mention)
    return mentions


def _image(mention: Mention) -> _Image:
    return mention.series_number, mention.slice_number
