"""The body's own axes, from its skeleton. Unlike the lungs and the trachea, the spine stays put when a lung is lost."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..geometry import Array, grid_affine, lps_from_indices, spacing_mm
from .survey import Survey

# All ours.
BONE_HU = (90.0, 250.0)  # from not at all to surely
SLAB_MM = 18.0
RING_RADII_MM = (9.0, 12.0, 15.0)
MAX_DRIFT_MM = 12.0  # of the canal from one slab to the next
DRIFT_COST = 0.0015  # for each square millimetre of it
MIN_RING_SCORE = 0.3
MIRROR_RADII_MM = np.arange(9.0, 150.0, 4.0)
ANGLES = 120
NEAR_MM = 60.0
MIN_SEEN_FRACTION = 0.75
UPRIGHT_WEIGHT_MM = 25.0  # a spine counts as tilted only as far as it is longer than this
GUTTER_MM = (20.0, 70.0)  # from the midline
GUTTER_DEPTH_MM = 20.0  # before and behind the canal
GAP_MM = 15.0
GAP_FRACTION = 0.35
MIN_LUNGS_APART_MM = 90.0


@dataclass(frozen=True, eq=False)
class _Slabs:
    bone: Array  # [x, y, slab]: from 0 to 1
    soft: Array  # the fraction that is neither air nor fat
    inside: Array
    affine: Array


def body_frame(survey: Survey, slices: slice) -> Array | None:
    """The affine to LPS from mm towards the body's left, back and head, counted from the spinal canal.

    Only ``slices`` are looked at. None where they show no spine.
    """
    slabs = _slabs(survey, slices)
    scores = _ring_scores(slabs)
    path = _best_path(scores, spacing_mm(slabs.affine)[:2])
    weights = scores[tuple(path.T)].clip(min=0)
    if weights.mean() < MIN_RING_SCORE:
        return None
    canal = lps_from_indices(slabs.affine, path)
    origin = np.average(canal, axis=0, weights=weights)
    back = _backwards(slabs, path, weights)
    left = np.cross(back, np.array([0.0, 0.0, 1.0]))
    left = left / np.linalg.norm(left)
    heights = canal[:, 2] - origin[2]
    lean = np.average((canal - origin) @ left * heights, weights=weights)
    lean /= np.average(heights**2, weights=weights) + UPRIGHT_WEIGHT_MM**2 / 12
    up = np.array([0.0, 0.0, 1.0]) + lean * left
    up = up / np.linalg.norm(up)
    back = np.cross(up, left)
    back = back / np.linalg.norm(back)
    frame = grid_affine(origin, 1)
    frame[:3, :3] = np.column_stack([np.cross(back, up), back, up])
    return frame


def _slabs(survey: Survey, slices: slice) -> _Slabs:
    hu = survey.smooth_hu[..., slices]
    thickness = int(np.clip(round(SLAB_MM / survey.spacing_mm[2]), 1, hu.shape[2]))
    count = hu.shape[2] // thickness

    def means(values: Array) -> Array:
        stacked = values[..., : count * thickness].reshape(*hu.shape[:2], count, thickness)
        return stacked @ np.full(thickness, 1 / thickness, dtype=np.float32)

    bone = np.clip((hu - BONE_HU[0]) / (BONE_HU[1] - BONE_HU[0]), 0, 1)
    first = (0, 0, slices.start + (thickness - 1) / 2)
    affine = survey.affine @ grid_affine(first, (1, 1, thickness))
    return _Slabs(means(bone), means(hu > -150), means(survey.inside[..., slices]), affine)


def _ring_scores(slabs: _Slabs) -> Array:
    """How much each place is like the spinal canal: soft tissue with bone on every side, which no vessel has."""
    spacing = spacing_mm(slabs.affine)[:2]
    pad_x, pad_y = np.ceil(max(RING_RADII_MM) / spacing).astype(int)
    # Mirrored, a spine that the field of view cuts in half is whole again.
    padded = np.pad(np.sqrt(slabs.bone), ((pad_x, pad_x), (0, 0), (0, 0)), mode="symmetric")
    padded = np.pad(padded, ((0, 0), (pad_y, pad_y), (0, 0)))
    width, depth, _ = slabs.bone.shape
    walls = []
    for angle in np.arange(8) * np.pi / 4:
        shifts = np.rint(np.outer(RING_RADII_MM, (np.cos(angle), np.sin(angle))) / spacing).astype(int)
        shifts += np.array([pad_x, pad_y])
        walls.append(np.max([padded[x : x + width, y : y + depth] for x, y in shifts], axis=0))
    ring = (np.mean(walls, axis=0) + np.min(walls, axis=0)) / 2
    hollow = ndimage.uniform_filter(slabs.soft * (1 - slabs.bone), (3, 3, 1))
    return ring**2 * (2 * hollow - 1).clip(min=0)


def _best_path(scores: Array, spacing: Array) -> Array:
    """The indices ``(slabs, 3)`` of the smooth line through all slabs with the greatest total score."""
    reach = np.maximum(MAX_DRIFT_MM / spacing, 1).astype(int)
    x, y = np.ogrid[-reach[0] : reach[0] + 1, -reach[1] : reach[1] + 1]
    along_x = -DRIFT_COST * (x * spacing[0]) ** 2
    along_y = -DRIFT_COST * (y * spacing[1]) ** 2
    totals = [scores[..., 0]]
    for slab in range(1, scores.shape[2]):
        best = ndimage.grey_dilation(ndimage.grey_dilation(totals[-1], structure=along_x), structure=along_y)
        totals.append(best + scores[..., slab])
    places = np.moveaxis(np.indices(scores.shape[:2]), 0, -1)
    path: list[tuple[int, ...]] = []
    for slab in reversed(range(len(totals))):
        drift = np.square((places - path[-1][:2]) * spacing).sum(axis=-1) if path else 0
        place = np.unravel_index((totals[slab] - DRIFT_COST * drift).argmax(), scores.shape[:2])
        path.append((int(place[0]), int(place[1]), slab))
    return np.array(path[::-1])


def _backwards(slabs: _Slabs, path: Array, weights: Array) -> Array:
    """The direction (LPS) from the canal about which the bones mirror each other, and in which the body ends sooner."""
    spacing = spacing_mm(slabs.affine)
    angles = np.arange(ANGLES) * 2 * np.pi / ANGLES
    rays = np.column_stack([np.sin(angles), np.cos(angles), np.zeros(ANGLES)]) / spacing  # the first points to P
    # [3, slab, radius, angle]
    samples = np.moveaxis(path[:, None, None] + MIRROR_RADII_MM[:, None, None] * rays, -1, 0)
    bone = ndimage.map_coordinates(ndimage.gaussian_filter(slabs.bone, (1, 1, 0)), samples, order=1, cval=np.nan)
    seen = np.isfinite(bone)
    if seen[:, MIRROR_RADII_MM < NEAR_MM].mean() < MIN_SEEN_FRACTION:
        return slabs.affine[:3, 1]  # With half of the body out of view, the header has to do.
    # The two sides' ribs pass through other slabs where the body leans.
    bone = np.sqrt(ndimage.uniform_filter1d(np.where(seen, bone, 0), 3, axis=0).clip(min=0)) * seen

    def mirrored_products(first: Array, second: Array) -> Array:
        """Entry ``n`` sums over the pairs of samples that mirror each other about half of angle ``n``."""
        return np.einsum("sra,s->a", np.fft.irfft(np.fft.rfft(first) * np.fft.rfft(second), ANGLES), weights)

    energy = mirrored_products(bone**2, seen)
    likeness = mirrored_products(bone, bone) / (energy + 0.05 * energy.max())
    axis = angles[(likeness + 0.05 * np.cos(angles)).argmax()] / 2
    if axis > np.pi / 2:
        axis -= np.pi
    ray = np.array([np.sin(axis), np.cos(axis), 0]) / spacing

    def body_towards(direction: Array) -> float:
        places = path[:, None] + np.arange(60, 130, 5)[:, None] * direction
        return float(ndimage.map_coordinates(slabs.inside, np.moveaxis(places, -1, 0), order=0, cval=0.25).mean())

    if body_towards(ray) > body_towards(-ray) + 0.3:
        ray = -ray
    return slabs.affine[:3, :3] @ ray


def frame_between_lungs(lung: Array, affine: Array) -> Array | None:
    """A stand-in for ``body_frame`` where no spine is in view: the gap between two lungs that lie side by side."""
    step_mm = spacing_mm(affine)[0]
    profile = ndimage.uniform_filter1d(lung.sum(axis=(1, 2)).astype(float), max(round(GAP_MM / step_mm), 1))
    before = np.cumsum(profile) / profile.sum()
    middle = np.flatnonzero((before > 0.15) & (before < 0.85))
    if len(middle) * step_mm < MIN_LUNGS_APART_MM:
        return None
    gap = middle[profile[middle].argmin()]
    if profile[gap] > GAP_FRACTION * min(profile[:gap].max(initial=0), profile[gap:].max()):
        return None
    _, rows, slices = np.nonzero(lung)
    return grid_affine(lps_from_indices(affine, (gap, rows.max(), slices.mean())) - (0, GUTTER_DEPTH_MM, 0), 1)


def in_body_frame(frame: Array, affine: Array, shape: tuple[int, ...], axis: int) -> Array:
    """One of the body's coordinates in mm, for every voxel of a grid."""
    *steps, first = (np.linalg.inv(frame) @ affine)[axis].astype(np.float32)
    x, y, z = np.ix_(*(step * np.arange(size, dtype=np.float32) for step, size in zip(steps, shape, strict=True)))
    return x + y + first + z


def in_a_gutter(left_mm: Array, back_mm: Array) -> Array:
    """The hollows on both sides of the spine. Lung fills them; bowel and the other side's lung do not get there."""
    return (np.abs(left_mm) > GUTTER_MM[0]) & (np.abs(left_mm) < GUTTER_MM[1]) & (np.abs(back_mm) < GUTTER_DEPTH_MM)
