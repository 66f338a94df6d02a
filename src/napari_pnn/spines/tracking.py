"""Which of today's spines are yesterday's: by place along the shaft, side and appearance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, logsumexp

from napari_pnn.spines.straightening import Strip
from napari_pnn.spines.volumes import Volume

Pair = tuple[int, int]
"""A row of the earlier day's points, and one of the later day's."""

# Where to look for a spine's shaft.
_BEARINGS = np.radians(np.arange(0, 360, 15))
_OFFSETS_UM = np.arange(0, 4.6, 0.3)
_SHAFT_STRETCH_UM = np.linspace(-3, 3, 7)
_SHAFT_DEPTH_UM = 3.0
_HEAD_INWARD_UM = np.array([0, 0.3, 0.6])  # some mark the tip, and others the head
_DARKEST = 0.03  # of the shaft; fainter heads differ only by noise

# How much a spine of the usual length differs between two days.
_USUAL_UM = 2.0
_ALONG_UM, _OUTWARD_UM, _DEPTH_UM = 0.45, 0.6, 2.0
_BRIGHTNESS, _ANY_BRIGHTNESS = 0.4, 0.65  # as log ratios: of one spine, and of any two
_FREEDOM = 4  # of Student's t: now and then a spine moves much farther
_ODDS_IN_PLACE = 6.5
"""The log odds that two spines are one, if they are alike and at the very same place."""
_OTHER_SIDE = 4.0
_CLEAR_OF_SHAFT_UM = 0.6
_FARTHEST_UM = 7.0

# A shaft looks alike all along, so registration may slip along it. Neighbours show by how much.
_SLIPS_UM = np.arange(-4, 4.01, 0.25)
_USUAL_SLIP_UM = 0.7
_NEIGHBOURS_UM = 5.0

_HEAD_REACH_UM = 0.5


@dataclass(frozen=True)
class Spines:
    """One day's, a row each. All vectors are z, y, x in µm."""

    places: np.ndarray
    outward: np.ndarray
    """The unit vector in the plane that points from the shaft to the spine."""
    offset_um: np.ndarray
    """From the middle of the shaft."""
    brightness: np.ndarray
    """The log of the head's over the shaft's."""

    @classmethod
    def of(cls, places_um: np.ndarray, descriptions: Sequence[np.ndarray]) -> Self:
        rows = np.reshape(descriptions, (-1, 5))
        return cls(places_um, rows[:, :3], rows[:, 3], rows[:, 4])

    def moved(self, warp: Callable[[np.ndarray], np.ndarray]) -> Self:
        places = warp(self.places)
        outward = (warp(self.places + self.outward) - places) * (0, 1, 1)
        return replace(self, places=places, outward=outward / _norms(outward)[:, None])

    @property
    def forward(self) -> np.ndarray:
        return _turned(self.outward)


def describe(stack: np.ndarray, voxel_um: np.ndarray, place_um: np.ndarray) -> np.ndarray:
    """One spine, for `Spines.of`.

    Its shaft is the nearby stretch that is brightest all along, so nothing needs to be traced.
    """
    reach = np.array([_SHAFT_DEPTH_UM, *[np.hypot(_OFFSETS_UM[-1], _SHAFT_STRETCH_UM[-1])] * 2])
    volume = Volume.of(stack, voxel_um, place_um - reach, place_um + reach)
    flat = replace(volume, values=volume.values.max(axis=0, keepdims=True))
    floor = np.percentile(flat.values, 20)
    outward = np.column_stack([0 * _BEARINGS, np.sin(_BEARINGS), np.cos(_BEARINGS)])
    feet = place_um - outward[:, None] * _OFFSETS_UM[:, None]
    stretches = _turned(outward)[:, None, None] * _SHAFT_STRETCH_UM[:, None]
    light = np.maximum(flat.at(feet[:, :, None] + stretches) - floor, 0)
    shaft = np.sqrt(light).mean(axis=2) ** 2  # so that one bright head adds little
    nearer_first = shaft / (1 + _OFFSETS_UM / _OFFSETS_UM[-1])
    bearing, offset = np.unravel_index(nearer_first.argmax(), shaft.shape)
    inward = _HEAD_INWARD_UM[max(_OFFSETS_UM[offset] - 1, 0) >= _HEAD_INWARD_UM]
    planes = np.outer([-1, 0, 1], [volume.voxel_um[0], 0, 0])[:, None]
    head = volume.at(place_um + planes - outward[bearing] * inward[:, None]).max()
    ratio = max(head - floor, 0) / (shaft[bearing, offset] or 1)
    return np.nan_to_num([*outward[bearing], _OFFSETS_UM[offset], np.log(ratio + _DARKEST)])


def link(
    earlier: Spines, later: Spines, *, joined: Sequence[Pair] = (), parted: Sequence[Pair] = ()
) -> list[Pair]:
    """Pair registered spines one to one, in the way that is likeliest as a whole.

    A person's word holds: `joined` spines are linked, and `parted` ones are not.
    """
    odds = (_log_odds(earlier, later) + _log_odds(later, earlier).T) / 2
    for row, partner in parted:
        odds[row, partner] = 0
    for row, partner in joined:
        odds[row, :] = odds[:, partner] = 0
    rows, columns = linear_sum_assignment(np.maximum(odds, 0), maximize=True)
    kept = odds[rows, columns] > 0
    return sorted([*zip(rows[kept].tolist(), columns[kept].tolist(), strict=True), *joined])


def expected_places(
    moved_um: np.ndarray, other_um: np.ndarray, links: Sequence[Pair]
) -> np.ndarray:
    """Where each registered spine should be on the other day, going by its linked neighbours."""
    rows, partners = np.reshape(links, (-1, 2)).astype(int).T
    weights = np.exp(-0.5 * (cdist(moved_um, moved_um[rows]) / _NEIGHBOURS_UM) ** 2)
    shifts = other_um[partners] - moved_um[rows]
    return moved_um + weights @ shifts / (weights.sum(axis=1, keepdims=True) + 1)


def prominence(strip: Strip, place: Sequence[float]) -> float:
    """How far the light at a place rises above that beside it, as a share of the shaft's."""
    along = strip.start_um + np.arange(strip.pixels.shape[1]) * strip.step_um - place[0]
    across = np.arange(len(strip.pixels)) * strip.step_um - strip.half_width_um
    near = np.abs(along) <= _SHAFT_STRETCH_UM[-1]
    is_head = np.hypot(along[near], across[:, None] - place[1]) <= _HEAD_REACH_UM
    if not is_head.any():
        return 0.0
    light = strip.pixels[:, near]
    usual = np.sort(light, axis=1)[:, light.shape[1] // 4, None]
    return float((light - usual)[is_head].max() / (np.ptp(usual) or 1))


def number_tracks(counts: Sequence[int], links: Sequence[Sequence[Pair]]) -> list[list[int]]:
    """For each day's points, a number from 1 that a spine keeps for as long as it is linked."""
    fresh = count(1)
    tracks: list[list[int]] = []
    for points, pairs in zip(counts, [[], *links], strict=True):
        inherited = {later: tracks[-1][earlier] for earlier, later in pairs}
        tracks.append([inherited.get(row) or next(fresh) for row in range(points)])
    return tracks


def _log_odds(one: Spines, other: Spines) -> np.ndarray:
    """That each spine of `one` is each of `other`, rather than lost and replaced by it."""
    odds = np.full((len(one.places), len(other.places)), -np.inf)
    rows, columns = _near(one.places, other.places, _FARTHEST_UM)
    step = other.places[columns] - one.places[rows]
    along = (step * one.forward[rows]).sum(axis=1)[:, None] - _SLIPS_UM
    outward = (step * one.outward[rows]).sum(axis=1)
    is_clear = np.minimum(one.offset_um[rows], other.offset_um[columns]) >= _CLEAR_OF_SHAFT_UM
    is_across = is_clear & ((one.outward[rows] * other.outward[columns]).sum(axis=1) < -0.5)
    brighter = other.brightness[columns] - one.brightness[rows]
    # A long spine moves more.
    sway = np.sqrt(np.maximum(one.offset_um[rows], other.offset_um[columns]).clip(1) / _USUAL_UM)
    alike = (
        _ODDS_IN_PLACE
        + _log_t(outward / (_OUTWARD_UM * sway))
        + _log_t(step[:, 0] / _DEPTH_UM)
        + _log_t(brighter / _BRIGHTNESS)
        - _log_t(brighter / _ANY_BRIGHTNESS)
        - 2 * np.log(sway)
        - _OTHER_SIDE * is_across
    )
    by_slip = alike[:, None] + _log_t(along / (_ALONG_UM * sway[:, None]))
    evidence = np.ones((len(one.places), len(_SLIPS_UM)))
    np.add.at(evidence, rows, np.exp(by_slip))
    odds[rows, columns] = logsumexp(by_slip + _slips(one, np.log(evidence))[rows], axis=1)
    return odds


def _slips(spines: Spines, evidence: np.ndarray) -> np.ndarray:
    """The log chance of each slip at each spine, by how well it pairs the spine's neighbours."""
    feet = spines.places - spines.outward * spines.offset_um[:, None]
    rows, others = _near(feet, feet, 3 * _NEIGHBOURS_UM)
    agreement = (spines.forward[rows] * spines.forward[others]).sum(axis=1)
    weights = np.exp(-0.5 * (_norms(feet[rows] - feet[others]) / _NEIGHBOURS_UM) ** 2)
    weights *= agreement**2 * (rows != others)
    votes = np.where(agreement[:, None] > 0, evidence[others], evidence[others, ::-1])
    belief = np.tile(_log_t(_SLIPS_UM / _USUAL_SLIP_UM), (len(feet), 1))
    np.add.at(belief, rows, weights[:, None] * votes)
    return log_softmax(belief, axis=1)


def _near(one: np.ndarray, other: np.ndarray, within_um: float) -> tuple[np.ndarray, np.ndarray]:
    pairs = KDTree(one).sparse_distance_matrix(KDTree(other), within_um, output_type="ndarray")
    return pairs["i"], pairs["j"]


def _log_t(standardised: np.ndarray) -> np.ndarray:
    return -(_FREEDOM + 1) / 2 * np.log1p(standardised**2 / _FREEDOM)


def _turned(vectors: np.ndarray) -> np.ndarray:
    return vectors[:, [0, 2, 1]] * (0, 1, -1)


def _norms(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=1)
