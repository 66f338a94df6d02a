"""Blind rating: drawing a round, shuffling it for each rater, and its tables once unblinded."""

import random
from collections.abc import Sequence
from dataclasses import asdict
from string import ascii_uppercase

import numpy as np
import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.pnn.patterns import draw_representatives
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.ratings import NetIdentity, Rater, Round
from napari_pnn.study.store import Study
from napari_pnn.workflows.nets import crop_pixels
from napari_pnn.workflows.patterns import cluster_nets, descriptors

ANSWERS = ("weak", "medium", "strong", "unsure")
_LEVELS = ("low", "middle", "high")
TRAITS = {
    "shape": ("circular", "elongated", "inconsistent"),
    "intensity": _LEVELS,
    "density": _LEVELS,
    "branching": _LEVELS,
}
PER_PATTERN = 10
_REPEATED_SHARE = 0.2
_FEWEST_BETWEEN_REPEATS = 5


def start_round(
    study: Study, per_pattern: int = PER_PATTERN, *, progress: Progress = silent
) -> None:
    """Draw each pattern's representatives. From here on the window hides the study."""
    nets, clustering = cluster_nets(study, progress=part(progress, 0, 0.9))
    settings = study.settings
    rows = draw_representatives(
        descriptors(nets), np.array(clustering.patterns), per_pattern, settings.seed
    ).tolist()
    random.shuffle(rows)  # or the order of the stored nets would tell their pattern
    progress(0.9, "Copying the nets")
    drawn = []
    for row, pixels in zip(rows, crop_pixels(study, [nets[row] for row in rows]), strict=True):
        image, pattern = nets[row].image, clustering.patterns[row]
        identity = NetIdentity(nets[row].point.id, image.name, image.animal, image.group, pattern)
        drawn.append((identity, pixels.astype(np.float16)))
    study.rounds.start(drawn, settings.working_pixel_um, clustering.display_range, asdict(settings))


def join(round_: Round, name: str, shuffler: random.Random | None = None) -> Rater:
    """The rater of this name, where they stopped; a new one gets an order of their own."""
    if not (name := " ".join(name.split())):
        raise InputError("Type the rater's name first.")
    round_.hide_study()
    for rater in round_.raters():
        if rater.name.casefold() == name.casefold():
            return rater
    shuffler = shuffler or random.Random()
    sets = [shuffler.sample(nets, len(nets)) for nets in round_.net_sets()]
    shuffler.shuffle(sets)
    galleries = dict(zip(ascii_uppercase, sets, strict=False))
    return round_.add_rater(
        name, _sequence([n for nets in sets for n in nets], shuffler), galleries
    )


def rating_tables(study: Study) -> dict[str, pd.DataFrame]:
    """Ratings and descriptions of the unblinded rounds, if there are any."""
    ratings, descriptions = [], []
    rounds = [round_ for round_ in study.rounds.all() if round_.is_unblinded]
    for round_ in rounds:
        key, revealed = round_.key(), round_.times_revealed
        for rater in round_.raters():
            who = [round_.id, rater.name]
            for place, (answer, time) in enumerate(rater.ratings()):
                net_id = rater.sequence[place]
                net, repeat = key[net_id], net_id in rater.sequence[:place]
                what = [net.image, net.animal, net.group, net.point_id, net.pattern]
                ratings.append([*who, place + 1, *what, answer, repeat, time, revealed])
            for gallery, answers in sorted(rater.descriptions().items()):
                pattern = key[rater.galleries[gallery][0]].pattern
                described = [answers.get(field, "") for field in (*TRAITS, "description")]
                descriptions.append([*who, pattern, gallery, *described])
    rating_columns = [
        *("round", "rater", "position", "image", "animal", "group", "id", "pattern"),
        *("rating", "repeat", "time", "study_shown_during_round"),
    ]
    description_columns = ["round", "rater", "pattern", "shown_as", *TRAITS, "description"]
    tables = {
        "ratings": pd.DataFrame(ratings, columns=rating_columns),
        "descriptions": pd.DataFrame(descriptions, columns=description_columns),
    }
    return tables if rounds else {}


def _sequence(nets: Sequence[int], shuffler: random.Random) -> list[int]:
    """All nets in random order, and some again, too much later to be remembered easily."""
    sequence = shuffler.sample(nets, len(nets))
    gap = min(_FEWEST_BETWEEN_REPEATS, len(nets) // 2)
    for net in shuffler.sample(sequence[: len(nets) - gap], round(_REPEATED_SHARE * len(nets))):
        sequence.insert(shuffler.randint(sequence.index(net) + gap + 1, len(sequence)), net)
    return sequence
