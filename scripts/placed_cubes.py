"""Scans with several known real nodules, made of the cubes: placed in a whole scan, or stacked."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from custom_components.anatomy import Lungs
from custom_components.geometry import Array, Nodules, grid_affine, indices_from_lps, lps_from_indices, spacing_mm
from custom_components.geometry.frames import slices_between, values_at
from custom_components.io import Scan
from custom_components.io.scan import whole_hu
from custom_components.transforms.resampling import cut_grid

SURROUNDINGS_MM = 6.0  # of the cube that comes along with its nodule
FEATHER_MM = 4.0
SITES_TRIED = 300
PROBES = 200
APART_MM = 45.0
STACKED_VOXELS = 48


def place_cube(
    host: Scan, lungs: Lungs, cube: Scan, nodule: Nodules, taken: Nodules, rng: np.random.Generator
) -> Nodules:
    """Blends the nodule with its surroundings into ``host``, in place, and returns it there.

    The site is the one that looks most like the rim of those surroundings, so a pleural nodule lands on the pleura.
    """
    origin = nodule.center_lps_mm[0]
    radius_mm = nodule.diameter_mm[0] / 2 + SURROUNDINGS_MM
    rim = rng.normal(size=(PROBES, 3))
    rim *= radius_mm / np.linalg.norm(rim, axis=1, keepdims=True)
    sites = lps_from_indices(lungs.affine, rng.choice(np.argwhere(lungs.aerated), SITES_TRIED))
    sites = sites[~replace(taken, diameter_mm=np.full(len(taken), 2 * APART_MM)).cover(sites)]
    wanted = values_at(cube.hu, indices_from_lps(cube.affine, origin + rim)).clip(max=0)
    offered = values_at(host.hu, indices_from_lps(host.affine, sites[:, None] + rim)).clip(max=0)
    site = sites[np.abs(offered - wanted).mean(axis=1).argmin()]

    middle = indices_from_lps(host.affine, site)
    reach = (radius_mm + FEATHER_MM) / spacing_mm(host.affine)
    low = np.maximum(middle - reach, 0).astype(int)
    hu = host.hu[slices_between(low, (middle + reach).astype(int) + 1)]
    offsets = lps_from_indices(host.affine, np.moveaxis(np.indices(hu.shape), 0, -1) + low) - site
    indices = np.moveaxis(indices_from_lps(cube.affine, origin + offsets), -1, 0)
    placed = ndimage.map_coordinates(cube.hu.astype(np.float32), indices, order=1, mode="nearest")
    weight = np.clip(0.5 + (radius_mm - np.linalg.norm(offsets, axis=-1)) / FEATHER_MM, 0, 1)
    hu[:] = whole_hu(hu + weight * (placed - hu))
    return Nodules.of(site, nodule.diameter_mm)


def stack_cubes(cubes: Sequence[Scan]) -> tuple[Scan, list[Callable[[Nodules], Nodules]]]:
    """The cubes one above the other, and for each what takes its nodules there."""
    blocks: list[Array] = []
    moves: list[Callable[[Nodules], Nodules]] = []
    for cube in cubes:
        middle = lps_from_indices(cube.affine, (np.array(cube.hu.shape) - 1) / 2)
        hu, affine = cut_grid(cube.hu, cube.affine, middle, (STACKED_VOXELS,) * 3, 1.0)
        moves.append(partial(_moved, affine @ grid_affine((0, 0, -STACKED_VOXELS * len(blocks)), 1)))
        blocks.append(hu.numpy())
    return Scan(whole_hu(np.concatenate(blocks, axis=2)), np.eye(4)), moves


def _moved(affine: Array, nodules: Nodules) -> Nodules:
    return replace(nodules, center_lps_mm=indices_from_lps(affine, nodules.center_lps_mm))
