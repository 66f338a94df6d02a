"""From the name that a table or a user gives to the image that is meant."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from unicodedata import normalize

from napari_pnn.errors import InputError
from napari_pnn.formats.images import without_tags
from napari_pnn.study.records import Image


class ImageFinder:
    """Finds the image that a table or a user names, by its path or by any unique end of it.

    Tagged planes also answer to the name of any one of their files, and to their folder's.
    """

    def __init__(self, images: Iterable[Image]) -> None:
        self._by_name: dict[str, Image] = {}
        self._by_ending: dict[tuple[str, ...], list[Image]] = defaultdict(list)
        self._by_file: dict[tuple[str, ...], list[Image]] = defaultdict(list)
        for image in images:
            self._by_name[image.name] = image
            for ending in _endings(image.name):
                self._by_ending[ending].append(image)
            file = PurePosixPath(image.path)
            is_planes = without_tags(file.stem) != file.stem and not image.name.endswith(file.name)
            for ending in _endings(image.path) | _endings(str(file.parent) * is_planes):
                self._by_file[ending].append(image)

    def find(self, name: str) -> Image:
        matches = self._matching(name)
        if not matches:
            raise InputError(f"no image {name!r} in the study")
        if len(matches) > 1:
            raise InputError(f"{name!r} could be {matches[0].name} or {matches[1].name}")
        return matches[0]

    def in_one_file(self, name: str) -> list[Image]:
        """As `find`, but the name of a file stands for all its series and time points."""
        matches = self._matching(name)
        return matches if len({image.path for image in matches}) == 1 else [self.find(name)]

    def _matching(self, name: str) -> list[Image]:
        if name in self._by_name:
            return [self._by_name[name]]
        if not (parts := _parts(name)):
            return []
        stem = PurePosixPath(parts[-1]).stem
        shared = (*parts[:-1], without_tags(stem)) if without_tags(stem) != stem else ()
        return (
            self._by_ending.get(parts)
            or self._by_file.get(parts)
            or [image for image in self._by_ending.get(shared, ()) if image.name != image.path]
            # A longer path, as from another computer, must end in all of the image's own.
            or [
                image
                for start in range(1, len(parts))
                for image in self._by_ending.get(parts[start:], ())
                if _parts(image.name) == parts[start:]
            ][:1]
        )


def _endings(name: str) -> set[tuple[str, ...]]:
    if not (parts := _parts(name)):
        return set()
    bare = (*parts[:-1], PurePosixPath(parts[-1]).stem)
    ways = [parts] if name.endswith("]") else [parts, bare]  # a series has no suffix to drop
    return {way[start:] for way in ways for start in range(len(way))}


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(normalize("NFC", name).strip().replace("\\", "/").casefold()).parts
