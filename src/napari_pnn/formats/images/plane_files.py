"""One image from many files: telling which belong together, and reading them as one."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import product, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from natsort import natsorted

from napari_pnn.errors import InputError
from napari_pnn.formats.images.readers import (
    PICTURE_SUFFIXES,
    SUFFIXES,
    data_set_files,
    is_zarr,
    open_file,
)
from napari_pnn.formats.images.source import Channel, Source

_SEPARATORS = "_- ."
_TAG = r"(z|channel|ch|c|time|t)(\d+)"
# These tell images apart. A single letter counts only where it is joined to the tag before it.
_PLACE = r"[_\- .]?(?:position|pos|xy|scene|tile)\d+|[smbvh]\d+|[xy]\d+-\d+"
# At the end of the name, as in Series012_t01_z000_RAW_ch00, scan_s1z01c2m3_ORG or cellxy1z01c1.
_TAGS = re.compile(
    r"(?:^|[_\- .]|(?<=\d)(?=z|c\d+(?:m\d+)?_ORG)|(?<=xy\d)|(?<=xy\d\d)|(?=z\d+c\d))"
    rf"{_TAG}(?:[_\- .]?{_TAG}|{_PLACE}|_RAW|_ORG|_SV)*$",
    re.IGNORECASE,
)
# `c1` or `t2` alone may be a cell or a trial. It takes a z, or the way of Leica, ZEN or Nikon.
_CERTAIN = re.compile(r"(?:_ch0\d|c\d+(?:m\d+)?_ORG|xy\d+c\d)$")
_MAKERS_NAMES = (
    re.compile(r"(?P<name>.+)_Cycle(?P<t>\d+)(?:_\w+)?_(?P<c>Ch\d+)_(?P<z>\d+)"),  # Prairie View
    re.compile(r"(?P<c>Chan[A-D])_(?P<name>\d+_\d+)_(?P<z>\d+)_(?P<t>\d+)"),  # ThorImage
    re.compile(r"(?P<name>img)_(?P<t>\d{9})_(?P<c>.*)_(?P<z>\d{3,})"),  # Micro-Manager 1.4
)
_LAST_NUMBER = re.compile(r"(.*?)(\d+)(\D*)")
_MAY_BE_LINKED = re.compile(r"\.ome\.|_MMStack|\.(oif|xlef|vsi)$", re.IGNORECASE)

Place = tuple[int, int, int | str]
"""Time, z and channel, as in the names."""


@dataclass(frozen=True)
class FileSet:
    name: str
    files: list[Path]  # in order
    places: Mapping[Place, Path] = field(default_factory=dict)  # none if the headers tell
    is_certain: bool = True  # or merely numbered, which makes a stack only if the user says so

    @property
    def first(self) -> Path:
        return self.files[0]


class _Parsed(NamedTuple):
    name: str
    form: str  # the same for all the files of one image
    place: Place
    is_tagged: bool = True


def file_sets(files: Iterable[Path], *, numbered: bool) -> list[FileSet]:
    """The images that files of one folder make up, by their headers or else by their names."""
    files = sorted(file for file in files if not file.name.startswith("."))
    sets, taken = [], set[Path]()

    def note_linked(file: Path) -> None:
        if file not in taken and (linked := _linked(file)):
            sets.append(linked)
            taken.update(linked.files)

    for named in _named_sets(files, numbered):
        note_linked(named.first)
        if named.first not in taken and not _are_whole_stacks(named):
            sets.append(named)
            taken.update(named.files)
    for file in files:
        if file.suffix.lower() in SUFFIXES and not os.path.isdir(file):  # noqa: PTH112
            note_linked(file)
    return sets


def sets_at(path: Path) -> list[FileSet]:
    """What a path stands for. To name a folder as an image is to call its files a stack."""
    with suppress(OSError):  # opening the path itself says what is wrong
        if path.is_dir():
            pictures = (file for file in path.iterdir() if file.suffix.lower() in PICTURE_SUFFIXES)
            return [] if is_zarr(path) else file_sets(pictures, numbered=True)
        if parsed := _parse(path, numbered=False):
            word = re.split(r"[_\- .]", parsed.name)[0]
            near = (path.with_name(name) for name in os.listdir(path.parent) if word in name)  # noqa: PTH208
            alike = [f for f in near if (other := _parse(f, False)) and other[:2] == parsed[:2]]
            return [one for one in file_sets(alike, numbered=False) if path in one.files]
        if _MAY_BE_LINKED.search(path.name) and (linked := _linked(path)):
            return [linked]
    return []


def without_tags(stem: str) -> str:
    parsed = _tagged(stem.removesuffix(".ome"))
    return parsed.name if parsed else stem


def assemble(members: FileSet) -> Source:
    """The first file speaks for all. No file is open except while its plane is read."""
    times, zs, channels = (natsorted(set(axis)) for axis in zip(*members.places, strict=True))
    _check_complete(members, times, zs, channels)
    with open_file(members.first) as sources:
        first = sources[0]

    @contextmanager
    def checked(file: Path) -> Iterator[Source]:
        with open_file(file) as sources:
            if _layout(sources[0]) != _layout(first):
                raise InputError(
                    f"{file}: is {_layout(sources[0])}, but {members.first.name} of the same "
                    f"stack is {_layout(first)}"
                )
            yield sources[0]

    def locate(time: int, z: int, channel: int) -> tuple[Path, tuple[int, int, int]]:
        """The file, and the place in it: it may hold channels, or a channel's every plane."""
        (t, in_t), (z, in_z) = divmod(time, first.times), divmod(z, first.planes)
        c, in_c = divmod(channel, len(first.channels))
        return members.places[times[t], zs[z], channels[c]], (in_t, in_z, in_c)

    def plane(time: int, z: int, channel: int) -> np.ndarray:
        file, place = locate(time, z, channel)
        with checked(file) as source:
            return np.array(source.plane(*place))

    def colours(time: int, z: int, channel: int) -> dict[int, str]:
        file, place = locate(time, z, channel)
        with checked(file) as source:
            return source.colours(*place) if source.colours else {0: ""}

    def check() -> None:
        for file in members.files:
            with checked(file):
                pass

    return replace(
        first,
        name=members.name,
        times=len(times) * first.times,
        planes=len(zs) * first.planes,
        channels=[
            Channel(tag) if isinstance(tag, str) else channel
            for tag, channel in product(channels, first.channels)
        ],
        plane=plane,
        levels=(),
        colours=colours if first.colours else None,
        planes_as_colours=0,
        # A lone plane's spacing is only its writer's default.
        z_um=first.z_um if first.planes > 1 else None,
        check=check,
    )


def _linked(file: Path) -> FileSet | None:
    files = data_set_files(file)
    if len(files) == 1:
        return None
    if file.suffix.lower() not in PICTURE_SUFFIXES:
        return FileSet(file.name, files)
    if tagged := _parse(files[0], numbered=False):
        return FileSet(tagged.name, files)
    words = (re.split(r"(?=[_\- .])", one.name.partition("_MMStack")[0]) for one in files)
    shared = takewhile(lambda alike: len(set(alike)) == 1, zip(*words, strict=False))
    return FileSet("".join(alike[0] for alike in shared), files)


def _named_sets(files: Iterable[Path], numbered: bool) -> Iterator[FileSet]:
    groups = defaultdict(list)
    for file in files:
        if parsed := _parse(file, numbered):
            groups[parsed.name, parsed.form, parsed.is_tagged].append((parsed.place, file))
    for (name, _, is_tagged), members in natsorted(groups.items(), key=lambda item: item[0]):
        if len(members) == len(places := dict(sorted(members))) > 1:
            yield FileSet(name.strip(_SEPARATORS), list(places.values()), places, is_tagged)


def _parse(file: Path, numbered: bool) -> _Parsed | None:
    if (suffix := file.suffix.lower()) not in PICTURE_SUFFIXES:
        return None
    if tagged := _tagged(file.stem.removesuffix(".ome")):
        return tagged._replace(form=tagged.form + suffix)
    if numbered and (parts := _LAST_NUMBER.fullmatch(file.stem)):
        return _Parsed(parts[1], parts[3] + suffix, (0, int(parts[2]), 0), is_tagged=False)
    return None


def _tagged(stem: str) -> _Parsed | None:
    for pattern in _MAKERS_NAMES:
        if parts := pattern.fullmatch(stem):
            return _Parsed(parts["name"], "", (int(parts["t"]), int(parts["z"]), parts["c"]))
    tags = _TAGS.search(stem)
    if not (tags and ("z" in tags[0].lower() or _CERTAIN.search(stem))):
        return None
    at = {axis[0].lower(): int(n) for axis, n in re.findall(_TAG, tags[0], re.IGNORECASE)}
    words = [stem[: tags.start()], *re.findall(_PLACE, re.sub("(?i)ch", "c", tags[0]), re.I)]
    name = "_".join(filter(None, (word.strip(_SEPARATORS) for word in words)))
    place = at.get("t", 0), at.get("z", 0), at.get("c", 0)
    return _Parsed(name, re.sub(r"\d+", "#", tags[0]), place)


def _are_whole_stacks(members: FileSet) -> bool:
    """Then the number in `cell_z1.tif` or `cell1.tif` is no plane."""
    if len({z for _, z, _ in members.places}) == 1:
        return False
    try:
        with open_file(members.first) as sources:
            return len(sources) > 1 or sources[0].planes * sources[0].times > 1
    except InputError:
        return False  # reported when the planes are read


def _layout(source: Source) -> str:
    sizes = source.width, source.height, source.planes, len(source.channels), source.times
    shape = " × ".join(str(size) for n, size in enumerate(sizes) if n < 2 or size > 1)
    return f"{shape} {source.dtype.name}{' RGB' * bool(source.colours)}"


def _check_complete(
    members: FileSet, times: list[int], zs: list[int], channels: list[int | str]
) -> None:
    """A lost plane would shift all below it. Even steps, as in 0, 5, 10, are no loss."""
    step = min(np.diff(zs), default=1)
    for time in times:
        for z in range(zs[0], zs[-1] + 1, step):
            for channel in (c for c in channels if (time, z, c) not in members.places):
                where = f" of channel {channel}" * (len(channels) > 1)
                where += f" at time {time}" * (len(times) > 1)
                raise InputError(f"{members.first}: its stack lacks the file of plane {z}{where}")
