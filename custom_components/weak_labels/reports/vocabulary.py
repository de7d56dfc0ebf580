"""The words that the report reader knows, as patterns for lower-case text."""

import re


def any_of(phrases: str) -> re.Pattern[str]:
    """A pattern for any of the comma-separated ``phrases``, as whole words. Each may itself be a pattern."""
    choices = re.split(r",\s+", phrases.strip())
    return re.compile(rf"\b(?:{'|'.join(choices)})\b")


# Findings

MASS = any_of(r"mass(?:es)?(?![ -]like| effect), tumou?rs?")
# What gives a label.
NODULE = any_of(rf"""
    (?:micro)?nodules?, ggns?, spns?, {MASS.pattern},
    nodular (?:[\w-]+ )?(?:opacit(?:y|ies)|densit(?:y|ies)|focus|foci|lesions?)
""")
# What gives no label, but may well look like a nodule.
NODULE_LIKE = any_of(r"granulomas?, granulomata, metastas[ie]s, hamartomas?, lesions?, nodularity")
OTHER_FINDING = any_of(rf"""
    {NODULE_LIKE.pattern}, (?:lymph ?)?nodes?, \w*adenopathy, consolidations?, atelectasis, collapse, scar(?:s|ring)?,
    cysts?, bullae?, blebs?, effusions?, emphysema, bronchiectasis, fractures?, opacit(?:y|ies), thickening,
    plug(?:s|ging)?, impaction, pneumonia, pneumonitis, pneumothorax, fibrosis, embol(?:us|i|ism), hernia,
    calcifications?, plaques?, \w+ectomy, resection, staples?, sutures?, clips?, catheter, tube, cavity, infiltrates?,
    changes, mass effect
""")
# Stands for whatever was spoken of last.
PRONOUN = any_of("""
    another, others, ones?, largest, larger, smaller, smallest, second, third, dominant, examples?,
    these, this, it, they, both
""")
# Sets a finding apart from the one before it.
ANOTHER = any_of("another, others?, second, third, additional")

# Places

ORGAN = any_of(r"""
    thyroid\w*, goit(?:er|re), isthmus, parotid, vocal, supraclavicular, axilla, axillary, breasts?, subcutaneous, skin,
    chest wall, (?<![\w-])pleural(?= nodul| mass), ribs?, osseous, vertebral?, sternum, schmorl'?s?, paraspinal,
    mediastin\w+, thymic, o?esophag\w+, tracheal?, paratracheal, subcarinal, prevascular, cardiophrenic, pericardial,
    epicardial, atrial, adrenals?, liver, hepatic, renal, kidneys?, splenic, spleen, pancrea\w+, gastric, gallbladder,
    omental, peritoneal, mesenteric, retroperitoneal
""")
# Words that are said of the lung alone.
LUNG = any_of(r"""
    lungs?, pulmonary, intrapulmonary, parenchymal?, (?:sub|juxta)-?pleural, pleural[ -]based, \w*-?fissur\w+,
    apex, apices, apical, basilar, costophrenic, centrilobular, peribronch\w+,
    ground[ -]?glass, part[ -]solid, sub-?solid, spiculated, ggns?, spns?
""")
# Words that tell of a place in the chest, with or without a lobe.
PLACE_WORD = any_of(r"""
    right, left, bilateral, contralateral, opposite, lungs?, apex, apices, bases?, fissures?, hilum, hila,
    (?:hemi)?diaphragms?, costophrenic, sulcus
""")
HILAR = any_of(r"(?:peri|supra|infra)?hilar, hilum")

# Whether a finding is there

NEGATION = any_of(r"no(?!\. ?\d), without, negative for, free of, absence of, neither, not a")
_SEEN = "seen|identified|visuali[sz]ed|present|visible|demonstrated|evident|appreciated|confirmed|reproduced"
GONE = any_of(rf"""
    resolved, resolution of, (?:interval|complete) resolution, no longer, disappeared, gone, cleared,
    resected, removed, excised, ablated,
    (?:not|cannot be) (?:\w+ly |well |again )?(?:{_SEEN})
""")
DOUBTFUL = any_of(r"""
    questionable, equivocal, possible(?= (?:[\w.-]+ ){0,6}(?:nodul|mass)), cannot be excluded, cannot exclude,
    rule out, if(?! (?:the )?(?:patient|high|low|clinical)),
    (?:versus|vs)(?!\.? (?:[\d§]|prior|previous|on |in )),
    not a (?:true|real|definite), art[ie]facts?, artifactual, pseudo-?nodul\w*, nipple,
    vessel (?:seen )?(?:on end|en face), (?:a|to be) vessel, tree-in-bud
""")

# Exams and images

EXAM = r"(?:ct|exam(?:ination)?s?|stud(?:y|ies)|scans?|imaging|pet(?:/ct)?|screening)"
# "The most recent prior", "the CT of date". Every date has been replaced by the word "date".
EARLIER_EXAM = (
    r"(?:the )?(?:most recent |immediate )?"
    rf"(?:prior|previous|comparison|baseline|earlier|last|outside|date|{EXAM} (?:of|from|dated) date)"
)
NOT_AXIAL = any_of(r"coronal, sagittal, cor, sag, mips?, reformat\w*, scout, localizer, pet")

# Joining words

BREAK = re.compile(
    r"[,;] |: | - "
    r"|\b(?:and|with|but|while|whereas|however|as well as|plus|except|other than|(?:apart|aside) from|besides)\b"
)
# A break that also ends a list, so that neither a negation nor a verb reaches across it.
STRONG_BREAK = re.compile(r"; |, and|but|while|whereas|however|except|other than|(?:apart|aside) from|besides")

# Words that describe a finding and cannot name one. Any other word may be the name of some other finding.
FILLER = any_of(r"""
    a, an, the, that, there, these, they, this, it, which, one, ones, other, others, another, each, both, all, same,
    two, three, four, second, third, additional, further, dominant, index, reference, representative, examples?, e\.g,
    and, also, as, such, respectively, along, at, by, for, from, in, of, on, to, up, within, x, just, above, below,
    is, are, was, has, have, lies, located, measures?, measuring, measured, includes?, including, persists, remains,
    see, seen, refer, ref, noted, present, identified, demonstrated, redemonstrated, visible, visuali[sz]ed,
    again, best, well, now, today, currently, date, since, prior, previously, known, new, stable, unchanged, similar,
    increased, decreased, enlarged, enlarging, growing, persistent, slightly,
    location, type, status, margins?, composition, images?, series, axial,
    mm, cm, millimeters?, size, diameter, long, mean, average, maximal, greatest, approximately,
    about, tiny, punctate, small, smaller, smallest, larger, largest, more, less, than, under,
    right, left, lungs?, pulmonary, lobes?, segment, aspect, apex, apical, apicoposterior, base, basal, basilar,
    (?:anterior|posterior|medial|lateral|superior|inferior|central|peripheral)(?:ly)?, periphery,
    (?:antero|postero)(?:lateral|medial|basal), (?:sub|juxta)?pleural, based, (?:peri)?fissural, fissure, major, minor,
    oblique, horizontal, costophrenic, angle, sulcus, perihilar, nearby, near, bases, apices, bilateral, contralateral,
    (?:non|sub|semi)?solid, part, non, ground, glass, groundglass, pure, mixed, (?:non)?calcified, density, attenuation,
    round, oval, triangular, smooth, irregular, lobulated, spiculated, cavitary, appearing, likely, benign
""")
