"""A map of the nets, on which like descriptors lie close together."""

import numpy as np
from scipy.spatial import KDTree

PERPLEXITY = 20
MOST_FITTED = 1500
"""t-SNE lays out this many nets. Any others are put among their nearest, which is quick."""
_ITERATIONS = 500
_ANCHORS = 3


def embed(descriptors: np.ndarray, seed: int = 0) -> np.ndarray:
    """t-SNE positions (n, 2). Nets with the same descriptor share a place."""
    # Imported here because it takes a second, which opening a study should not wait for.
    from sklearn.manifold import TSNE

    distinct, copy_of = np.unique(descriptors, axis=0, return_inverse=True)
    if len(distinct) <= _ANCHORS or distinct.shape[1] == 1:  # too little for t-SNE: in a row
        return np.column_stack([copy_of, np.zeros(len(copy_of))])
    fitted = np.random.default_rng(seed).permutation(distinct)[:MOST_FITTED]
    perplexity = min(PERPLEXITY, (len(fitted) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=_ITERATIONS, random_state=seed)
    places = tsne.fit_transform(fitted)
    distances, nearest = KDTree(fitted).query(descriptors, _ANCHORS)
    weights = 1 / (distances**2 + 1e-18)  # so a fitted net keeps its own place
    return np.einsum("na,nad->nd", weights / weights.sum(axis=1, keepdims=True), places[nearest])
