"""What a study remembers of its teaching."""

from dataclasses import asdict, dataclass

from napari_pnn.study.store import Study

_FACT = "teaching"


@dataclass(frozen=True)
class Training:
    model: str
    """The digest of the new model's weights."""
    seen: list[str]
    """The keys of the lessons that it, or any model that it grew from, has learned from."""
    summary: str
    losses: list[float]


def trainings(study: Study) -> list[Training]:
    """Oldest first."""
    return [Training(**stored) for stored in study.fact(_FACT) or []]


def seen_by(study: Study, *digests: str) -> set[str]:
    return {key for past in trainings(study) if past.model in digests for key in past.seen}


def remember(study: Study, latest: Training) -> None:
    study.record_fact(_FACT, [asdict(each) for each in (*trainings(study), latest)], "Teach")
