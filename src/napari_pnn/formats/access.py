"""What every reader says about a file that it cannot get at."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

from napari_pnn.errors import InputError

MAX_BYTES = 100_000_000
_MAX_UNPACKED_BYTES = 500_000_000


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


def read_whole(path: Path) -> bytes:
    """The content of a table or a label file, which is never as large as an image may be."""
    with opened(path) as file:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: is larger than the {MAX_BYTES // 10**6} MB that are read")
        return file.read()


def check_unpacked_size(path: Path, archive: ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
        raise InputError(f"{path}: unpacks to more than {_MAX_UNPACKED_BYTES // 10**6} MB")
