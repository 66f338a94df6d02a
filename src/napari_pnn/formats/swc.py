"""SWC, for traced neurons: a line a node, as id, type, x, y, z, radius, parent."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.formats.access import read_whole
from napari_pnn.formats.atomic import replacing

_SOMA, _AXON, _DENDRITE = 1, 2, 3
_NO_PARENT = -1
_MOST_NODES = 500_000


def read_swc(path: Path) -> list[np.ndarray]:
    """The dendrites as unbranched paths of z, y, x, in the file's own units.

    At a fork the longer side carries on, and the other starts a path. Somata and axons are skipped.
    """
    places, parents = _nodes(path)
    children = defaultdict(list)
    for node, parent in parents.items():
        children[parent if parent in places else None].append(node)
    order = list(children[None])
    for node in order:  # grows as it goes, parents before children
        order += children[node]
    if len(order) < len(places):
        raise InputError(f"{path}: some nodes are their own ancestors, so this is not a tree")
    beyond: dict[int, float] = {}
    for node in reversed(order):
        step = np.linalg.norm(places[node] - places.get(parents[node], places[node]))
        beyond[node] = float(step) + max((beyond[child] for child in children[node]), default=0)
    branches = [[root] for root in children[None]]
    for branch in branches:  # grows too
        while ways := sorted(children[branch[-1]], key=beyond.__getitem__):
            branches += [[branch[-1], other] for other in ways[:-1]]
            branch.append(ways[-1])
    paths = [np.array([places[node] for node in branch]) for branch in branches if len(branch) > 1]
    if not paths:
        raise InputError(f"{path}: holds no dendrites")
    return paths


def write_swc(path: Path, paths_um: Sequence[np.ndarray]) -> None:
    """Each path, of z, y, x, becomes a tree of its own."""
    lines = ["# Units: micrometres, from the centre of the first pixel. Radii were not measured."]
    for nodes in paths_um:
        for place, (z, y, x) in enumerate(nodes):
            node = len(lines)
            parent = node - 1 if place else _NO_PARENT
            lines.append(f"{node} {_DENDRITE} {x:.4f} {y:.4f} {z:.4f} 0.5 {parent}")
    with replacing(path) as temporary:
        temporary.write_text("\n".join(lines) + "\n", "ascii")


def _nodes(path: Path) -> tuple[dict[int, np.ndarray], dict[int, int]]:
    lines = read_whole(path).decode("utf-8-sig", "replace").splitlines()
    if len(lines) > _MOST_NODES:
        raise InputError(f"{path}: has more than the {_MOST_NODES:,} lines that are read")
    places, parents = {}, {}
    for number, line in enumerate(lines, start=1):
        if not (cells := line.partition("#")[0].replace(",", " ").split()):
            continue
        try:
            node, kind, x, y, z, _, parent = np.asarray_chkfinite(cells[:7], float)
        except ValueError:
            raise InputError(f"{path}: line {number} is not the seven numbers of SWC") from None
        if node in places:
            raise InputError(f"{path}: line {number} repeats node {node:.0f}")
        if kind not in (_SOMA, _AXON):
            places[int(node)], parents[int(node)] = np.array([z, y, x]), int(parent)
    return places, parents
