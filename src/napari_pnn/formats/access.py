"""What every reader says about a file that it cannot get at."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from napari_pnn.errors import InputError


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Open a file that has content for reading, or raise InputError with the reason."""
    try:
        if not path.is_file():
            cause = "is not a file" if path.exists() else "there is no such file"
            raise InputError(f"{path}: {cause}")
        if path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
