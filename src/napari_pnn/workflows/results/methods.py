"""The sentences of a methods paragraph that spines and nets share, from what the study records."""

from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.metadata import version

from napari_pnn.detector.card import read_card
from napari_pnn.report.wording import listed, number
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Kind, Origin, Role, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import counted, noting
from napari_pnn.workflows.learning.reviewed_images import noun_of


def shared_methods(study: Study) -> Iterator[str]:
    """Images, software, detection and review."""
    images = study.images()
    steps = [image.z_um for image in images if image.planes > 1 and image.z_um]
    yield (
        f"We analysed {counted(len(images), 'image')} (pixel size "
        f"{_span(image.pixel_um for image in images)} µm"
        + (f", z step {_span(steps)} µm)" if steps else ")")
        + f" with napari-pnn {version('napari-pnn')}."
    )
    if study.kind is Kind.NETS:
        return
    for role in dict.fromkeys(role for image in images for role in image.roles):
        noun = noun_of(study.kind, role)
        yield from _detection(study, role, noun)
        yield from _review(study, role, noun)
    entries = [entry for entry in study.history.entries() if entry["kind"] == ActionKind.DECISION]
    if entries:
        blind = sum(entry["blind"] for entry in entries)
        extent = "All" if blind == len(entries) else f"{blind:,} of {len(entries):,}"
        yield (
            f"{extent} manual edits were made blind to file, animal and group."
            if blind
            else "The review was not blind to group."
        )


def _detection(study: Study, role: Role, noun: str) -> Iterator[str]:
    rule = study.rule(role)
    if rule.model is None:
        return
    name = rule.model
    with noting([]):
        name = f"“{read_card(study.models_folder / rule.model).name}”, {rule.model}"
    yield (
        f"{noun.capitalize()}s were proposed by a convolutional network (model {name}) at a "
        f"confidence threshold of {rule.threshold:.2f} for the whole study"
        + ", after rescoring by a logistic regression on the reviewer's decisions"
        * bool(rule.learned)
        + "."
    )
    if study.kind is Kind.SPINES:
        verb = "counted" if rule.over_shaft else "not counted"
        yield f"Spines that lay over the shaft and were not resolved from it were {verb}."


def _review(study: Study, role: Role, noun: str) -> Iterator[str]:
    points, images = study.points(role=role), study.images()
    accepted = [point for point in points if point.status == Status.ACCEPTED]
    origins = Counter(point.origin for point in accepted if not point.unreviewed)
    counts = {
        "proposals were accepted": origins[Origin.MODEL],
        "were accepted without review": sum(point.unreviewed for point in accepted),
        "were rejected": sum(point.status == Status.REJECTED for point in points),
        "were added by hand": origins[Origin.MANUAL],
        "were imported": origins[Origin.IMPORTED],
        "were excluded": sum(not point.is_counted for point in accepted),
    }
    if done := [f"{count:,} {what}" for what, count in counts.items() if count]:
        complete = sum(bool(image.complete) for image in images)
        yield (
            f"On review of {noun}s, {listed(done)}; {complete:,} of {len(images):,} images were "
            "marked complete."
        )
    else:
        yield f"No {noun} was reviewed by a person."


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return "–".join(dict.fromkeys(map(number, ordered[:1] + ordered[-1:])))
