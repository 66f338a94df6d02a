"""Learning from decisions without training: one rule that scores all proposals anew."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_pnn.detector.card import read_card
from napari_pnn.detector.detections import Detections
from napari_pnn.detector.rescoring import Agreement, Examples, cross_validate, fit, rescore, unpack
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, silent
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Detection, Role, Status
from napari_pnn.study.settings import Rule, rule_settings
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.learning.reviewed_images import ReviewedImage, noun_of, reviewed_images
from napari_pnn.workflows.points.detection import detect_images, is_due
from napari_pnn.workflows.points.duplicates import decided_on
from napari_pnn.workflows.points.models import (
    card_in_use,
    check_destination,
    find_model,
    rule_of,
    save_copy,
    use_model,
)

FEWEST_OF_EACH = 5
"""Of accepted and of rejected proposals. Labels alone do not say what is wrong."""
_CERTAINTY_OF_UNSEEN, _CERTAINTY_OF_NOT_ADDED = 0.4, 0.9
"""That a proposal below the threshold is wrong, where a person decided all those above it; and
where that person also added points, and so has looked for what was missed."""


@dataclass(frozen=True)
class Learning:
    """What a study's decisions teach, and whether that is worth using."""

    role: Role
    own: Rule
    """The model's own rule, at the study's threshold."""
    accepted: int
    rejected: int
    never_proposed: int
    """Accepted points where the network has no proposal, which no rule can find."""
    weights: Sequence[float] = ()
    agreement: Agreement | None = None
    """None with too few decisions."""
    undetected: int = 0
    """Reviewed images that teach nothing yet, as their detection is missing or outdated."""

    @property
    def decisions(self) -> int:
        return self.accepted + self.rejected

    @property
    def is_better(self) -> bool:
        return self.agreement is not None and self.agreement.is_better

    @property
    def rule(self) -> Rule:
        """The one that the study should use."""
        return replace(self.own, learned=self.weights) if self.is_better else self.own

    @property
    def summary(self) -> str:
        if self.agreement is None and self.undetected:
            return f"Detect, to learn from {counted(self.undetected, 'reviewed image')}."
        if self.agreement is None:
            return (
                f"Learning needs {FEWEST_OF_EACH} accepted and {FEWEST_OF_EACH} rejected "
                f"proposals; there are {self.accepted:,} and {self.rejected:,}."
            )
        return (
            f"Agreement with {counted(self.agreement.decisions, 'decision')}, cross-validated: "
            f"learned rule {self.agreement.learned:.0%}, model alone {self.agreement.model:.0%}."
        )


@dataclass(frozen=True, kw_only=True)
class Learned(Outcome):
    learning: Learning


def learn_rule(
    study: Study,
    out: str | Path | None = None,
    *,
    role: Role = Role.PRIMARY,
    progress: Progress = silent,
) -> Learned:
    """Learn from the study's decisions, and use the rule if it beats the model alone.

    `out` gets the model as the study then uses it, with its threshold and its rule.
    """
    folder, reviewed = find_model(None, study, role), reviewed_images(study, role)
    if not any(each.accepted for each in reviewed):
        noun = noun_of(study.kind, role)
        raise InputError(f"{study.folder}: no accepted {noun}s to learn from; review first")
    if out is not None:
        check_destination(study, Path(out))
    problems: list[str] = []
    found = dict(_stored_detections(study, reviewed, role))
    unseen = {each.image.id: each for each in reviewed if each not in found}
    images = [each.image for each in unseen.values()]
    for image, detections in detect_images(study, folder, images, role, problems, progress):
        found[unseen[image.id]] = detections
    if not study.rule(role).model:
        use_model(study, folder, role)
    learning = learn_from(study, [(each, found[each]) for each in reviewed if each in found], role)
    apply_learning(study, learning)
    lines = [learning.summary, _verdict(learning)]
    if learning.is_better and any(is_due(study, image, role) for image in study.images()):
        lines += ["Detect again to apply it to every image."]
    if learning.never_proposed:
        missed = counted(learning.never_proposed, f"accepted {noun_of(study.kind, role)}")
        lines += [f"The network has no proposal at {missed}; only fine-tuning can find those."]
    if out is not None:
        lines += [save_copy(study, folder, card_in_use(study, role), out)]
    return Learned(" ".join(lines), problems, learning=learning)


def assess(study: Study, role: Role = Role.PRIMARY, *, progress: Progress = silent) -> Learning:
    """Learn from the images that are detected already. The study does not change."""
    reviewed = reviewed_images(study, role)
    found = list(_stored_detections(study, reviewed, role))
    return replace(learn_from(study, found, role), undetected=len(reviewed) - len(found))


def learn_from(
    study: Study, found: Sequence[tuple[ReviewedImage, Detections]], role: Role
) -> Learning:
    folder = find_model(None, study, role)
    own = replace(rule_of(study, folder, role), learned=read_card(folder).learned)
    places: dict[Hashable, int] = {}
    parts, accepted, rejected = [], 0, 0
    for reviewed, detections in found:
        place = places.setdefault(reviewed.place, len(places))
        examples, refusals = _examples(study, reviewed, detections, own, place)
        parts += [examples] if len(examples.scores) else []
        accepted, rejected = accepted + int(examples.is_right.sum()), rejected + refusals
    never_proposed = sum(reviewed.accepted for reviewed, _ in found) - accepted
    learning = Learning(role, own, accepted, rejected, never_proposed)
    if min(accepted, rejected) < FEWEST_OF_EACH:
        return learning
    arguments = Examples.joined(parts), own.threshold, own.learned
    return replace(learning, weights=fit(*arguments), agreement=cross_validate(*arguments))


def changes_rule(study: Study, learning: Learning) -> bool:
    """False too if the model or the threshold has changed since, as the rule was fitted to them."""
    now = study.rule(learning.role)
    is_current = replace(now, learned=learning.own.learned) == learning.own
    return is_current and list(now.learned) != list(learning.rule.learned)


def apply_learning(study: Study, learning: Learning) -> None:
    """One step of undo for the whole study. A rule that is no longer better is dropped."""
    if changes_rule(study, learning):
        decisions = counted(learning.decisions, "decision")
        action = (
            f"Learn a rule from {decisions}" if learning.is_better else "Remove the learned rule"
        )
        _set_rule(study, learning.role, learning.rule.learned, action)


def learn_while_reviewing(study: Study, learns: bool) -> None:
    """Switching it off keeps the rule as it is."""
    action = f"{'Start' if learns else 'Stop'} learning while reviewing"
    with study.history.edit(action, ActionKind.SETUP) as edit:
        edit.set(learn_while_reviewing=learns)


def drop_rule(study: Study, role: Role = Role.PRIMARY) -> None:
    own = read_card(find_model(None, study, role)).learned
    _set_rule(study, role, own, "Remove the learned rule")


def _set_rule(study: Study, role: Role, weights: Sequence[float], action: str) -> None:
    with study.history.edit(action + " for cells" * (role == Role.CELL), ActionKind.RULE) as edit:
        edit.set(**rule_settings(role, learned=list(weights) or None))


def _stored_detections(
    study: Study, reviewed: Sequence[ReviewedImage], role: Role
) -> Iterator[tuple[ReviewedImage, Detections]]:
    for each in reviewed:
        run = study.detection(each.image, role)
        if run and run.key and study.is_detected(each.image, role):
            yield each, _as_detections(run)


def _as_detections(run: Detection) -> Detections:
    found = np.reshape(run.found, (-1, 4))
    over_shaft = np.isin(np.arange(len(found)), run.over_shaft)
    return Detections(found[:, :3], found[:, 3], unpack(run.features, len(found)), over_shaft)


def _examples(
    study: Study, reviewed: ReviewedImage, found: Detections, own: Rule, place: int
) -> tuple[Examples, int]:
    """One image's examples, and how many of them a person rejected.

    An added point makes the proposal under it right, however low its score. Those that were
    not added must then count as likely wrong, or the rule would learn to like low scores.
    """
    count = len(found.scores)
    is_decided, is_right, is_rejected = np.zeros((3, count), bool)
    decided = decided_on(study.kind, reviewed.image, found.zyx, found.scores, reviewed.points)
    for row, point in decided.items():
        is_decided[row], is_right[row] = True, point.is_counted
        is_rejected[row] = point.status == Status.REJECTED
    can_count = own.over_shaft | ~found.over_shaft
    is_shown = can_count & (rescore(found.scores, found.features, own.learned) >= own.threshold)
    share_decided = is_decided[is_shown].mean() if is_shown.any() else 1.0
    presumed = _CERTAINTY_OF_NOT_ADDED if (is_right & ~is_shown).any() else _CERTAINTY_OF_UNSEEN
    certainty = np.where(is_shown, 0.0, presumed * share_decided)
    certainty[reviewed.is_complete_at(found.zyx)] = 1
    certainty[is_decided] = (is_right | is_rejected)[is_decided]  # Excluded ones are neither.
    places = np.full(count, place)
    examples = Examples(found.scores, found.features, is_right, certainty, is_decided, places)
    return examples.only(can_count & (certainty > 0)), int((is_rejected & can_count).sum())


def _verdict(learning: Learning) -> str:
    if learning.is_better:
        return "The study uses the learned rule."
    if learning.agreement and learning.agreement.learned > learning.agreement.model:
        return "That difference may be chance, so the study uses the model alone."
    return "The study uses the model alone."
