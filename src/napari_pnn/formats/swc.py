"""SWC, for traced neurons: a line a node, as id, type, x, y, z, radius, parent."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.formats.access import read_whole
from napari_pnn.formats.tables import decoded

_SOMA, _AXON, _DENDRITE = 1, 2, 3
_NO_PARENT = -1
_MOST_NODES = 500_000
_OFFSET = re.compile(r"#\s*OFFSET\b[\s:=]*(.*)", re.IGNORECASE)  # as Janelia's tools write it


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
        raise InputError(f"{path}: holds no dendrites; nodes of type 1 or 2 are soma or axon")
    return paths


def write_swc(path: Path, paths_um: Sequence[np.ndarray]) -> None:
    """Each path, of z, y, x, becomes a tree of its own."""
    lines = ["# Units: micrometres, from the centre of the first pixel. Radii were not measured."]
    for nodes in paths_um:
        for place, (z, y, x) in enumerate(nodes):
            node = len(lines)
            parent = node - 1 if place else _NO_PARENT
            lines.append(f"{node} {_DENDRITE} {x:.4f} {y:.4f} {z:.4f} 0.5 {parent}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", "ascii")


def _nodes(path: Path) -> tuple[dict[int, np.ndarray], dict[int, int]]:
    """The place and the parent of each node of a dendrite."""
    lines = decoded(path, read_whole(path)).splitlines()
    if len(lines) > _MOST_NODES:
        raise InputError(f"{path}: has more than the {_MOST_NODES:,} lines that are read")
    places: dict[int, np.ndarray] = {}
    parents, kinds = {}, {}
    offset = np.zeros(3)
    for number, line in enumerate(lines, start=1):
        if stated := _OFFSET.match(line.strip()):
            offset = _numbers(path, number, stated[1], 3)[::-1]
        content = line.partition("#")[0]
        # Some programs put the columns' names above the first node.
        if not content.strip(" \t,;") or not (places or re.search(r"\d", content)):
            continue
        node, kind, x, y, z, _, parent = _numbers(path, number, content, 7)
        if node in places:
            raise InputError(f"{path}: line {number} repeats node {node:.0f}")
        places[int(node)], parents[int(node)] = np.array([z, y, x]), int(parent)
        kinds[int(node)] = kind
    # A program that knows no types gives every node the first.
    skipped = () if set(kinds.values()) == {_SOMA} else (_SOMA, _AXON)
    kept = [node for node, kind in kinds.items() if kind not in skipped]
    return {node: places[node] + offset for node in kept}, {node: parents[node] for node in kept}


def _numbers(path: Path, line: int, text: str, count: int) -> np.ndarray:
    """A comma is a decimal mark where something else already separates enough numbers."""
    cells = [cell.strip(",").replace(",", ".") for cell in text.replace(";", " ").split()]
    cells = list(filter(None, cells))
    if len(cells) < count:
        cells = text.replace(",", " ").split()
    with suppress(ValueError):
        if len(cells) >= count:
            return np.asarray_chkfinite(cells[:count], float)
    raise InputError(f"{path}: line {line} is not the {count} numbers that SWC has there")
