"""Spiny dendrites in 3-D, among the things that get mistaken for spines. All in µm."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from napari_pnn.simulation.shapes import PATH_STEP_UM, Body, balls, tube, wander, wobble

_MARGIN_UM = 4.0


@dataclass(frozen=True)
class Tissue:
    """What is in the field. Sizes are typical values, around which each object varies."""

    dendrites: int = 2
    shaft_um: float = 0.9
    """Diameter of the first dendrite, whose brightness the microscope is set for."""
    beading: float = 0.1
    """How much a shaft's diameter varies along it."""
    winding: float = 1.0
    """How much dendrites bend, against a fluorescent one in living tissue."""
    dimmest: float = 0.5
    """The least brightness of another dendrite, against the first."""
    head_um: float = 0.6
    head_brightness: float = 1.4
    """Against the shaft: 1 for a label that fills the cell, more for one that gathers in heads."""
    lobed_heads: float = 0.0
    """The share of heads that are oblong, cupped or double, and not round."""
    neck_um: float = 0.6
    """The gap between shaft and head."""
    tilt: float = 0.4
    """The angle by which spines leave the image plane; from about 1.5 they point every way."""
    slope: float = 0.05
    """The angle by which dendrites do."""
    axons: int = 1
    """Thin fibres with boutons."""
    steep_fibres: int = 0
    """They cross the planes, and look like a head in each."""
    smooth_dendrites: int = 0
    beads: int = 2
    """Free specks."""
    clumps: int = 0
    """Clusters of granules, such as lipofuscin."""
    precipitate: int = 0
    """Grains of stain, from specks to blots several µm wide."""
    somata: int = 0


def _fibre(
    rng: np.random.Generator, through: np.ndarray, field: np.ndarray, bend: float, slope: float
) -> np.ndarray:
    """A path through a point, up to where it has left the field well behind on either side."""
    path = wander(rng, through, 2.5 * (field.max() + _MARGIN_UM), bend, slope)
    gone = np.flatnonzero(((path < -_MARGIN_UM) | (path > field + _MARGIN_UM)).any(axis=1))
    middle = len(path) // 2
    return path[gone[gone < middle].max(initial=0) : gone[gone > middle].min(initial=len(path))]


def _shaft(
    rng: np.random.Generator, path: np.ndarray, diameter: float, beading: float, brightness: float
) -> Body:
    swell = beading * (wobble(rng, len(path), 0.6) + wobble(rng, len(path), 3))
    glow = brightness * np.exp(0.15 * wobble(rng, len(path), 4))
    return tube(path, diameter / 2 * np.exp(swell / np.sqrt(2)), glow)


def grow_shafts(rng: np.random.Generator, field: np.ndarray, tissue: Tissue) -> list[Body]:
    """The first runs through the middle. The others branch from it or pass by."""
    shafts: list[Body] = []
    for _ in range(tissue.dendrites):
        is_branch = bool(shafts) and rng.random() < 0.5
        if is_branch:
            through = rng.choice(shafts[0].centres[len(shafts[0].centres) // 4 :][:200])
            through = np.clip(through, 0, field)
        else:
            through = field * (rng.uniform(0.1, 0.9, 3) if shafts else rng.uniform(0.4, 0.6, 3))
        path = _fibre(rng, through, field, tissue.winding * rng.uniform(0.1, 0.35), tissue.slope)
        if is_branch:
            path = path[np.linalg.norm(path - through, axis=1).argmin() :]
        size, brightness = rng.uniform((0.65, tissue.dimmest), 1.1) if shafts else (1, 1)
        shafts.append(_shaft(rng, path, size * tissue.shaft_um, tissue.beading, brightness))
    return shafts


def grow_spines(
    rng: np.random.Generator, shafts: list[Body], per_um: float, tissue: Tissue
) -> tuple[Body, list[Body], np.ndarray]:
    """Heads, necks and lobes, and how far each head stands out: 1 is just clear of the shaft."""
    rows, necks = [np.empty((0, 6))], []
    for shaft in shafts:
        count = rng.poisson(per_um * len(shaft.centres) * PATH_STEP_UM)
        at = rng.integers(len(shaft.centres), size=count)
        _, along_y, along_x = np.gradient(shaft.centres, axis=0)[at].T
        side = rng.choice([-np.pi / 2, np.pi / 2], count)
        lean = rng.normal(0, 0.35, count)
        heading = np.arctan2(along_y, along_x) + side + lean
        tilt = rng.normal(0, tissue.tilt, count)
        level = np.cos(tilt)
        outward = np.column_stack([np.sin(tilt), level * np.sin(heading), level * np.cos(heading)])
        radii = np.clip(tissue.head_um / 2 * rng.lognormal(0, 0.25, count), 0.12, 0.8)
        # Gaps run from stubby spines, which have none, to long thin ones.
        gaps = np.minimum(rng.gamma(2.5, (tissue.neck_um + 0.2) / 2.5, count) - 0.2, 2.5)
        reach = shaft.radii[at] + gaps + radii
        centres = shaft.centres[at] + outward * reach[:, None]
        brightness = shaft.brightness[at] * tissue.head_brightness * rng.lognormal(0, 0.25, count)
        clearance = reach * np.abs(level * np.cos(lean))
        clearance = clearance / (shaft.radii[at] + 0.2)
        rows.append(np.column_stack([centres, radii, brightness, clearance]))
        necks += [
            _neck(rng, *spine)
            for spine in zip(shaft.centres[at], centres, radii, shaft.brightness[at], strict=True)
        ]
    table = np.concatenate(rows)
    # Heads cannot share space: of two that would, the later is not grown.
    first, second = KDTree(table[:, :3]).query_pairs(1.8, output_type="ndarray").T
    apart = np.linalg.norm(table[first, :3] - table[second, :3], axis=1)
    grown = np.ones(len(table), bool)
    grown[second[apart < table[first, 3] + table[second, 3] + 0.1]] = False
    table = table[grown]
    necks = [neck for neck, is_grown in zip(necks, grown, strict=True) if is_grown]
    heads = balls(table[:, :3], table[:, 3], table[:, 4])
    lobes = [_lobes(rng, heads, tissue.lobed_heads)] if tissue.lobed_heads else []
    return heads, necks + lobes, table[:, 5]


def _lobes(rng: np.random.Generator, heads: Body, share: float) -> Body:
    """A pair of balls on roughly opposite sides of some heads, whose centres thus stay put."""
    lobed = np.flatnonzero(rng.random(len(heads.radii)) < share)
    angle = np.tile(rng.uniform(0, np.pi, len(lobed)), 2) + np.repeat([0, np.pi], len(lobed))
    angle, lobed = angle + rng.normal(0, 0.3, len(angle)), np.tile(lobed, 2)
    outward = np.column_stack([0 * angle, np.sin(angle), np.cos(angle)])
    away, radii = heads.radii[lobed] * rng.uniform((0.7, 0.5), (1.3, 0.9), (len(lobed), 2)).T
    return balls(heads.centres[lobed] + outward * away[:, None], radii, heads.brightness[lobed])


def _neck(
    rng: np.random.Generator, base: np.ndarray, head: np.ndarray, radius: float, brightness: float
) -> Body:
    """A bent stalk. Some widen towards the head, which makes a club of the spine."""
    along = np.linspace(0, 1, 20)
    path = np.linspace(base, head, len(along))
    path += np.outer(np.sin(np.pi * along), rng.normal(0, 0.06, 3) * np.linalg.norm(head - base))
    club = radius * rng.uniform(0.3, 1) * along ** rng.uniform(1, 3)
    return tube(path, np.maximum(rng.uniform(0.06, 0.2), club), brightness)


def grow_decoys(
    rng: np.random.Generator, field: np.ndarray, tissue: Tissue
) -> tuple[list[Body], list[Body]]:
    """All that bears no spines, and the smooth dendrites among it."""
    decoys, smooth = [], []
    for _ in range(tissue.axons):
        path = _fibre(rng, field * rng.random(3), field, rng.uniform(0.15, 0.6), 0.15)
        boutons = np.zeros(len(path))
        for at in rng.integers(len(path), size=rng.poisson(len(path) * PATH_STEP_UM / 5)):
            away_um = (np.arange(len(path)) - at) * PATH_STEP_UM
            bouton = rng.uniform(0.1, 0.35) * np.exp(-((away_um / rng.uniform(0.35, 0.8)) ** 2))
            boutons = np.maximum(boutons, bouton)
        decoys.append(tube(path, rng.uniform(0.07, 0.2) + boutons, rng.lognormal(-0.1, 0.5)))
    for _ in range(tissue.smooth_dendrites):
        path = _fibre(rng, field * rng.random(3), field, 0.25, 0.2)
        diameter, beading = rng.uniform(0.5, 1.4), rng.uniform(0.05, 0.3)
        smooth.append(_shaft(rng, path, diameter, beading, rng.lognormal(-0.3, 0.5)))
    decoys += smooth
    for count, smallest, largest in ((tissue.beads, 0.12, 0.6), (tissue.somata, 2.0, 6.0)):
        centres, radii = field * rng.random((count, 3)), rng.uniform(smallest, largest, count)
        decoys.append(balls(centres, radii, rng.lognormal(-0.2, 0.6, count)))
    for _ in range(tissue.steep_fibres):
        path = _fibre(rng, field * rng.random(3), field, 0.4, 0.9)
        decoys.append(_shaft(rng, path, rng.uniform(0.25, 0.9), 0.2, rng.lognormal(-0.3, 0.5)))
    for _ in range(tissue.clumps):
        count = int(rng.integers(3, 25))
        spread = rng.uniform(0.1, 0.4, 3) * np.sqrt(count)
        centres = field * rng.random(3) + rng.normal(0, spread, (count, 3))
        brightness = rng.lognormal(-0.2, 0.6) * rng.lognormal(0, 0.4, count)
        decoys.append(balls(centres, rng.uniform(0.15, 0.55, count), brightness))
    if count := tissue.precipitate:
        radii = np.minimum(0.15 + rng.exponential(0.12, count) * rng.lognormal(0, 0.9, count), 2)
        decoys.append(balls(field * rng.random((count, 3)), radii, rng.lognormal(0.3, 0.4, count)))
    return decoys, smooth
