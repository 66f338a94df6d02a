"""A model's two files, read without torch: its weights, and the card that says what they are."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, field
from pathlib import Path
from typing import Annotated

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass
from safetensors import SafetensorError

from napari_pnn.errors import InputError

SHIPPED_MODELS = Path(__file__).parent / "weights"
CARD_FILE = "card.json"
WEIGHTS_FILE = "weights.safetensors"
FORMAT_VERSION = 3
"""Format 2 is the same without `learned`, and format 1 without `revision` too."""


class _Header(BaseModel):
    format: int


@dataclass(frozen=True)
class ModelCard:
    name: str
    architecture: str
    pixel_um: Annotated[float, Field(ge=0.01, le=10)]
    """The pixel size at which the network works. Images are resampled to it."""
    threshold: Annotated[float, Field(gt=0, lt=1)]
    """The score from which a detection counts."""
    digest: str
    """A short hash of the weights."""
    data: str = ""
    credit: str = ""
    scores: dict[str, float] = field(default_factory=dict)
    revision: Annotated[int, Field(ge=1)] = 1
    """The revision of the architecture that the weights fit."""
    learned: list[Annotated[float, Field(gt=-1e9, lt=1e9)]] = field(default_factory=list)
    """A rule learned from a study's decisions, as `rescoring.rescore` takes it."""

    @property
    def sees_shafts(self) -> bool:
        """As the network would say, without loading it."""
        return self.architecture == "unet" and self.revision >= 3

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)}, indent=2) + "\n"


def read_card(folder: Path) -> ModelCard:
    path = folder / CARD_FILE
    try:
        content = path.read_bytes()
        if (version := _Header.model_validate_json(content).format) > FORMAT_VERSION:
            raise InputError(f"{path}: model format {version} needs a newer napari-pnn")
        return TypeAdapter(ModelCard).validate_json(content)
    except OSError as error:
        raise InputError(f"{folder}: not a model, as {CARD_FILE} cannot be read") from error
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "content"
        raise InputError(f"{path}: not a model card ({where}: {fault['msg']})") from error


def read_weights(folder: Path) -> dict[str, np.ndarray]:
    """The weights, if they are whole and those that the card describes."""
    card, path = read_card(folder), folder / WEIGHTS_FILE
    try:
        weights = safetensors.numpy.load(path.read_bytes())
    except (OSError, SafetensorError, KeyError) as error:
        raise InputError(f"{path}: missing or damaged; copy the model again") from error
    if digest_of(weights) != card.digest:
        raise InputError(f"{path}: damaged, or not the weights that the card describes")
    return weights


def digest_of(weights: Mapping[str, np.ndarray]) -> str:
    """A short hash of the weights, whatever the file format makes of them."""
    hashed = hashlib.sha256()
    for name in sorted(weights):
        hashed.update(weights[name].tobytes())
    return hashed.hexdigest()[:12]
