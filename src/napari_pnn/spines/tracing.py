"""Tracing a dendrite between two points, along its brightest path."""

import numpy as np
from skimage.graph import MCP_Geometric

from napari_pnn.spines.centrelines import directions, resample, steady
from napari_pnn.spines.volumes import Volume

NODE_SPACING_UM = 0.25
_LEAST_DETOUR_UM = 10.0
_FOCUS_REACH_UM = 4.0
_DARKNESS = 0.03
_CONTRAST = 2.0
_CENTRING_REACH_UM = 0.6


def trace(stack: np.ndarray, voxel_um: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The centreline between two points, all as z, y, x in pixels."""
    start, end = ends * voxel_um
    detour = max(_LEAST_DETOUR_UM, float(np.linalg.norm(end - start)) / 2)
    low, high = np.minimum(start, end) - detour, np.maximum(start, end) + detour
    volume = Volume.of(stack, voxel_um, low, high)
    first, last = tuple(volume.index(start)), tuple(volume.index(end))
    # Scaled by the two ends, a faint dendrite is followed even beside a bright one.
    above = volume.values - np.median(volume.values[:, ::3, ::3])
    level = max((above[first] + above[last]) / 2, above.max() / 50) or 1.0
    search = MCP_Geometric(cost_of(above / level), sampling=tuple(volume.voxel_um))
    search.find_costs([first], [last])
    inner = volume.place(np.array(search.traceback(last)))[1:-1]
    path = centred(volume, np.vstack([start, inner, end]))
    return as_nodes(np.vstack([start, path[1:-1], end]), stack.shape, voxel_um)


def with_waypoint(waypoints: np.ndarray, voxel_um: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The waypoints with one more where it makes the least detour: between two, or at an end."""
    to_new = np.linalg.norm((waypoints - new) * voxel_um, axis=1)
    between = np.linalg.norm(np.diff(waypoints, axis=0) * voxel_um, axis=1)
    detours = [to_new[0], *(to_new[:-1] + to_new[1:] - between), to_new[-1]]
    return np.insert(waypoints, np.argmin(detours), new, axis=0)


def as_nodes(path_um: np.ndarray, shape: tuple[int, ...], voxel_um: np.ndarray) -> np.ndarray:
    """A path as it is kept and shown: smooth, evenly spaced, in pixels and inside the stack."""
    nodes = resample(steady(path_um), NODE_SPACING_UM) / voxel_um
    return np.clip(nodes, 0, np.subtract(shape, 1))


def in_focus(stack: np.ndarray, voxel_um: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The point on the plane where what it lies on is brightest, as a click is seldom on that."""
    reach = np.array([max(_FOCUS_REACH_UM, voxel_um[0]), 1, 1])
    place = point * voxel_um
    volume = Volume.of(stack, voxel_um, place - reach, place + reach)
    plane, row, column = volume.index(place)
    brightness = volume.values[:, row, column]
    while True:
        around = range(max(plane - 1, 0), min(plane + 2, len(brightness)))
        brighter = max(around, key=brightness.__getitem__)
        if brightness[brighter] <= brightness[plane]:
            break
        plane = brighter
    return np.array([np.rint(volume.place(plane)[0] / voxel_um[0]), *point[1:]])


def cost_of(brightness: np.ndarray) -> np.ndarray:
    """Of a step through each voxel, where the background is 0 and the dendrite about 1."""
    return (_DARKNESS + np.clip(brightness, 0, 1.5)) ** -_CONTRAST


def centred(volume: Volume, path_um: np.ndarray) -> np.ndarray:
    """The path moved to the middle of its shaft, since the cheapest path cuts corners."""
    path = steady(path_um)
    _, down, right = directions(path).T
    sideways = np.column_stack([np.zeros(len(path)), right, -down]) * _CENTRING_REACH_UM
    deeper = np.broadcast_to([1.5 * volume.voxel_um[0], 0, 0], path.shape)
    steps = np.linspace(-1, 1, 9)
    for reach in (sideways, deeper):
        profiles = volume.at(path[:, None] + steps[:, None] * reach[:, None])
        weights = (profiles - profiles.min(axis=1, keepdims=True)) ** 2 + 1e-20
        path = path + reach * (weights @ steps / weights.sum(axis=1))[:, None]
    return path
