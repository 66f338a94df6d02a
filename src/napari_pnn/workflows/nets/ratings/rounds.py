"""Blind rating: drawing a round, and shuffling it for each rater."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from string import ascii_uppercase

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.formats.portable_round import LONGEST_NAME
from napari_pnn.pnn.patterns import draw_representatives
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.study.ratings import NetIdentity, Rater, Round, Scope, ShownNet, random_code
from napari_pnn.study.records import Kind
from napari_pnn.study.store import Study
from napari_pnn.workflows.nets.describing import Net, crop_pixels
from napari_pnn.workflows.nets.patterns import cluster_nets, descriptors

PER_PATTERN = 10
PER_ANIMAL = 10
MOST_PIXELS = 1_000_000_000
"""A round keeps a byte for each, so this is 1 GB, or 6,250 nets of 400 × 400."""
_REPEATED_SHARE = 0.2
_MOST_REPEATS = 40
_FEWEST_BETWEEN_REPEATS = 5
_SMALLEST_FRAME = 0.75  # of the median net, so that one tiny image does not trim all others


def start_round(
    study: Study,
    scope: Scope | str = Scope.TYPICAL,
    *,
    per_pattern: int = PER_PATTERN,
    per_animal: int = PER_ANIMAL,
    progress: Progress = silent,
) -> None:
    """Draw `"typical"` nets, a `"sample"` or `"all"`. From here on the window hides the study."""
    if scope not in (Scope.TYPICAL, Scope.SAMPLE, Scope.ALL):
        raise InputError(f"A round covers 'typical', 'sample' or 'all' nets, not {scope!r}.")
    study.rounds.require_none_open()
    nets, clustering = cluster_nets(study, progress=part(progress, 0, 0.5))
    settings, patterns = study.settings, np.array(clustering.patterns)
    if len(set(clustering.patterns)) > len(ascii_uppercase):
        raise InputError(f"Raters can describe at most {len(ascii_uppercase)} patterns.")
    pool = (
        _sample(nets, per_animal, settings.seed) if scope == Scope.SAMPLE else np.arange(len(nets))
    )
    typical = pool[
        draw_representatives(descriptors(nets)[pool], patterns[pool], per_pattern, settings.seed)
    ]
    rows = typical if scope == Scope.TYPICAL else pool
    frame = _frame(study, [nets[row] for row in rows])
    by_image = [list(some) for _, some in groupby(sorted(rows), lambda row: nets[row].image.id)]
    shown = []
    for some in track(by_image, part(progress, 0.5, 1), "Copying the nets"):
        for row, pixels in zip(some, crop_pixels(study, [nets[row] for row in some]), strict=True):
            point, image, pattern = nets[row].point, nets[row].image, clustering.patterns[row]
            identity = NetIdentity(point.id, image.name, image.animal, image.group, pattern)
            tile = _tile(pixels, frame, clustering.display_range)
            shown.append(ShownNet(identity, tile, in_gallery=row in typical))
    study.rounds.start(
        random_code(),
        Scope(scope),
        shown,
        settings.working_pixel_um,
        clustering.display_range,
        asdict(settings),
    )


def join_round(round_: Round, name: str, shuffler: random.Random | None = None) -> Rater:
    """The rater of this name, where they stopped; a new one gets an order of their own."""
    if not (name := " ".join(name.split())):
        raise InputError("Type the rater's name first.")
    if len(name) > LONGEST_NAME:
        raise InputError(f"A rater's name can have at most {LONGEST_NAME} characters.")
    round_.hide_study()
    if rater := rater_named(round_, name):
        return rater
    shuffler = shuffler or random.Random()
    sequence = _sequence(list(round_.codes()), shuffler)
    return round_.add_rater(name, sequence, shuffled_galleries(round_, shuffler))


def rater_named(round_: Round, name: str) -> Rater | None:
    return next((r for r in round_.raters() if r.name.casefold() == name.casefold()), None)


def shuffled_galleries(round_: Round, shuffler: random.Random) -> dict[str, list[int]]:
    """The patterns under letters that mean something else to every rater."""
    sets = [shuffler.sample(nets, len(nets)) for nets in round_.net_sets()]
    shuffler.shuffle(sets)
    return dict(zip(ascii_uppercase, sets, strict=False))


def _sample(nets: Sequence[Net], per_animal: int, seed: int) -> np.ndarray:
    if per_animal < 1:
        raise InputError(f"At least 1 net must be drawn from each animal, not {per_animal}.")
    rows_of = defaultdict(list)
    for row, net in enumerate(nets):
        if not net.image.animal:
            raise InputError(f"{net.image.name}: it has no animal, which a sample by animal needs")
        rows_of[net.image.group, net.image.animal].append(row)
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.permutation(rows)[:per_animal] for rows in rows_of.values()])


def _frame(study: Study, nets: Sequence[Net]) -> np.ndarray:
    """One height and width for all, as the size of an image can tell who took it, and when."""
    settings = study.settings
    sizes_um = np.full((1, 2), settings.crop_um)
    if study.kind is Kind.NETS:
        sizes_um = np.array(
            [np.multiply((n.image.height, n.image.width), n.image.voxel_um[1:]) for n in nets]
        )
    frame_um = np.maximum(sizes_um.min(axis=0), _SMALLEST_FRAME * np.median(sizes_um, axis=0))
    frame = np.maximum(1, np.round(frame_um / settings.working_pixel_um)).astype(int)
    if len(nets) > (most := MOST_PIXELS // frame.prod()):
        raise InputError(
            f"A round holds at most {most:,} nets of this size, not {len(nets):,}. "
            "Rate a sample from each animal."
        )
    return frame


def _tile(pixels: np.ndarray, frame: np.ndarray, display_range: tuple[float, float]) -> np.ndarray:
    """The middle of a net, in 8 bits. One that falls short is mirrored out, leaving no border."""
    short = np.maximum(frame - pixels.shape, 0)
    pixels = np.pad(pixels, np.column_stack([short // 2, short - short // 2]), mode="symmetric")
    (top, left), (height, width) = (pixels.shape - frame) // 2, frame
    low, high = display_range
    levels = (pixels[top : top + height, left : left + width] - low) * (255 / (high - low))
    return levels.clip(0, 255).round().astype(np.uint8)


def _sequence(nets: Sequence[int], shuffler: random.Random) -> list[int]:
    """All nets in random order, and some again, too much later to be remembered easily."""
    sequence = shuffler.sample(nets, len(nets))
    gap = min(_FEWEST_BETWEEN_REPEATS, len(nets) // 2)
    repeats = min(_MOST_REPEATS, round(_REPEATED_SHARE * len(nets)))
    for net in shuffler.sample(sequence[: len(nets) - gap], repeats):
        sequence.insert(shuffler.randint(sequence.index(net) + gap + 1, len(sequence)), net)
    return sequence
