"""The JSON card that says what a model is, where it came from and how well it does."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from napari_pnn.errors import InputError

SHIPPED_MODELS = Path(__file__).parent / "weights"
CARD_FILE = "card.json"
FORMAT_VERSION = 2
"""Format 1 is the same without `revision`."""


@dataclass(frozen=True)
class ModelCard:
    name: str
    architecture: str
    pixel_um: float
    """The pixel size at which the network works. Images are resampled to it."""
    threshold: float
    """The score from which a detection counts."""
    digest: str
    """A short hash of the weights."""
    data: str = ""
    credit: str = ""
    scores: dict[str, float] = field(default_factory=dict)
    revision: int = 1
    """The revision of the architecture that the weights fit."""
    learned: list[float] = field(default_factory=list)
    """A rule learned from a study's decisions, as `rescoring.rescore` takes it."""

    def __post_init__(self) -> None:
        texts = (self.name, self.architecture, self.digest, self.data, self.credit)
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("name, architecture, digest, data and credit must be text")
        if not isinstance(self.revision, int) or self.revision < 1:
            raise ValueError("revision must be a whole number from 1")
        if not 0.01 <= self.pixel_um <= 10:
            raise ValueError("pixel_um must be from 0.01 to 10")
        if not 0 < self.threshold < 1:
            raise ValueError("threshold must be between 0 and 1")
        if not isinstance(self.scores, dict) or not all(
            isinstance(score, int | float) for score in self.scores.values()
        ):
            raise ValueError("scores must map names to numbers")
        if not isinstance(self.learned, list) or not all(abs(w) < 1e9 for w in self.learned):
            raise ValueError("learned must be a list of numbers")

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)}, indent=2) + "\n"


def read_card(folder: Path) -> ModelCard:
    path = folder / CARD_FILE
    try:
        fields = json.loads(path.read_text(encoding="utf-8"))
        if not isinstance(fields, dict) or "format" not in fields:
            raise ValueError("it has no format version")
        if (version := fields.pop("format")) not in (1, FORMAT_VERSION):
            raise InputError(f"{path}: model format {version!r} needs another napari-pnn version")
        return ModelCard(**fields)
    except OSError as error:
        raise InputError(f"{folder}: not a model, as {CARD_FILE} cannot be read") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: not a model card ({error})") from error
