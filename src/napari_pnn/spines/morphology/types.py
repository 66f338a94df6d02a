"""A spine's type from its sizes: by published rules, or by a classifier that a lab can refit."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

import numpy as np
from pydantic import BaseModel
from scipy.special import log_softmax, softmax

from napari_pnn.spines.morphology.network import SHIPPED_OUTLINER
from napari_pnn.spines.morphology.outlines import Outline

TYPES = MUSHROOM, STUBBY, THIN, FILOPODIUM = "mushroom", "stubby", "thin", "filopodium"
_PRIOR_STRENGTH = 0.1
_UNCORRECTED_WORTH = 2.0
"""All uncorrected spines together weigh at most this many times as much as the corrected ones."""


class TypeMethod(StrEnum):
    CLASSIFIER = "classifier"
    RODRIGUEZ = "rodriguez"
    RISHER = "risher"


class OutlinerCard(BaseModel):
    """Lies beside the shipped weights."""

    name: str = "Spine outlines"
    format: int = 1
    digest: str
    data: str
    credit: str
    type_weights: list[list[float]]
    """A row for each of `TYPES`, and a column for each of `features`."""


@cache
def shipped_card() -> OutlinerCard:
    return OutlinerCard.model_validate_json((SHIPPED_OUTLINER / "card.json").read_bytes())


@dataclass(frozen=True)
class TypeRules:
    """One for a whole study. The limits start as published."""

    type_method: str = TypeMethod.CLASSIFIER
    # Rodriguez et al. 2008, PLoS ONE 3, e1997.
    neck_ratio: float = 1.1
    mushroom_head_um: float = 0.35
    thin_ratio: float = 2.5
    # Risher et al. 2014, PLoS ONE 9, e107591. Their long thin spines are thin here.
    filopodium_length_um: float = 2.0
    golgi_mushroom_head_um: float = 0.6
    long_thin_length_um: float = 1.0
    golgi_thin_ratio: float = 1.0
    # The classifier as refitted to the lab's corrections, and how many those were.
    type_weights: list[list[float]] | None = None
    types_learned_from: int = 0

    def probabilities(self, sizes: np.ndarray) -> np.ndarray:
        """Of each of `TYPES`, by the classifier, whichever method is chosen."""
        weights = np.array(self.type_weights or shipped_card().type_weights)
        return softmax(features(sizes) @ weights.T, axis=1)

    def classify(self, sizes: np.ndarray) -> np.ndarray:
        """From rows of `type_sizes` to names."""
        length, head, neck = sizes.T
        if TypeMethod(self.type_method) is TypeMethod.CLASSIFIER:
            return np.array(TYPES)[self.probabilities(sizes).argmax(axis=1)]
        if self.type_method == TypeMethod.RODRIGUEZ:
            with_neck = np.where(head > self.mushroom_head_um, MUSHROOM, THIN)
            without = np.where(length / head > self.thin_ratio, THIN, STUBBY)
            return np.where(head / neck > self.neck_ratio, with_neck, without)
        is_thin = (length > self.long_thin_length_um) | (length / head > self.golgi_thin_ratio)
        steps = [length > self.filopodium_length_um, head > self.golgi_mushroom_head_um, is_thin]
        return np.select(steps, [FILOPODIUM, MUSHROOM, THIN], STUBBY)


def type_sizes(outlines: Sequence[Outline]) -> np.ndarray:
    """Length, head diameter and neck width. A neck too fine to be given a width is still a neck."""
    rows = [(one.length_um, one.head_diameter_um, one.neck_width_um) for one in outlines]
    return np.reshape(rows, (-1, 3))


def features(sizes: np.ndarray) -> np.ndarray:
    """Two proportions and a size. Each is about 0 for a usual spine, and varies by about 1."""
    length, head, neck = np.maximum(sizes, 1e-3).T
    slender, size = np.log(length / head / 1.4) / 0.4, np.log(head / 0.7) / 0.4
    return np.column_stack([np.ones(len(sizes)), slender, (neck / head - 0.6) / 0.2, size])


def fit_types(
    sizes: np.ndarray, shares: np.ndarray, start: np.ndarray | None = None, strength: float = 1.0
) -> np.ndarray:
    """A multinomial logistic regression whose weights are drawn to `start`, and not to zero.

    `shares` has a row a spine, with how much it counts as each of `TYPES`.
    """
    from scipy.optimize import minimize

    values = features(sizes)
    prior = np.zeros((len(TYPES), values.shape[1])) if start is None else start

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        change = flat.reshape(prior.shape)
        logs = log_softmax(values @ (prior + change).T, axis=1)
        slope = (np.exp(logs) * shares.sum(axis=1, keepdims=True) - shares).T @ values
        loss = strength / 2 * (change**2).sum() - (shares * logs).sum()
        return loss, (slope + strength * change).ravel()

    return prior + minimize(cost, np.zeros(prior.size), jac=True).x.reshape(prior.shape)


def refit_types(sizes: np.ndarray, chosen: np.ndarray, uncorrected: np.ndarray) -> np.ndarray:
    """The shipped classifier, moved towards the types that people `chose` for these `sizes`.

    People mostly correct mistakes, which alone would push each border too far. The sizes of the
    `uncorrected` spines hold it back, with the types that the shipped classifier gives them.
    """
    shipped = np.array(shipped_card().type_weights)
    worth = min(_UNCORRECTED_WORTH * len(chosen) / max(len(uncorrected), 1), 0.25)
    shares = [chosen[:, None] == TYPES, worth * TypeRules().probabilities(uncorrected)]
    return fit_types(np.vstack([sizes, uncorrected]), np.vstack(shares), shipped, _PRIOR_STRENGTH)
