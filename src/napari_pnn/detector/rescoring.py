"""A learned rule: new scores for a network's proposals, from its features at each of them.

It is a ridge-penalised logistic regression with the model's own score as offset, so that without
evidence it changes nothing. The network stays as it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Self

import numpy as np
from scipy.special import expit, logit

_DECIMALS = 4
_FOLDS = 5
_PENALTY_ON_SCORE, _PENALTY_ON_FEATURES, _PENALTY_ON_CONSTANT = 10.0, 5.0, 1.0
_COUNTS_FROM = 0.4
"""The probability from which a proposal counts. At 0.5, misses would outnumber false alarms."""
_MOST_STEPS = 50


@dataclass(frozen=True)
class Examples:
    """Proposals of which it is known, or presumed, whether they are right."""

    scores: np.ndarray
    """The network's own."""
    features: np.ndarray
    is_right: np.ndarray
    certainty: np.ndarray
    """1 where that is known, and less where it is only presumed."""
    is_decided: np.ndarray
    """By a person's own click, and not only by lying where labels are complete."""
    place: np.ndarray
    """A number that examples share if they may show the same spines or nets."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def only(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Agreement:
    """How often a model and a rule agree with decisions that the rule was not fitted on."""

    decisions: int
    model: float
    learned: float
    corrected: int
    """Disagreements that only the model has."""
    introduced: int

    @property
    def is_better(self) -> bool:
        """By more than half a standard error of the difference."""
        return self.corrected - self.introduced > sqrt(self.corrected + self.introduced) / 2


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


def fit(examples: Examples, threshold: float, start: Sequence[float] = ()) -> list[float]:
    """The rule that puts the person's own boundary at `threshold`. `start` is the model's rule."""
    terms = _terms(examples.scores, examples.features)
    prior = np.array(start) if len(start) else np.zeros(terms.shape[1])
    cut = _logit(threshold)
    offset = terms[:, 0] + terms @ prior - cut

    # Features are scaled by their own spread and the typical one, so that idle ones stay idle.
    telling = examples.features[(offset >= 0) | examples.is_right].astype(float)
    centre, spread = np.zeros(terms.shape[1]), np.ones(terms.shape[1])
    centre[0] = cut
    if len(telling):
        centre[1:-1] = telling.mean(axis=0)
        spread[1:-1] = telling.std(axis=0) + telling.std(axis=0).mean() + 1e-3
    penalties = np.full(terms.shape[1], _PENALTY_ON_FEATURES)
    penalties[[0, -1]] = _PENALTY_ON_SCORE, _PENALTY_ON_CONSTANT

    weights = _ridge_logistic((terms - centre) / spread, offset, examples, penalties) / spread
    weights[-1] -= weights @ centre + logit(_COUNTS_FROM)
    return (prior + weights).round(6).tolist()


def cross_validate(examples: Examples, threshold: float, start: Sequence[float] = ()) -> Agreement:
    """Whole places are held out in turn; with fewer than three, single proposals are."""
    _, places = np.unique(examples.place, return_inverse=True)
    folds = (places if places.max() >= 2 else np.arange(len(places))) % _FOLDS
    by_model = rescore(examples.scores, examples.features, start) >= threshold
    by_rule = by_model.copy()
    for fold in np.unique(folds):
        held = examples.only(folds == fold)
        weights = fit(examples.only(folds != fold), threshold, start)
        by_rule[folds == fold] = rescore(held.scores, held.features, weights) >= threshold
    # The many faint proposals that nobody would count would flatter both.
    tested = (examples.certainty == 1) & (examples.is_decided | by_model | by_rule)
    model, rule = ((counts == examples.is_right)[tested] for counts in (by_model, by_rule))
    total = max(len(model), 1)
    return Agreement(
        decisions=len(model),
        model=float(model.sum() / total),
        learned=float(rule.sum() / total),
        corrected=int((rule & ~model).sum()),
        introduced=int((model & ~rule).sum()),
    )


def _ridge_logistic(
    terms: np.ndarray, offset: np.ndarray, examples: Examples, penalties: np.ndarray
) -> np.ndarray:
    """Newton's method. scikit-learn's regression takes no offset, and only one penalty."""
    weights = np.zeros(len(penalties))
    for _ in range(_MOST_STEPS):
        chance = expit(offset + terms @ weights)
        slope = terms.T @ (examples.certainty * (examples.is_right - chance)) - penalties * weights
        curvature = (terms.T * (examples.certainty * chance * (1 - chance))) @ terms
        step = np.linalg.solve(curvature + np.diag(penalties), slope)
        weights += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-5:
            break
    return weights


def _logit(scores: np.ndarray | float) -> np.ndarray:
    return logit(np.clip(scores, 10**-_DECIMALS, 1 - 10**-_DECIMALS))


def _terms(scores: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.column_stack([_logit(scores), features, np.ones(len(scores))])
