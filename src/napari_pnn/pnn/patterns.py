"""Group nets with like descriptors into patterns, and draw typical nets from each."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from napari_pnn.errors import InputError

_KMEANS_STARTS = 10
_JITTER = 1e-3
"""Noise added before estimating density, so that a bin that never varies has a bandwidth."""
_BLOCK_ROWS = 256
"""Rows of the table of pairwise distances that are held at once."""
_MOST_CANDIDATES = 2000
"""A random sample stands for a larger pattern, as the density compares all pairs."""


@dataclass(frozen=True)
class Patterns:
    """Patterns 1 to L, numbered from the fewest keypoints a net to the most."""

    labels: np.ndarray
    """The pattern of each net that was clustered."""
    centres: np.ndarray
    """(L, d); row 0 is pattern 1."""


def nearest_patterns(descriptors: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each descriptor, the pattern with the nearest centre, and the distance to that."""
    distances = cdist(descriptors, centres)
    return distances.argmin(axis=1) + 1, distances.min(axis=1)


def find_patterns(
    descriptors: np.ndarray, keypoint_counts: np.ndarray, count: int = 3, seed: int = 0
) -> Patterns:
    """Cluster descriptors (n, d) by k-means. Keypoint counts (n,) only number the clusters."""
    # Imported here because it takes a second, which opening a study should not wait for.
    from sklearn.cluster import KMeans

    if count < 1:
        raise InputError(f"The number of patterns must be at least 1, not {count}.")
    distinct = len(np.unique(descriptors, axis=0))
    if distinct < count:
        raise InputError(
            f"Finding {count} patterns needs at least {count} nets that differ, and this study "
            f"has {distinct}. Add nets, or ask for fewer patterns."
        )
    kmeans = KMeans(count, n_init=_KMEANS_STARTS, random_state=seed).fit(descriptors)
    clusters = kmeans.labels_
    mean_keypoints = np.bincount(clusters, keypoint_counts) / np.bincount(clusters)
    order = np.argsort(mean_keypoints, kind="stable")
    return Patterns(labels=np.argsort(order)[clusters] + 1, centres=kmeans.cluster_centers_[order])


def draw_representatives(
    descriptors: np.ndarray, labels: np.ndarray, per_pattern: int = 10, seed: int = 0
) -> np.ndarray:
    """Row indices of nets, pattern by pattern, each drawn with a chance that follows its density.

    No net is drawn twice, and a pattern with too few nets gives all that it has.
    """
    if per_pattern < 1:
        raise InputError(f"At least 1 net must be drawn from each pattern, not {per_pattern}.")
    rng = np.random.default_rng(seed)
    jittered = descriptors + rng.normal(scale=_JITTER, size=np.shape(descriptors))
    drawn: list[int] = []
    for pattern in np.unique(labels):
        members = np.flatnonzero(labels == pattern)
        if len(members) > (most := max(_MOST_CANDIDATES, per_pattern)):
            members = rng.choice(members, most, replace=False)
        if len(members) > per_pattern:
            density = _relative_density(jittered[members])
            members = rng.choice(members, per_pattern, replace=False, p=density / density.sum())
        drawn.extend(members)
    return np.array(drawn, dtype=int)


def _relative_density(points: np.ndarray) -> np.ndarray:
    """A Gaussian kernel density estimate at each point, with Scott's diagonal bandwidth.

    The normalising constant is left out: it cancels, and in many dimensions it overflows.
    Each point's own kernel then adds exactly 1, so that no density underflows to zero.
    """
    count, dimensions = points.shape
    scaled = points / (points.std(axis=0, ddof=1) * count ** (-1 / (dimensions + 4)))
    blocks = np.split(scaled, range(_BLOCK_ROWS, count, _BLOCK_ROWS))
    return np.concatenate(
        [np.exp(-0.5 * cdist(block, scaled, "sqeuclidean")).sum(axis=1) for block in blocks]
    )
