"""Which images show the same dendrite, and how their days lie on each other."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, silent
from napari_pnn.spines.registration import Warp, register
from napari_pnn.spines.tracking import Spines, describe
from napari_pnn.study.cache import Arrays
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import SITE, Image, Position
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.animals import set_columns
from napari_pnn.workflows.cohort.images import read_pixels
from napari_pnn.workflows.common.batches import Method, Task, run_batch
from napari_pnn.workflows.common.outcome import require_some
from napari_pnn.workflows.spines.layout import require_z_step

DAY = "day"
_Pair = tuple[tuple[Path, Image], tuple[Path, Image]]


@dataclass(frozen=True)
class Site:
    """One place in one animal. Its images are in the order of their days."""

    name: str
    images: Sequence[Image]
    days: Sequence[float]

    def day_of(self, image_id: int) -> int:
        """Its place in `images`."""
        return [image.id for image in self.images].index(image_id)

    def days_apart(self, interval: int) -> float:
        return round(self.days[interval + 1] - self.days[interval], 6)  # so that equal spans pool


@dataclass(frozen=True)
class Registered:
    site: Site
    warps: Sequence[Warp]  # from each day to the next

    def carry(self, places_um: np.ndarray, start: int, end: int) -> np.ndarray:
        """Where places of one day lie on another. Days count through the site's images."""
        for warp in self.warps[start:end]:
            places_um = warp(places_um)
        for warp in reversed(self.warps[end:start]):
            places_um = warp.inverse()(places_um)
        return places_um


class SiteStacks:
    """A site's pixels, read once, and what they say of its spines. It never touches the study."""

    def __init__(self, files: Mapping[int, Path]) -> None:
        self._files = files
        self._stacks: dict[int, np.ndarray] = {}
        self._described: dict[tuple[int, Position], np.ndarray] = {}

    @classmethod
    def of(cls, study: Study, site: Site) -> Self:
        return cls({image.id: study.file_of(image) for image in site.images})

    def stack(self, image: Image) -> np.ndarray:
        if image.id not in self._stacks:
            self._stacks[image.id] = read_pixels(self._files[image.id], image)
        return self._stacks[image.id]

    def spines(self, image: Image, positions: Sequence[Position]) -> Spines:
        places_um = np.reshape(positions, (-1, 3)) * image.voxel_um
        for position, place in zip(positions, places_um, strict=True):
            if (image.id, position) not in self._described:
                self._described[image.id, position] = describe(
                    self.stack(image), image.voxel_um, place
                )
        return Spines.of(places_um, [self._described[image.id, at] for at in positions])


def sites_of(images: Sequence[Image]) -> list[Site]:
    """The images that share an animal and a `site`, where there are at least two."""
    together = defaultdict(list)
    for image in images:
        if site := image.site:
            together[site].append(image)
    sites = []
    for (*_, name), visits in together.items():
        visits.sort(key=_day)
        for one, other in pairwise(visits):
            if _day(one) == _day(other):
                raise InputError(f"{one.name} and {other.name} have the same site and day")
        sites.append(Site(name, visits, list(map(_day, visits))))
    return [site for site in sites if len(site.images) > 1]


def site_with(study: Study, image_id: int) -> Site | None:
    """Only that site needs to be in order: a slip in another one's days is not its concern."""
    site = study.image(image_id).site
    return next(iter(sites_of([image for image in study.images() if image.site == site])), None)


def make_site(study: Study, images: Sequence[Image]) -> None:
    """Declare that these images, in this order, show one dendrite on days 0, 1, 2 and so on."""
    with study.history.edit("Set site and day", ActionKind.SETUP) as edit:
        for day, image in enumerate(images):
            set_columns(edit, image, {SITE: "1", DAY: str(day)})


def register_site(study: Study, site: Site, *, progress: Progress = silent) -> Registered:
    problems: list[str] = []
    registered = register_sites(study, [site], problems, progress)
    require_some(len(registered), problems)
    return registered[0]


def register_sites(
    study: Study, sites: Sequence[Site], problems: list[str], progress: Progress
) -> list[Registered]:
    """Those sites of which every day could be registered to the next."""
    require_z_step([image for site in sites for image in site.images])
    tasks = [Task(one, None, (other,)) for site in sites for one, other in pairwise(site.images)]
    found = run_batch(study, Method("Registering days", 1, _register), tasks, problems, progress)
    warps = {tasks[place].image.id: Warp(**arrays) for place, arrays in found}
    return [
        Registered(site, [warps[image.id] for image in site.images[:-1]])
        for site in sites
        if all(image.id in warps for image in site.images[:-1])
    ]


def register_pair(pair: _Pair) -> Warp:
    (_, earlier), (_, later) = pair
    stacks = [read_pixels(file, image) for file, image in pair]
    try:
        return register(stacks[0], stacks[1], (earlier.voxel_um, later.voxel_um))
    except InputError as error:
        raise InputError(f"{earlier.name} and {later.name}: {error}") from error


def _register(file: Path, image: Image, _: object, later: tuple[Path, Image]) -> list[Arrays]:
    return [vars(register_pair(((file, image), later)))]


def _day(image: Image) -> float:
    text = image.column(DAY)
    try:
        if math.isfinite(day := float(text.replace(",", "."))):
            return day
    except ValueError:
        pass
    raise InputError(f"{image.name}: has a site, so its day must be a number, not {text!r}")
