"""Deciding when two points are the same spine or net."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from napari_pnn.study.records import Image, Kind, Origin, Point

_REACH_UM = {Kind.SPINES: 0.6, Kind.FIELDS: 6.0, Kind.NETS: 6.0}
_REACH_IN_Z_UM = {Kind.SPINES: 2.5, Kind.FIELDS: 15.0, Kind.NETS: 15.0}
_SAME_SPOT_UM = 0.01
# Other people's labels follow other habits: some mark a spine's tip, 0.6 µm beyond its head.
# Two labels share a habit, and are the same only if they all but coincide.
_LEEWAYS = np.array([1.0, 2.0, 0.25])  # with no, one and two labels in the pair


def pair_up(
    kind: Kind, image: Image, newcomers: Sequence[Point], present: Sequence[Point]
) -> dict[int, Point]:
    """For each newcomer, by index, the point already present that it repeats.

    Pairs are one to one, so that a label never hides two spines. Near and well-scored pairs
    come first. A point that was moved is matched both where it is and where it was.
    """
    positions = np.reshape([point.position for point in newcomers], (-1, 3))
    return _pair_up(kind, image, positions, _traits(newcomers), present)


def decided_on(
    kind: Kind, image: Image, zyx: np.ndarray, scores: np.ndarray, present: Sequence[Point]
) -> dict[int, Point]:
    """As `pair_up`, for a model's detections."""
    return _pair_up(kind, image, zyx, (np.zeros(len(zyx), int), scores), present)


def _pair_up(
    kind: Kind,
    image: Image,
    zyx: np.ndarray,
    traits: tuple[np.ndarray, np.ndarray],
    present: Sequence[Point],
) -> dict[int, Point]:
    if not len(zyx) or not present:
        return {}
    places = [(p, at) for p in present for at in {p.position, p.first_position}]
    new_um = zyx * image.voxel_um
    old_um = np.array([at for _, at in places]) * image.voxel_um
    near = KDTree(new_um[:, 1:]).sparse_distance_matrix(
        KDTree(old_um[:, 1:]), _REACH_UM[kind] * _LEEWAYS.max(), output_type="ndarray"
    )
    reach_in_z = max(_REACH_IN_Z_UM[kind], image.voxel_um[0]) + 1e-6
    new, old = near["i"], near["j"]
    new_is_label, new_score = traits
    old_is_label, old_score = _traits([point for point, _ in places])
    reach = _REACH_UM[kind] * _LEEWAYS[new_is_label[new] + old_is_label[old]]
    apart_in_z = np.abs(new_um[new, 0] - old_um[old, 0])
    cost = near["v"] / reach + 0.1 * apart_in_z / reach_in_z - new_score[new] - old_score[old]
    # A point on the very spot is the same one, however well its neighbours score.
    order = np.lexsort((old, new, cost, near["v"] + apart_in_z > _SAME_SPOT_UM))
    order = order[((near["v"] <= reach) & (apart_in_z <= reach_in_z))[order]]
    pairs: dict[int, Point] = {}
    taken = set()
    for index, place in zip(new[order].tolist(), old[order].tolist(), strict=True):
        twin = places[place][0]
        if index not in pairs and twin.id not in taken:
            pairs[index] = twin
            taken.add(twin.id)
    return pairs


def _traits(points: Sequence[Point]) -> tuple[np.ndarray, np.ndarray]:
    """1 for a label and else 0, and the score."""
    is_label = np.array([point.origin == Origin.IMPORTED for point in points], int)
    return is_label, np.array([point.score or 0.0 for point in points])
