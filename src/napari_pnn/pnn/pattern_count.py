"""Evidence for choosing the number of patterns: how distinct they are, and how repeatable."""

from dataclasses import dataclass

import numpy as np

from napari_pnn.pnn.patterns import find_patterns

MOST_NETS = 2000
"""A sample of this many stands for a larger study, as the silhouette compares all pairs."""
STABLE = 0.8
_HALVINGS = 10


@dataclass(frozen=True)
class CountScore:
    patterns: int
    silhouette: float
    """From -1 to 1: how much closer nets are to their own pattern than to the next."""
    stability: float
    """The adjusted Rand index between the patterns of two halves of the nets: 1 is the same."""
    stability_sd: float


def candidate_counts(descriptors: np.ndarray, most: int = 8) -> range:
    """The numbers of patterns that can be judged: each half needs two nets a pattern."""
    return range(2, min(most, len(np.unique(descriptors, axis=0)) // 4) + 1)


def score_count(descriptors: np.ndarray, count: int, seed: int = 0) -> CountScore:
    # Imported here because it takes a second, which opening a study should not wait for.
    from sklearn.cluster import KMeans
    from sklearn.metrics import adjusted_rand_score, silhouette_score

    rng = np.random.default_rng(seed)
    nets = rng.permutation(descriptors)[:MOST_NETS]
    labels = find_patterns(nets, np.zeros(len(nets)), count, seed).labels
    agreements = []
    for _ in range(_HALVINGS):
        halves = np.array_split(rng.permutation(nets), 2)
        fits = (KMeans(count, n_init=3, random_state=seed).fit(half) for half in halves)
        agreements.append(adjusted_rand_score(*(fit.predict(nets) for fit in fits)))
    silhouette = float(silhouette_score(nets, labels))
    return CountScore(count, silhouette, float(np.mean(agreements)), float(np.std(agreements)))


def best_supported(scores: list[CountScore]) -> int | None:
    """The most distinct of the numbers that are stable, if any is."""
    stable = [score for score in scores if score.stability >= STABLE]
    return max(stable, key=lambda score: score.silhouette).patterns if stable else None
