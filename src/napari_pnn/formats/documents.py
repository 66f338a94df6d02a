"""Small JSON files that say what they are, and in which version of their format."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from napari_pnn.errors import InputError
from napari_pnn.formats.atomic import replacing

_MOST_BYTES = 20_000_000


class _Header(BaseModel):
    format: str
    version: int


class Document(BaseModel):
    """A subclass gives `format` its name as a default, and adds the fields."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    called: ClassVar[str]  # as in "this is not ..."

    format: str
    version: int = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                return cls.parse(file.read(_MOST_BYTES), path)
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror})") from error

    @classmethod
    def parse(cls, content: str | bytes, source: Path) -> Self:
        try:
            header = _Header.model_validate_json(content)
        except ValidationError:
            header = None
        if header is None or header.format != cls.model_fields["format"].default:
            raise InputError(f"{source}: this is not {cls.called}")
        if header.version > cls.model_fields["version"].default:
            raise InputError(f"{source}: a newer napari-pnn wrote it; update to open it")
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "content"
            raise InputError(f"{source}: it is damaged ({where}: {fault['msg']})") from error

    def write(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_text(self.model_dump_json(indent=1), encoding="utf-8")
