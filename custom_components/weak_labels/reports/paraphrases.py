"""Rewording the phrases that would mislead later steps, such as the "no" of "no change"."""

import re

from .sizes import LENGTH
from .vocabulary import EARLIER_EXAM, EXAM, ORGAN, OTHER_FINDING

_LOBE_WORD = r"(?:lobe|lingula|[rl][uml]l)\b"
_THE_LOBE = rf"the (?:\w+ ){{0,2}}{_LOBE_WORD}"
# Some other finding, organ or lobe, with up to three words before it.
_SOMETHING_ELSE = rf"(?:(?!nodul|mass\b|in )[\w-]+ ){{0,3}}?(?:{OTHER_FINDING.pattern}|{ORGAN.pattern}|{_LOBE_WORD})"
_SIDE = r"(?:right|left)"
_LEVEL = r"(?:upper|middle|lower)"
_CITED = r"(?:[(\[][^()\[\]]*§[^()\[\]]*[)\]]|(?:on |at )?§\d+)"
_ADJECTIVES = r"(?:(?:solid|ground[ -]?glass|part[ -]solid|subpleural|pulmonary|(?:non-?)?calcified) )*"
_SOLID_PART = r"solid (?:component|portion|core|part)s?"

# Each rule is a pattern and what stands in for it.
_TYPING = [
    (r"\bnodule(is|in|measuring|measures)\b", r"nodule \1"),
    (r"\b(the|right|left)(right|left|upper|middle|lower)\b", r"\1 \2"),
]
_SHORTENED_LOBES = [
    # "right (4:50) and left (4:60) lower lobes"
    (
        rf"\b({_SIDE}) ({_CITED}) and (?:the )?({_SIDE}) ((?:{_CITED} )?)({_LEVEL} lobe|lung apex|apical|lung)s?\b",
        r"\1 \5 \2 and \3 \5 \4",
    ),
    # "right middle (5:61)", "upper (5:20) and lower (5:88) lobes"
    (rf"(?<![\w-])({_LEVEL})(?=,? {_CITED})(?!.*\b(?:poles?|quadrants?|zones?)\b)", r"\1 lobe"),
    # "right middle nodule", "right middle and 6 mm right lower lobe nodules", "left lower 4 mm"
    (rf"\b({_SIDE} {_LEVEL})(?= {_ADJECTIVES}(?:nodule|mass)| and (?:an? )?\d| and lingula|[,:]? \(?\d)", r"\1 lobe"),
]
_FALSE_NEGATIONS = [
    # "no significant interval change", "has not grown"
    (r"\b(?:no|without|not)(?: \w+){0,3}? (?:changed?|growth|grown|increased?|enlargement|enlarged)\b", "stable"),
    (r"\b(?:not|never|incompletely) (?:yet |completely |fully )?resolved\b", "stable"),
    # "not seen on the prior CT"
    (
        r"\bnot (?:\w+ly )?(?:seen|present|identified|visuali[sz]ed|evident|visible) "
        rf"(?:previously|before|(?:on|in) {EARLIER_EXAM})\b",
        "new",
    ),
    (r"\b(?:not previously|previously not) [a-z]+", "new"),
]
_PARTS_OF_THE_NODULE = [
    # "with no solid component" leaves the type as it is; "with a 5 mm solid component" settles it.
    (rf"\b(?:with no|without|no)(?: [a-z]+){{0,3}} {_SOLID_PART}", ""),
    (
        rf"\b(?:with |and )?(?:an? |the )?(?:(?:new|central|small|enlarging) )*(?:{LENGTH} )?(?:(?:central|internal) )?"
        rf"{_SOLID_PART}(?: (?:of|measuring|measures|is))?(?: {LENGTH})?",
        "part solid",
    ),
    (r"\bwith an? (?:[\w.-]+ ){0,3}cystic (?:component|portion)", "irregular"),
    (
        r"\bwith (?:an? )?(?:[\w-]+ ){0,3}(?:halo|margin|border|tail|tag|rim|cavity|air bronchogram|contour)s?\b",
        "irregular",
    ),
]
_FALSE_PRIORS = [
    # "As on the prior study, there is", "Compared with the CT of two years ago, there is"
    (rf"\bas (?:on|in) {EARLIER_EXAM}(?: {EXAM})?(?=,)", "again"),
    (r"^(?:when |as )?(?:compared|in comparison) (?:to|with) (?:(?!nodul|mass)[^,§])*(?=,)", "again"),
    # "the previously described nodule", but not "previously described on image 80"
    (
        r"\b(?:the )?previously[ -](?:seen|noted|described|identified|reported|demonstrated|visuali[sz]ed|biopsied"
        r"|measured|mentioned|documented)\b(?! (?:on|at|in)\b| \(?§)(?! \d[^a-z]*[mc]m\b(?! [a-z]))",
        "known",
    ),
]
_OTHER_THINGS = [
    (rf"\b(?:not|rather than)(?: in)? {_THE_LOBE}", ""),
    (r"\b[a-z]+(?: cell)? (?:cancer|carcinoma|primary|malignancy)\b", "illness"),
    # A diagnosis: "likely a lymph node"
    (
        r"\b(?:likely|probably|possibly|presumably|represents?|representing|reflect(?:s|ing)|favou?r(?:s|ed|ing)?"
        r"|(?:consistent|compatible|in keeping) with|suggest(?:s|ing|ive of)|typical (?:of|for)"
        rf"|(?:suspicious|concerning|worrisome) for) {_SOMETHING_ELSE}",
        "likely benign",
    ),
    # A neighbour: "abutting the mediastinum", "with surrounding opacity"
    (
        r"\b(?:abut(?:s|ting)?|adjacent to|near|next to|bordering|contact(?:s|ing)|surrounded by|without"
        r"|(?:medial|lateral|superior|inferior|anterior|posterior) to|extend(?:s|ing) (?:in)?to"
        r"|(?:invad|encas|obstruct|occlud|narrow|compress)(?:es|s|ing)"
        r"|with (?:surrounding|adjacent|associated|central|internal|eccentric|punctate|peripheral|distal"
        rf"|post-?obstructive)) {_SOMETHING_ELSE}",
        "nearby",
    ),
    (r"\b(?:with )?(?:surrounding|adjacent) ground[ -]?glass(?! nodul)", "nearby"),
    # A lobe that is gone
    (rf"\b(?:resection|removal) of {_THE_LOBE}", "resection"),
    (r"\b(?:[rl][uml]l|(?:[a-z]+ ){2}lobe|lingular?) (?:wedge )?(?:\w+ectomy|resection)\b", "resection"),
]
_FORMER_SIZES = [
    # "from 2 mm to 6 mm"
    (r"\bfrom \d[\d.]*(?: ?x ?\d[\d.]*)*(?: ?[mc]m)?(?: previously)? to\b", "to"),
    # "down from 9 mm", "grown by 2 mm"
    (
        rf"\b(increased|decreased|enlarged|grown|larger|smaller|up|down)(?: in size)? (?:from|by) {LENGTH}(?! \(?§)",
        r"\1",
    ),
    # "2.9 cm, from 4.1 cm"
    (rf"(?<=[m,)]) from {LENGTH}(?! \(?§)", ""),
    # "9 mm in 2019", "9 mm previously"
    (rf"{LENGTH} (?=(?:on|in) {EARLIER_EXAM}|previously(?:$|[,;)]))", ""),
    # "the previously 4 mm nodule"
    (rf"\bthe previously {LENGTH}", "the known"),
]
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBER_WORD = f"(?:{'|'.join(_NUMBER_WORDS)})"
_SPELT_NUMBER = re.compile(
    rf"(?<=\bseries ){_NUMBER_WORD}\b"
    rf"|(?<![\w-])(?<!ty )(?<!point ){_NUMBER_WORD}(?=[ -](?:[mc]m\b|millimet|centimet))"  # not "twenty one mm"
)
_RULES = [
    (re.compile(pattern), stand_in)
    for rules in (
        _TYPING,
        _SHORTENED_LOBES,
        _FALSE_NEGATIONS,
        _PARTS_OF_THE_NODULE,
        _FALSE_PRIORS,
        _OTHER_THINGS,
        _FORMER_SIZES,
    )
    for pattern, stand_in in rules
]


def with_digits(sentence: str) -> str:
    """Dictation spells out small numbers: "four millimeter", "series three"."""
    return _SPELT_NUMBER.sub(lambda word: str(_NUMBER_WORDS.index(word[0]) + 1), sentence)


def paraphrased(marked: str) -> str:
    """Every mark of a reference is kept."""
    for pattern, stand_in in _RULES:
        marked = pattern.sub(stand_in, marked)
    return " ".join(marked.split())
