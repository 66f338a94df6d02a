"""A model is a network and its card; on disk, a folder with one file for each."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from napari_pnn.detector.card import (
    CARD_FILE,
    WEIGHTS_FILE,
    ModelCard,
    digest_of,
    read_card,
    read_weights,
)
from napari_pnn.detector.networks import ARCHITECTURES, Network
from napari_pnn.errors import InputError


@dataclass(frozen=True)
class Model:
    card: ModelCard
    network: Network
    """On the CPU and in evaluation mode. Prediction and training work on copies."""


def new_model(architecture: str, name: str, seed: int = 0, revision: int | None = None) -> Model:
    """An untrained model, by default of the architecture's latest revision."""
    if architecture not in ARCHITECTURES:
        raise InputError(f"no architecture {architecture!r}; there are {', '.join(ARCHITECTURES)}")
    revision = revision or len(ARCHITECTURES[architecture])
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = ARCHITECTURES[architecture][revision - 1]().eval()
    card = ModelCard(name, architecture, network.pixel_um, 0.5, digest(network), revision=revision)
    return Model(card, network)


def digest(network: Network) -> str:
    return digest_of({name: each.cpu().numpy() for name, each in network.state_dict().items()})


def load_model(folder: Path) -> Model:
    card = read_card(folder)
    if card.revision > len(ARCHITECTURES.get(card.architecture, ())):
        raise InputError(
            f"{folder / CARD_FILE}: unknown architecture {card.architecture!r}, "
            f"revision {card.revision}; it may need a newer napari-pnn"
        )
    network = new_model(card.architecture, card.name, revision=card.revision).network
    weights = {name: torch.tensor(each) for name, each in read_weights(folder).items()}
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"{folder / WEIGHTS_FILE}: not {card.architecture} weights") from error
    return Model(card, network)


def save_model(model: Model, folder: Path) -> None:
    """Write the model whole or not at all. Only a model or an empty folder is replaced."""
    weights = {name: tensor.contiguous() for name, tensor in model.network.state_dict().items()}
    try:
        if folder.exists() and {path.name for path in folder.iterdir()} - {CARD_FILE, WEIGHTS_FILE}:
            raise InputError(f"{folder}: holds other files, so a model is not saved over it")
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".saving-", dir=folder.parent))
        try:
            new = scratch / "new"
            new.mkdir()
            (new / WEIGHTS_FILE).write_bytes(safetensors.torch.save(weights))
            (new / CARD_FILE).write_text(model.card.to_json(), encoding="utf-8")
            _swap_in(new, folder, aside=scratch / "old")
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot save the model ({error.strerror})") from error


def _swap_in(new: Path, folder: Path, aside: Path) -> None:
    # No system renames a folder over a full one, so the old one steps aside first.
    try:
        if folder.exists():
            folder.rename(aside)
        new.rename(folder)
    finally:
        if aside.exists() and not folder.exists():
            aside.rename(folder)


def first_layer_filters(model: Model) -> np.ndarray:
    """The first convolution's kernels, as (filters, planes seen, height, width)."""
    first = next(layer for layer in model.network.modules() if isinstance(layer, torch.nn.Conv2d))
    return first.weight.detach().numpy().copy()
