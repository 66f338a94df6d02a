"""Where teaching starts, and how it trains. This module imports torch."""

import copy
from dataclasses import replace

from napari_pnn.detector.model import Model, digest, load_model, new_model
from napari_pnn.detector.training import Recipe
from napari_pnn.study.store import Study
from napari_pnn.workflows.points.models import list_models

_WORTH_OF_A_TRAINED_MODEL = 100  # in decisions


def starting_point(study: Study, old: Model, architecture: str | None) -> tuple[Model, bool]:
    """The model to train, and whether it is untrained."""
    if architecture in (None, old.card.architecture):
        return old, False
    assert architecture is not None
    for listed in reversed(list_models(study)):  # The shipped ones come last.
        if listed.card.architecture == architecture:
            return load_model(listed.folder), False
    blank = new_model(architecture, f"An untrained {architecture}")
    # Architectures are laid out for spines. For nets they take on the old model's coarser scale.
    pixel_um = blank.card.pixel_um * old.card.pixel_um / old.network.pixel_um
    return Model(replace(blank.card, pixel_um=pixel_um), blank.network), True


def recipe_for(architecture: str, is_untrained: bool, steps: int) -> Recipe:
    """Unlabelled look-alikes never count as background."""
    recipe = Recipe(steps=steps, crop=64)
    if architecture.startswith("window"):
        # As in the paper, background is drawn anew at each step, two windows to a positive one.
        recipe = replace(recipe, batch=12, crop=48, background_ratio=2.0)
    if is_untrained:
        recipe = replace(recipe, from_scratch=True, learning_rate=3e-3)
    return recipe


def tempered(start: Model, trained: Model, decisions: int) -> Model:
    """Weights part of the way from `start` to `trained`: half, or more with many decisions.

    A model that is tuned on a few labels forgets what it knew of all other kinds of target.
    """
    share = max(0.5, decisions / (decisions + _WORTH_OF_A_TRAINED_MODEL))
    network = copy.deepcopy(start.network)
    for old, new in zip(network.parameters(), trained.network.parameters(), strict=True):
        old.data.lerp_(new.data, share)
    return Model(replace(trained.card, digest=digest(network)), network)
