"""Histograms of nearest distances (HND): how closely a net's keypoints crowd together."""

import numpy as np
from scipy.spatial import KDTree

from napari_pnn.errors import InputError

SHORTEST_PX = 1.0
"""Where the first bin starts. A closer neighbour keeps its rank but counts in no bin."""


def describe(
    points_yx: np.ndarray,
    neighbours: int = 5,
    bins: int = 3,
    reach_px: float = 30.0,
    normalise: bool = True,
) -> np.ndarray:
    """The descriptor, of shape (neighbours, bins).

    Row k counts the distances from each point to its k-th nearest neighbour, in equal bins over
    [1, reach_px). Normalised, the whole table sums to 1, unless nothing was counted.
    """
    if bins < 1:
        raise InputError(f"The number of bins must be at least 1, not {bins}.")
    distances, _ = _nearest(points_yx, neighbours, reach_px)
    distances = distances[:, 1:]
    counted = (distances >= SHORTEST_PX) & (distances < reach_px)
    edges = np.linspace(SHORTEST_PX, reach_px, bins + 1)
    bin_index = np.searchsorted(edges, distances[counted], side="right") - 1
    cells = np.nonzero(counted)[1] * bins + bin_index
    counts = np.bincount(cells, minlength=neighbours * bins).reshape(neighbours, bins).astype(float)
    return counts / counts.sum() if normalise and counts.any() else counts


def neighbour_links(
    points_yx: np.ndarray, neighbours: int = 5, reach_px: float = 30.0
) -> np.ndarray:
    """Index pairs (m, 2) that join each point to its neighbours within reach, each link once."""
    distances, indices = _nearest(points_yx, neighbours, reach_px)
    within_reach = distances < reach_px
    links = np.column_stack([np.nonzero(within_reach)[0], indices[within_reach]])
    links = links[links[:, 0] != links[:, 1]]
    return np.unique(np.sort(links, axis=1), axis=0)


def _nearest(
    points_yx: np.ndarray, neighbours: int, reach_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices from each point to itself and its neighbours; inf where missing."""
    if neighbours < 1:
        raise InputError(f"The number of neighbours must be at least 1, not {neighbours}.")
    if not SHORTEST_PX < reach_px < np.inf:
        raise InputError(
            f"The maximum distance must be more than {SHORTEST_PX:g} pixel, not {reach_px:g}."
        )
    points = np.asarray(points_yx, dtype=float).reshape(len(points_yx), 2)
    return KDTree(points).query(points, k=neighbours + 1, distance_upper_bound=reach_px)
