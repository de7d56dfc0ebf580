"""A chest: wall, ribs, spine, heart, airways, lungs with branching vessels, and planted nodules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..geometry import Array, Nodules, indices_from_lps, lps_from_indices
from ..geometry.frames import values_at
from ..io import Scan
from ..io.scan import whole_hu
from .canvas import Canvas

# In Hounsfield units.
AIR = -1000.0
LUNG = -860.0
FAT = -100.0
MUSCLE = 45.0
BLOOD = 50.0
TABLE = 200.0
MARROW = 220.0
BONE = 700.0

EXTENT_MM = (340.0, 260.0, 250.0)
LUNG_BOX_MM = (256.0, 170.0, 228.0)  # roughly, and centred on the origin
LONG = np.inf


@dataclass(frozen=True, eq=False)
class Phantom:
    scan: Scan
    nodules: Nodules


def chest_phantom(
    rng: np.random.Generator,
    diameters_mm: Sequence[float] = (7.0, 10.0, 16.0),
    spacing_mm: Sequence[float] = (1.0, 1.0, 1.25),
) -> Phantom:
    """A phantom with one solid nodule of each diameter, somewhere clear of the large vessels."""
    canvas = Canvas(EXTENT_MM, spacing_mm)
    hu, lungs = _body(canvas, rng)
    solid = canvas.blank()
    for side in (-1, 1):
        in_this_lung = (lungs < -3) & (canvas.x * side > 0)
        targets = lps_from_indices(canvas.affine, rng.choice(np.argwhere(in_this_lung), 1500))
        hilum = np.array([side * 22.0, 5.0, 22.0])
        for start, end, radius in _branches(hilum, targets):
            canvas.add_tube(solid, start, end, radius)
    nodules = _plant(canvas, solid, lungs, diameters_mm, rng)

    texture = ndimage.gaussian_filter(rng.standard_normal(canvas.shape, dtype=np.float32), 1.2) * 110
    parenchyma = LUNG + 0.35 * canvas.y + texture  # Lung is denser where it lies lowest.
    hu += canvas.fill(lungs) * (parenchyma + solid * (BLOOD - parenchyma) - hu)
    hu += _airways(canvas) * (AIR - hu)
    hu += rng.standard_normal(canvas.shape, dtype=np.float32) * 25
    blurred = ndimage.gaussian_filter(hu, (0.55, 0.55, 0.4))
    return Phantom(Scan(whole_hu(blurred), canvas.affine), nodules)


def _body(canvas: Canvas, rng: np.random.Generator) -> tuple[Array, Array]:
    """The body with no lungs yet, and the distance to the lungs' surface.

    Each shape is a distance that is negative inside, so a minimum joins shapes and a maximum intersects them.
    """
    width = float(rng.uniform(150, 162))
    depth = float(rng.uniform(104, 114))
    hu = canvas.blank(AIR)
    table = np.abs(canvas.y - depth - 12 + (canvas.x / 60) ** 2) - 1.5
    canvas.paint(hu, table, TABLE)
    skin = canvas.ellipsoid((0, 0, 0), (width, depth, LONG), 2.5)
    canvas.paint(hu, skin, FAT)
    canvas.paint(hu, skin + 8, MUSCLE)

    cage = canvas.ellipsoid((0, 0, -55), (width - 28, depth - 24, 170), 2.6)
    ribs = np.hypot(np.abs(cage - 5) * 1.5, (canvas.z - 0.35 * canvas.y) % 26 - 13) - 6
    spine = canvas.ellipsoid((0, depth - 50, 0), (18, 16, LONG))
    arch = np.abs(canvas.ellipsoid((0, depth - 25, 0), (12, 11, LONG))) - 2.5
    sternum = canvas.ellipsoid((0, 19 - depth, 10), (15, 5, 85), 4)
    clear_of_the_front = np.minimum(-45 - canvas.y, 75 - np.abs(canvas.x))
    for bone in (np.maximum(ribs, clear_of_the_front), spine, arch, sternum):
        canvas.paint(hu, bone, BONE)
        canvas.paint(hu, bone + 2, MARROW)

    heart = canvas.ellipsoid((16, -28, -38), (58, 48, 55))
    aorta = canvas.ellipsoid((21, depth - 76, 0), (12, 12, LONG))
    mediastinum = np.minimum(canvas.ellipsoid((2, -5, 0), (20, 95, LONG)), spine - 6)
    clear_of_the_spine = 3 - np.minimum(spine, arch - 12)
    canvas.paint(hu, np.maximum(np.maximum(mediastinum, cage), clear_of_the_spine), FAT)
    ascending_aorta = canvas.ellipsoid((-3, -32, 30), (15, 16, 60))
    for organ in (heart, aorta, ascending_aorta):
        canvas.paint(hu, organ, BLOOD)
    diaphragm = -62 - ((np.abs(canvas.x) - 55) ** 2 + (canvas.y + 15) ** 2) / 150 - 0.08 * canvas.x
    abdomen = canvas.z - np.maximum(diaphragm, -112)
    not_lung = np.minimum(np.minimum(heart, aorta) - 2, np.minimum(mediastinum, abdomen))
    return hu, np.maximum(cage, -not_lung)


def _branches(start: Array, targets: Array) -> Iterator[tuple[Array, Array, float]]:
    """A tree that fills space: each branch heads for the middle of what it supplies, then splits that."""
    end = targets[0] if len(targets) == 1 else start + 0.45 * (targets.mean(axis=0) - start)
    yield start, end, 0.42 * len(targets) ** 0.36
    if len(targets) > 1:
        widest_axis = targets.std(axis=0).argmax()
        order = targets[:, widest_axis].argsort()
        for half in np.array_split(order, 2):
            yield from _branches(end, targets[half])


def _airways(canvas: Canvas) -> Array:
    shares = canvas.blank()
    carina = (0.0, 8.0, 45.0)
    canvas.add_tube(shares, (0, 0, 140), carina, 8.5)
    for side in (-1, 1):
        canvas.add_tube(shares, carina, (side * 32, 16, 14), 5.5)
        canvas.add_tube(shares, (side * 32, 16, 14), (side * 48, 28, -14), 3.0)
    return shares


def _plant(
    canvas: Canvas, solid: Array, lungs: Array, diameters_mm: Sequence[float], rng: np.random.Generator
) -> Nodules:
    """Adds slightly lobulated balls to ``solid``."""
    centers = []
    for diameter in diameters_mm:
        sites = lps_from_indices(canvas.affine, rng.choice(np.argwhere(lungs < -diameter / 2 - 4), 30))
        around = sites[:, None] + rng.uniform(-1, 1, (400, 3)) * (diameter / 2 + 3)
        crowding = values_at(solid, indices_from_lps(canvas.affine, around)).mean(axis=1)
        center = sites[crowding.argmin()]
        canvas.add_tube(solid, center, center, 0.46 * diameter)
        for direction in rng.normal(size=(5, 3)):
            lobule = center + direction / np.linalg.norm(direction) * 0.22 * diameter
            canvas.add_tube(solid, lobule, lobule, 0.33 * diameter)
        centers.append(center)
    return Nodules.of(centers, diameters_mm)
