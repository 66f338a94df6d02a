"""Telling from their names which files are the planes of one image."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted

from napari_pnn.errors import InputError
from napari_pnn.formats.images.readers import PICTURE_SUFFIXES, open_file

_TAG = r"(z|channel|ch|c|time|t)(\d+)"
# At the end of the name, as in Series012_t01_z000_RAW_ch00 or scan_z01c2_ORG.
_TAGS = re.compile(rf"(?:^|[_\- .]){_TAG}(?:[_\- .]?{_TAG}|_RAW|_ORG|_SV)*$", re.IGNORECASE)
_LEICA_CHANNEL = re.compile(r"_ch0\d$")
_LAST_NUMBER = re.compile(r"(.*?)(\d+)(\D*)")

Place = tuple[int, int, int]
"""Time, z and channel, numbered as in the names."""


@dataclass(frozen=True)
class PlaneSet:
    name: str
    files: dict[Place, Path]  # in order
    is_tagged: bool  # or merely numbered, which makes a stack only if the user says so

    @property
    def first(self) -> Path:
        return next(iter(self.files.values()))


def plane_sets(files: Iterable[Path], *, numbered: bool) -> list[PlaneSet]:
    """The images that files of one folder make up."""
    groups: dict[tuple[str, str, bool], list[tuple[Place, Path]]] = defaultdict(list)
    for file in files:
        if file.suffix.lower() not in PICTURE_SUFFIXES or file.name.startswith("."):
            continue
        if tags := _tags(file.stem):
            at = {axis[0].lower(): int(n) for axis, n in re.findall(_TAG, tags[0], re.IGNORECASE)}
            form = re.sub(r"\d+", "#", tags[0]) + file.suffix.lower()
            place = at.get("t", 0), at.get("z", 0), at.get("c", 0)
            groups[file.stem[: tags.start()], form, True].append((place, file))
        elif numbered and (parts := _LAST_NUMBER.fullmatch(file.stem)):
            key = parts[1], parts[3] + file.suffix.lower(), False
            groups[key].append(((0, int(parts[2]), 0), file))
    found = (
        PlaneSet(name.strip("_- ."), dict(sorted(members)), is_tagged)
        for (name, _, is_tagged), members in natsorted(groups.items(), key=lambda item: item[0])
        if len(members) == len(dict(members)) > 1
    )
    return [one for one in found if not _are_whole_stacks(one)]


def sets_at(path: Path) -> list[PlaneSet]:
    """What a path stands for. To name a folder as an image is to call its files a stack."""
    try:
        if path.is_dir():
            return plane_sets(path.iterdir(), numbered=True)
        if not (tags := _tags(path.stem)):
            return []
        start = path.stem[: tags.start()]
        siblings = (file for file in path.parent.iterdir() if file.name.startswith(start))
        return [one for one in plane_sets(siblings, numbered=False) if path in one.files.values()]
    except OSError:
        return []  # opening the path itself says what is wrong


def without_tags(stem: str) -> str:
    tags = _tags(stem)
    return stem[: tags.start()].strip("_- .") if tags else stem


def _tags(stem: str) -> re.Match[str] | None:
    """`c1` or `t2` alone may be a cell or a trial; it takes a z, or Leica's own channel tag."""
    tags = _TAGS.search(stem)
    return tags if tags and ("z" in tags[0].lower() or _LEICA_CHANNEL.search(stem)) else None


def _are_whole_stacks(files: PlaneSet) -> bool:
    """Then the number in `cell_z1.tif` or `cell1.tif` is no plane."""
    if len({z for _, z, _ in files.files}) == 1:
        return False
    try:
        with open_file(files.first) as sources:
            return len(sources) > 1 or sources[0].planes * sources[0].times > 1
    except InputError:
        return False  # reported when the planes are read
