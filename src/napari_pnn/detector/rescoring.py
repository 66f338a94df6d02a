"""A learned rule: new scores for a network's proposals, from its features at each of them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

_DECIMALS = 4


def pack(features: np.ndarray) -> str:
    """Features as text. The text of several rows is that of each row, joined."""
    return features.astype("<f2").tobytes().hex()


def unpack(text: str, rows: int) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(text), "<f2").reshape(rows, -1 if text else 0)


def rescore(scores: np.ndarray, features: np.ndarray, weights: Sequence[float]) -> np.ndarray:
    """The scores under a rule, whose weights are for the score's logit, each feature, and 1."""
    if not len(weights) or not len(scores):
        return scores
    terms = _terms(scores, features)
    return expit(terms[:, 0] + terms @ np.asarray(weights)).round(_DECIMALS)


def _terms(scores: np.ndarray, features: np.ndarray) -> np.ndarray:
    logits = logit(np.clip(scores, 10**-_DECIMALS, 1 - 10**-_DECIMALS))
    return np.column_stack([logits, features, np.ones(len(scores))])
