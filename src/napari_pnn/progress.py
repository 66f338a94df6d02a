"""The one callback through which long work reports, and through which it is cancelled."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

Item = TypeVar("Item")

Progress = Callable[[float, str], None]
"""Called with the fraction done and what is going on. To cancel the work, raise from it."""


def silent(fraction: float, message: str) -> None:
    """Report to nobody."""


def part(progress: Progress, start: float, end: float, message: str = "") -> Progress:
    """Progress for a step that fills `start` to `end` of the whole; `message` replaces its own."""
    return lambda fraction, own: progress(start + fraction * (end - start), message or own)


def track(items: Collection[Item], progress: Progress, message: str) -> Iterator[Item]:
    """Yield the items, reporting before each."""
    for done, item in enumerate(items):
        progress(done / len(items), message)
        yield item
