"""Deciding when two points are the same spine or net."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from napari_pnn.study.records import Image, Kind, Origin, Point, Position

_REACH_UM = {Kind.SPINES: 0.6, Kind.FIELDS: 6.0, Kind.NETS: 6.0}
_REACH_IN_Z_UM = 2.5
# Other people's labels follow other habits: some mark a spine's tip, 0.6 µm beyond its head.
_LABEL_LEEWAY = 2.0


def pair_up(
    kind: Kind, image: Image, newcomers: Sequence[Point], present: Sequence[Point]
) -> dict[int, Point]:
    """For each newcomer, by index, the point already present that it repeats.

    Pairs are one to one, so that a label never hides two spines. Near and well-scored pairs
    come first. A point that was moved is matched both where it is and where it was.
    """
    if not newcomers or not present:
        return {}
    places = [(p, at) for p in present for at in {p.position, p.first_position}]
    new_um = _microns(image, [point.position for point in newcomers])
    old_um = _microns(image, [at for _, at in places])
    near = KDTree(new_um[:, 1:]).sparse_distance_matrix(
        KDTree(old_um[:, 1:]), _REACH_UM[kind] * _LABEL_LEEWAY, output_type="ndarray"
    )
    reach_in_z = max(_REACH_IN_Z_UM, image.voxel_um[0]) + 1e-6
    candidates = []
    for index, place, distance in near.tolist():
        new, old = newcomers[index], places[place][0]
        reach = _REACH_UM[kind] * _leeway(new, old)
        apart_in_z = abs(new_um[index, 0] - old_um[place, 0])
        if distance <= reach and apart_in_z <= reach_in_z:
            cost = distance / reach + 0.1 * apart_in_z / reach_in_z
            candidates.append((cost - (new.score or 0) - (old.score or 0), index, place))
    pairs: dict[int, Point] = {}
    taken = set()
    for _, index, place in sorted(candidates):
        old = places[place][0]
        if index not in pairs and old.id not in taken:
            pairs[index] = old
            taken.add(old.id)
    return pairs


def _leeway(one: Point, other: Point) -> float:
    """Two labels share a habit, and are the same only if they all but coincide."""
    labels = [point.origin == Origin.IMPORTED for point in (one, other)]
    return (1.0, _LABEL_LEEWAY, 0.25)[sum(labels)]


def _microns(image: Image, positions: Sequence[Position]) -> np.ndarray:
    return np.array(positions) * image.voxel_um
