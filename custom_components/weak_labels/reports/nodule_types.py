"""Whether a nodule is solid, part-solid or ground-glass, in lower-case text."""

from .vocabulary import any_of

_GROUND_GLASS = r"ground[ -]?glass"
# In the order in which they are tried, since "part solid" and "non-solid" hold the word "solid".
_NAMES = [
    (
        "part-solid",
        any_of(rf"""
            (?:part|partly|partially|semi)[ -]?solid, mixed (?:attenuation|density), psns?,
            (?:mixed )?solid (?:and|/) ?{_GROUND_GLASS}(?! nodules),
            (?:mixed )?{_GROUND_GLASS} (?:and|/) ?solid(?! nodules),
            mixed {_GROUND_GLASS}
        """),
    ),
    ("ground-glass", any_of(rf"{_GROUND_GLASS}, non[ -]?solid, p?gg[no]s?")),
    ("subsolid", any_of("sub[ -]?solid")),
    ("solid", any_of(r"solid, soft[ -]tissue (?:attenuation|density)")),
]


def type_named(text: str) -> str | None:
    """None unless the text settles on one. "Subsolid" alone may be part-solid or ground-glass."""
    found = set()
    for name, pattern in _NAMES:
        text, count = pattern.subn("", text)
        if count:
            found.add(name)
    found.discard("subsolid")
    # "A ground-glass nodule with a solid component" is part-solid.
    if found == {"part-solid", "ground-glass"} and "nodules" not in text:
        return "part-solid"
    return found.pop() if len(found) == 1 else None
