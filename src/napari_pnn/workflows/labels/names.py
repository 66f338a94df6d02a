"""Which image a label file is for, and what an image's label files are called."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from napari_pnn.errors import InputError
from napari_pnn.formats.labels.label import ask_first_plane
from napari_pnn.study.records import Image
from napari_pnn.workflows.cohort.image_finder import ImageFinder

_WORD = (
    "(?:roi_?set|rois?|cellcounter|qupath|results|points|multipoint|labels?|annotations?"
    "|spines|nets|spots)"
)
_ADDED_WORD = re.compile(rf"^{_WORD}(?:[ _-]+|$)|[ _.-]+{_WORD}$", re.IGNORECASE)
_TOOLS_FOLDER = re.compile(rf"{_WORD}|voc|yolo|train|val|valid|test", re.IGNORECASE)
_OWN_PLANE = re.compile(r"(.+)_plane(\d+)of\d+")
_TAGGED_PLANE = re.compile(r"(.+)_z(\d+)(?:_ch\d+)?", re.IGNORECASE)
_ENDING = re.compile(r"\.[a-z][a-z\d]{1,3}$", re.IGNORECASE)
_NOT_IN_FILE_NAMES = re.compile(r'[<>:"|?*\\\x00-\x1f]|(?<=\.)\.')
_QUPATH_SERIES = re.compile(r"(.+?\.\w{2,4}) - (.+)")


class Target(NamedTuple):
    """An image, and one of its planes where the name is that of a plane's file."""

    image: Image
    plane: int | None = None


def portable(name: str) -> str:
    """A name that any file system takes, and from which `TargetFinder` gets the true one back."""
    return _NOT_IN_FILE_NAMES.sub(lambda found: f"%{ord(found[0]):02X}", name).strip("/")


def file_stems(images: Sequence[Image]) -> dict[int, str]:
    """By image id, relative paths without an ending that differ on any file system."""
    names = {image.id: portable(image.name) for image in images}
    stems = {key: _ENDING.sub("", name) for key, name in names.items()}
    for longer in (names, {key: f"{name}_{key}" for key, name in names.items()}):
        uses = Counter(stem.casefold() for stem in stems.values())
        stems = {k: stem if uses[stem.casefold()] == 1 else longer[k] for k, stem in stems.items()}
    return stems


def plane_stem(stem: str, image: Image, plane: int) -> str:
    return f"{stem}_plane{plane + 1}of{image.planes}" if image.planes > 1 else stem


class TargetFinder:
    def __init__(self, images: Sequence[Image], first_plane: int | None) -> None:
        stems = file_stems(images)
        # The first release wrote _ for each character that a file name cannot have.
        self._by_stem = {re.sub("%[0-9A-F]{2}", "_", stems[image.id]): image for image in images}
        self._by_stem |= {stems[image.id]: image for image in images}
        self._finder = ImageFinder(images)
        self._first_plane = first_plane

    def named(self, name: str) -> Target:
        """The image of that name, though it may have been saved in another format since."""
        stem = _ENDING.sub("", name)
        try:
            image = self._finder.find(name)
        except InputError:
            if target := self._with_stem(stem):
                return target
            series = _QUPATH_SERIES.fullmatch(name)
            if series and (meant := self._image(f"{series[1]} [{series[2]}]", series[1])):
                return Target(meant)
            raise
        return self._on_tagged_plane(image, stem)

    def for_file(self, file: Path, folder: Path | None) -> Target | None:
        """By a name such as `m1/a_RoiSet.zip`, `CellCounter_a.xml` or `a/Results.csv`.

        Within the `folder` that is imported, the subfolders must agree with the image's too.
        """
        parents = file.relative_to(folder).parts[:-1] if folder else file.resolve().parts[1:-1]
        ways = [parents, [part for part in parents if not _TOOLS_FOLDER.fullmatch(part)]]
        for stem in (file.stem, _ADDED_WORD.sub("", file.stem)):
            for way in ways:
                for name in _endings([*way, stem] if stem else way):
                    target = self._with_stem(name)
                    is_whole = name.count("/") == len(way) - (not stem)
                    depth = target and len(PurePosixPath(target.image.name).parts)
                    if target and (folder is None or is_whole or depth == name.count("/") + 1):
                        return target
        return None

    def _with_stem(self, stem: str) -> Target | None:
        if image := self._image(stem):
            return self._on_tagged_plane(image, stem)
        if (own := _OWN_PLANE.fullmatch(stem)) and (image := self._image(own[1])):
            return Target(image, int(own[2]) - 1)
        if (tagged := _TAGGED_PLANE.fullmatch(stem)) and (image := self._image(tagged[1])):
            return self._on_tagged_plane(image, stem)
        return None

    def _on_tagged_plane(self, image: Image, stem: str) -> Target:
        """`Series012_z003` is a plane of a stack, whose first file shows where counting starts."""
        tagged = _TAGGED_PLANE.fullmatch(stem)
        if not tagged or image.planes == 1 or _TAGGED_PLANE.fullmatch(_ENDING.sub("", image.name)):
            return Target(image)
        first_file = _TAGGED_PLANE.fullmatch(_ENDING.sub("", image.path))
        first = int(first_file[2]) if first_file else self._first_plane
        if first is None:
            raise ask_first_plane(Path(stem), "the z in its name")
        return Target(image, int(tagged[2]) - first)

    def _image(self, *stems: str) -> Image | None:
        for stem in (*stems, *map(unquote, stems)):
            with suppress(InputError):
                return self._by_stem.get(stem) or self._finder.find(stem)
        return None


def _endings(parts: Sequence[str]) -> Iterator[str]:
    return ("/".join(parts[start:]) for start in range(len(parts)))
