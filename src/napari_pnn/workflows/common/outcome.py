"""How work on many files ends: one bad file is reported, and does not stop the rest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from napari_pnn.errors import InputError, MissingChoiceError, StorageError


@dataclass(frozen=True)
class Outcome:
    """What was done, in words, and one line for each file that was left out."""

    summary: str
    problems: Sequence[str] = ()


@contextmanager
def noting(problems: list[str], about: str = "") -> Iterator[None]:
    """Note bad input and carry on, unless the cause would hit every other file as well.

    `about` names the file for errors from the algorithms, which know only arrays.
    """
    try:
        yield
    except (MissingChoiceError, StorageError):
        raise
    except InputError as error:
        problems.append(naming(about, error) if about else str(error))


def require_some(done: int, problems: Sequence[str]) -> None:
    """Work of which nothing succeeded has failed, so that no empty result replaces a good one."""
    if problems and not done:
        raise InputError(some_of(problems))


def naming(file: Path | str, error: InputError) -> str:
    """The error's message, led by the file unless it names that already."""
    return str(error) if Path(file).name in str(error) else f"{file}: {error}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(lines: Sequence[str], most: int = 5) -> str:
    rest = f"; and {len(lines) - most:,} more" if len(lines) > most else ""
    return "; ".join(lines[:most]) + rest
