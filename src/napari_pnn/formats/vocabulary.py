"""The file that carries one cohort's patterns to another."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from napari_pnn.formats.documents import Document


class VocabularySettings(BaseModel):
    """The study settings without which the centres mean nothing."""

    model_config = ConfigDict(allow_inf_nan=False)

    working_pixel_um: PositiveFloat
    projection: Literal["max", "mean"] | None
    crop_um: PositiveFloat
    peak: float = Field(ge=0)
    edge: PositiveFloat
    neighbours: PositiveInt
    bins: PositiveInt
    reach_px: float = Field(gt=1)
    normalise: bool
    patterns: PositiveInt


class Vocabulary(Document):
    called = "a file of saved patterns"

    format: str = "napari-pnn vocabulary"
    software: str
    settings: VocabularySettings
    centres: list[list[float]]  # a row for each pattern
    nets: PositiveInt  # how many it was fitted to
    radius: float = Field(ge=0)  # 95% of those lay this close to their pattern's centre

    @model_validator(mode="after")
    def _centres_fit_the_settings(self) -> Self:
        count, length = self.settings.patterns, self.settings.neighbours * self.settings.bins
        if len(self.centres) != count or any(len(centre) != length for centre in self.centres):
            raise ValueError(f"its settings call for {count} centres of {length} values")
        return self
