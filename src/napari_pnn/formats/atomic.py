"""Writing a file so that it is either whole or as it was before."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_pnn.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` if the block succeeds.

    Missing folders are made. A target that cannot be written raises InputError.
    """
    check_replaceable(path)
    with explaining(path):
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        # The suffix stays, because some writers take the format from it.
        temporary = target.with_name(f".{secrets.token_hex(8)}{target.suffix}")
        try:
            yield temporary
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into an InputError."""
    try:
        yield
    except PermissionError as error:
        raise InputError(
            f"{path}: cannot be written; close it if it is open in Excel or another program, "
            "or choose a folder that you may write to"
        ) from error
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error})") from error


def check_replaceable(path: Path) -> None:
    """Refuse what a rename would overwrite although a plain write would not, and what is locked."""
    with explaining(path):
        if not path.exists():
            return
        if not path.is_file():
            raise InputError(f"{path}: cannot be written, because it is a folder or a device")
        if not path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP) or not os.access(path, os.W_OK):
            raise InputError(f"{path}: cannot be written, because it is read-only")
        path.open("r+b").close()
