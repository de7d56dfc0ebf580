"""The words that the report reader knows, as patterns for lower-case text."""

import re


def _any(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b")


NODULE = _any(
    r"(?:micro)?nodules?|nodular (?:[\w-]+ )?(?:opacit(?:y|ies)|densit(?:y|ies)|focus|foci|lesions?)|ggns?|spns?"
)
# Stands for whatever was spoken of last.
PRONOUN = _any(
    r"another|others|ones?|largest|larger|smaller|smallest|second|third|dominant|examples?|these|this|it|they|both"
)
OTHER_FINDING = _any(
    r"mass(?:es)?|(?:lymph ?)?nodes?|\w*adenopathy|granulomas?|granulomata|consolidations?|atelectasis|scar(?:s|ring)?"
    r"|cysts?|bullae?|blebs?|effusions?|emphysema|bronchiectasis|fractures?|opacit(?:y|ies)|lesions?|thickening"
    r"|plug(?:s|ging)?|impaction|pneumonia|pneumothorax|fibrosis|embol(?:us|i|ism)|hernia|calcifications?|plaques?"
    r"|\w+ectomy|resection|staples?|sutures?|clips?|catheter|tube|nodularity|cavity|infiltrates?|tumou?r|changes"
)
ORGAN = _any(
    r"thyroid\w*|goit(?:er|re)|isthmus|"
    r"adrenals?|breasts?|liver|hepatic|renal|kidneys?|splenic|spleen|pancrea\w+|subcutaneous|skin"
    r"|axillary?|mediastin\w+|thymic|omental|peritoneal|mesenteric|retroperitoneal|o?esophag\w+|parotid|chest wall"
    r"|trachea|tracheal|paratracheal|subcarinal|prevascular|supraclavicular|cardiophrenic|pericardial|epicardial"
    r"|paraspinal|vocal|schmorl'?s?|(?<![\w-])pleural(?= nodul)"
)
LUNG = _any(
    r"lungs?|pulmonary|intrapulmonary|(?:sub|juxta)-?pleural|pleural[ -]based|\w*-?fissur\w+|ground[ -]?glass"
    r"|part[ -]solid|sub-?solid|spiculated|apex|apical|basilar|centrilobular|peribronch\w+|parenchymal?|ggns?|spns?"
)

# Phrases that would mislead the patterns below, and what stands in for them.
_FINDING = rf"(?:(?!nodul)[\w-]+ ){{0,3}}?(?:{OTHER_FINDING.pattern}|{ORGAN.pattern}|lobe|lingula|[rl][uml]l)\b"
EXAM = r"(?:ct|exam(?:ination)?s?|stud(?:y|ies)|scans?|imaging|pet(?:/ct)?|screening)"
_EARLIER = (
    r"(?:the )?(?:most recent |immediate )?(?:prior|previous|comparison|baseline|earlier|last|outside|date"
    rf"|{EXAM} (?:of|from|dated) date)"
)
HARMLESS = [
    (re.compile(phrase), stand_in)
    for phrase, stand_in in (
        (r"\b(?:no|without|not)(?: \w+){0,3}? (?:changed?|growth|grown|increased?|enlargement|enlarged)\b", "stable"),
        (r"\b(?:not|never|incompletely) (?:yet |completely |fully )?resolved\b", "stable"),
        (
            r"\bnot (?:\w+ly )?(?:seen|present|identified|visuali[sz]ed|evident|visible) (?:previously|before|(?:on"
            rf"|in) {_EARLIER})\b",
            "new",
        ),
        (r"\bwith an? (?:[\d. x]+[mc]m )?(?:\w+ )?(?:solid|cystic) (?:component|portion|core)", "part solid"),
        (r"\bnodule(is|in|measuring|measures)\b", r"nodule \1"),
        (r"\b(the|right|left)(right|left|upper|middle|lower)\b", r"\1 \2"),
        (rf"\b(?:as (?:on|in)|compared (?:to|with) series \d+ of) {_EARLIER}(?: {EXAM})?(?=,)", "again"),
        (r"\b((?:right|left) (?:upper|middle|lower))(?= (?:\(§|and \d).*lobes?\b)", r"\1 lobe"),
        (r"\b(?:not|rather than)(?: in)? the (?:\w+ ){0,2}(?:lobe|lingula|[rl][uml]l)\b", ""),
        (
            r"\bwith an? (?:[\w-]+ ){0,2}(?:halo|margin|border|tail|tag|rim|cavity|air bronchogram|contour)\b",
            "irregular",
        ),
        (r"\bnot previously \w+", "new"),
        (
            r"\b(?:the )?previously[ -](?:seen|noted|described|identified|reported|demonstrated|visuali[sz]ed|biopsied"
            r"|measured|mentioned|documented)\b(?! (?:on|at|in)\b| \(?§)",
            "known",
        ),
        (r"\b\w+(?: cell)? (?:cancer|carcinoma|primary|malignancy)\b", "illness"),
        (
            r"\b(?:likely|probably|possibly|presumably|represents?|representing|reflect(?:s|ing)|(?:consistent"
            r"|compatible|in keeping) with"
            r"|favou?r(?:s|ed|ing)?|suggest(?:s|ing|ive of)|typical (?:of|for)|(?:suspicious"
            rf"|concerning) for) {_FINDING}",
            "likely benign",
        ),
        (
            r"\b(?:abut(?:s|ting)?|adjacent to|near|next to|bordering|contacting|(?:medial|lateral|superior|inferior"
            r"|anterior|posterior) to"
            r"|extending (?:in)?to|surrounded by|without|with (?:surrounding|adjacent|associated|central|internal"
            rf"|eccentric|punctate|peripheral)) {_FINDING}",
            "nearby",
        ),
        (r"\b(?:resection|removal) of the (?:\w+ ){0,2}(?:lobe|lingula|[rl][uml]l)\b", "resection"),
        (r"\b(?:[rl][uml]l|(?:\w+ ){2}lobe|lingular?) (?:wedge )?(?:\w+ectomy|resection)\b", "resection"),
        (r"\bfrom \d[\d.]*(?: ?x ?\d[\d.]*)*(?: ?[mc]m)? to\b", "to"),
    )
]
# "Unchanged from the prior CT (4:87)" cites today's image, unless another was cited before it.
COMPARED = re.compile(
    r"\b(?:since|than(?: on| in)?|compar\w+ (?:to|with)|relative to|(?:unchanged|stable|new|similar|increased|decreased"
    rf"|enlarged|grown|larger|smaller)(?: in size)? (?:from|to)(?: [\d. x]+[mc]m (?:on|in))?) {_EARLIER}"
    rf"(?: {_EARLIER})?(?: {EXAM})?(?: (?:of|from|dated) date)?"
)
PRIOR = _any(
    r"prior(?! to)|previous|previously|formerly|baseline|earlier|comparison|outside|compared"
    r"|versus(?= [\d§])|vs(?=\.? [\d§])"
    rf"|(?:was|were|measured)(?= \d| on| at| §)|(?:on|in|from) (?:the )?date|date {EXAM}|last (?:year|{EXAM})|ago"
    rf"|{EXAM} (?:of|from|dated) date"
)
PRIOR_AFTER = re.compile(rf"[ )]*(?:previously|prior|(?:on|of|in|from) {_EARLIER})\b(?!(?: \w+)? (?:\d|§|\(§))")
NOW = _any(r"now|currently|today|today's|current|presently|on this (?:exam|study|scan)\w*")
NEGATION = _any(r"no(?!\. ?\d)|without|negative for|free of|absence of|neither|not a")
GONE = _any(
    r"resolved|resolution|no longer|disappeared|gone|cleared|resected|removed|excised|ablated"
    r"|not (?:\w+ly |well |again )?(?:seen|identified|visuali[sz]ed|present|visible|demonstrated|evident|appreciated"
    r"|confirmed|reproduced)"
)
DOUBTFUL = _any(
    r"questionable|equivocal|possible(?= (?:[\w.-]+ ){0,6}nodul)|artifacts?|artefacts?|artifactual|pseudo-?nodul\w*"
    r"|nipple"
    r"|(?:versus|vs)(?!\.? [\d§])|cannot be excluded|vessel (?:seen )?(?:on end|en face)|(?:a|to be) vessel|tree-in-bud"
    r"|not a (?:true|real|definite)"
    r"|rule out|if"
)
NOT_AXIAL = _any(r"coronal|sagittal|cor|sag|mips?|reformat\w*|scout|localizer|pet")
BREAK = re.compile(
    r"[,;] |: | - |\b(?:and|with|but|while|whereas|however|as well as|plus|except|other than|(?:apart|aside) from"
    r"|besides)\b"
)
STRONG_BREAK = re.compile(r"; |, and|but|while|whereas|however|except|other than|(?:apart|aside) from|besides")
SIZE = re.compile(
    r"(?P<under>(?:<|less than|under|smaller than|sub)[ -]?)?(?<![\d§.])"
    r"(?P<sides>\d*[.,]?\d+(?: ?(?:x|by|-|to|and) ?\d*[.,]?\d+)*)[ -]?(?P<unit>mm|cm|millimet\w+|centimet\w+)\b(?! "
    r"(?:from|above|below))"
)
# A clause with no noun of its own speaks of the nodule before it only if it has no other words than these.
FILLER = frozenset(
    """
    a additional again along also an and another anterior anteriorly anterolateral anteromedial apex apical
    apicoposterior appearing approximately are as aspect at axial basal base based basilar benign best both by
    calcified central cm currently date decreased demonstrated diameter dominant e.g each enlarged enlarging example
    examples fissure for further glass greatest ground groundglass has have identified image images in include
    includes including increased index inferior irregular is it juxtapleural known larger largest lateral laterally
    left lies likely lobe lobes lobulated located long lung major maximal mean measure measures measuring medial
    medially millimeter millimeters minor mm more nearby new non noncalcified nonsolid noted now of on one ones other
    others oval part perifissural peripheral periphery persists pleural posterior posteriorly posterolateral
    posteromedial present previously prior pulmonary ref refer reference remains representative respectively right
    round same second see seen segment series similar since size small smaller smallest solid spiculated stable
    subpleural subsolid such superior that the there these they third this three tiny to today triangular two
    unchanged up visible visualized was well which within x
    """.split()  # noqa: SIM905
)
