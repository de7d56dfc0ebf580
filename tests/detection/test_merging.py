import pytest

from custom_components.detection.merging import merge_masses
from custom_components.geometry import Nodules


def along_x(*rows):
    return Nodules.of([(x, 0, 0) for x, *_ in rows], [row[1] for row in rows], [row[2] for row in rows])


@pytest.mark.parametrize(
    ("nodules", "masses", "merged"),
    [
        # Pieces of a mass's edge go, and a nodule beside it stays.
        ([(28, 12, 0.95), (50, 6, 0.9), (-31, 8, 0.8)], [(0, 60, 0.9)], [(0, 60, 0.95), (50, 6, 0.9)]),
        # Under 30 mm the nodule detector measures better.
        ([(12, 4, 0.8), (1, 24, 0.7)], [(0, 27, 0.9)], [(1, 24, 0.9)]),
        ([(1, 28, 0.7)], [(0, 40, 0.9)], [(0, 40, 0.9)]),
        # An unlikely mass hides nothing.
        ([(5, 8, 0.9)], [(0, 40, 0.3)], [(5, 8, 0.9)]),
        ([(5, 8, 0.1)], [(0, 40, 0.3)], [(0, 40, 0.3), (5, 8, 0.1)]),
        ([], [(0, 40, 0.9)], [(0, 40, 0.9)]),
        ([], [], []),
    ],
)
def test_a_mass_is_one_finding(nodules, masses, merged):
    assert list(merge_masses(along_x(*nodules), along_x(*masses)).rows()) == list(along_x(*merged).rows())
