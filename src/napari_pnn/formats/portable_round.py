"""The two files of a round that is rated elsewhere: the nets that go out, the answers that return.

The first is safetensors: one tile of 8-bit pixels under each random code. All tiles have one size
and are uncompressed, and they lie in the order of their codes. Nothing else is in it but `_Label`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import safetensors.numpy
from pydantic import AwareDatetime, BaseModel, Field, PositiveFloat, model_validator

from napari_pnn.errors import InputError
from napari_pnn.formats.atomic import replacing
from napari_pnn.formats.documents import Document

SUFFIX = ".pnnround"
LONGEST_NAME = 200


class _Label(Document):
    called = "a round of nets to rate"

    format: str = "napari-pnn round"
    round: str = Field(pattern=r"^[0-9a-f]{16}$")
    pixel_um: PositiveFloat


@dataclass(frozen=True)
class PortableRound:
    code: str
    pixel_um: float
    tiles: Mapping[str, np.ndarray]

    def write(self, path: Path) -> None:
        label = _Label(round=self.code, pixel_um=self.pixel_um).model_dump_json()
        with replacing(path) as draft:
            draft.write_bytes(safetensors.numpy.save(dict(self.tiles), {"label": label}))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with safetensors.safe_open(path, "numpy") as file:
                label = _Label.parse((file.metadata() or {}).get("label", ""), path)
                codes = file.keys()
                tiles = {code: file.get_tensor(code) for code in codes}
        except (OSError, safetensors.SafetensorError) as error:
            raise InputError(f"{path}: this is not {_Label.called}, or it is cut short") from error
        kinds = {(tile.shape, tile.dtype) for tile in tiles.values()}
        if len(kinds) != 1 or any(len(s) != 2 or 0 in s or t != np.uint8 for s, t in kinds):
            raise InputError(f"{path}: it is damaged (its nets are not pictures of one size)")
        return cls(label.round, label.pixel_um, tiles)


class RaterAnswers(BaseModel):
    name: str = Field(min_length=1, max_length=LONGEST_NAME)
    sequence: list[str]  # codes in the order shown, repeats included
    answers: list[tuple[Literal["weak", "medium", "strong", "unsure"], AwareDatetime]]

    @model_validator(mode="after")
    def _only_what_was_shown(self) -> Self:
        if len(self.answers) > len(self.sequence):
            raise ValueError("there are more answers than nets")
        return self


class Answers(Document):
    called = "a file of raters' answers"

    format: str = "napari-pnn answers"
    round: str
    raters: list[RaterAnswers]
