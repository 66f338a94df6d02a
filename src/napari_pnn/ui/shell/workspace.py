"""What all docks of one window share: the open study, its current image, and the jobs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from napari import Viewer
from qtpy.QtCore import QObject, QTimer, Signal

from napari_pnn.errors import InputError, MissingChoiceError, StorageError
from napari_pnn.study.records import Image, Kind
from napari_pnn.study.store import Study
from napari_pnn.ui.shell import internals, questions, recent
from napari_pnn.ui.shell.jobs import Job, JobRunner
from napari_pnn.workflows.cohort import blind_counting
from napari_pnn.workflows.cohort.images import ReadOptions
from napari_pnn.workflows.common.outcome import Outcome, some_of

_LOOK_FOR_OTHERS_EDITS_MS = 700


class Workspace(QObject):
    """The model behind the docks and the layers, which follow its signals and hold no truth."""

    changed = Signal()
    """Anything may be different: the study, its images, the current one, the settings."""
    points_changed = Signal()
    """Only some points are different: those in `touched_points`."""
    told = Signal()

    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self.window = internals.main_window(viewer)
        super().__init__(self.window)
        self.jobs = JobRunner(self)
        self.study: Study | None = None
        self.images: list[Image] = []
        self.image: Image | None = None
        self.is_rating_blind = False  # there are no images at all
        self.is_counting_blind = False  # the images are shuffled and nameless
        self.message, self.message_is_error, self.notice = "", False, ""
        self.touched_points: set[int] = set()
        self._revision = 0
        self._watch = QTimer(self, interval=_LOOK_FOR_OTHERS_EDITS_MS, timeout=self._catch_up)
        self._watch.start()

    @property
    def hides_identities(self) -> bool:
        return self.is_rating_blind or self.is_counting_blind

    def holds(self, *kinds: Kind) -> bool:
        return self.study is not None and self.study.kind in kinds

    def open(self, path: Path, *, show_first: bool = True) -> None:
        with self.reporting():
            study = Study(path)
            self.jobs.cancel()
            if self.study:
                self.study.close()
            self.study, self.image, self.notice = study, None, study.sync_warning()
            recent.remember(study)
            self.tell("")
            self._reload()
            if show_first:
                self.image = blind_counting.first_to_do(self.images)
            self.changed.emit()

    def close(self) -> None:
        self._watch.stop()
        self.jobs.close()
        if self.study:
            self.study.close()
        self.study, self.image, self.images = None, None, []

    def show(self, image_id: int | None) -> None:
        self.image = next((image for image in self.images if image.id == image_id), None)
        self.changed.emit()

    def step(self, by: int) -> None:
        """Show the next image, or the previous one."""
        place = self.images.index(self.image) + by if self.image else 0
        if 0 <= place < len(self.images):
            self.tell("")
            self.show(self.images[place].id)

    def refresh(self) -> None:
        with self.reporting():
            self._reload()
            self.changed.emit()

    @contextmanager
    def editing(self, *, only_points: bool = False) -> Iterator[Study]:
        """Change the study. Whether or not that works, all is then drawn from the disk."""
        assert self.study is not None
        self.tell("")
        with self.reporting():
            yield self.study
            history = self.study.history
            revision = history.revision
            if only_points and (ids := history.points_changed_since(self._revision)) is not None:
                self._revision, self.touched_points = revision, ids
                self.points_changed.emit()
                return
        self.refresh()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.complain(error)

    def tell(self, message: str, *, is_error: bool = False) -> None:
        self.message, self.message_is_error = self._masked(message), is_error
        self.told.emit()

    def tell_where_saved(self) -> None:
        """For a study that the user did not place. Unlike a message, this stays in view."""
        assert self.study is not None
        self.notice = f"Every edit is saved at once, in {self.study.folder}"
        self.tell("")

    def tell_outcome(self, outcome: Outcome) -> None:
        left_out = f" Left out: {some_of(outcome.problems)}" if outcome.problems else ""
        self.tell(outcome.summary + left_out, is_error=bool(left_out))

    def complain(self, error: InputError) -> None:
        if self.hides_identities and isinstance(error, StorageError):  # its path may name a group
            self.tell(f"The study cannot be saved: {error.cause}.", is_error=True)
        else:
            self.tell(str(error), is_error=True)

    def run(
        self,
        title: str,
        function: Callable[..., Any],
        *args: Any,
        then: Callable[[Any], None] | None = None,
        **kwargs: Any,
    ) -> None:
        """Run a workflow as a job. If its input leaves something open, ask, and run it again."""

        def done(result: Any) -> None:
            self.refresh()
            if isinstance(result, Outcome):
                self.tell_outcome(result)
            if then:
                then(result)

        def failed(error: Exception) -> None:
            self.refresh()
            if isinstance(error, MissingChoiceError):
                error.args = self._masked(str(error)), *error.args[1:]
                questions.settle(self.window, error, lambda answer: again(error.option, answer))
            else:
                self.report_failure(error)

        def again(option: str, answer: Any) -> None:
            settled = {option: answer}
            if option in {field.name for field in fields(ReadOptions)}:
                settled = {"options": replace(kwargs["options"], **settled)}
            self.run(title, function, *args, then=then, **kwargs | settled)

        self.tell("")
        self.jobs.submit(Job(title, function, args, kwargs, done, failed))

    def run_latest(
        self,
        title: str,
        function: Callable[..., Any],
        *args: Any,
        then: Callable[[Any], None],
        **kwargs: Any,
    ) -> None:
        """Work out something to show. A newer job of the same title takes its place."""
        job = Job(title, function, args, kwargs, then, self.report_failure, only_latest=True)
        self.jobs.submit(job)

    def report_failure(self, error: Exception) -> None:
        """Explain bad input. Anything else is a bug, for napari to show with its traceback."""
        if isinstance(error, InputError):
            self.complain(error)
        elif self.hides_identities:
            self.tell("That failed. The details name files, so they are hidden.", is_error=True)
        else:
            raise error

    def _masked(self, message: str) -> str:
        if message and self.study and self.is_counting_blind:
            return blind_counting.without_names(message, self.study)
        return message

    def _reload(self) -> None:
        if self.study is None:
            return
        self._revision = self.study.history.revision
        before = self.is_rating_blind, self.is_counting_blind
        self.is_rating_blind, self.is_counting_blind = (
            self.study.rounds.hide_study,
            self.study.settings.counting_blind,
        )
        if self.is_rating_blind:
            self.images = []
        else:
            self.images = (
                blind_counting.stand_ins(self.study)
                if self.is_counting_blind
                else self.study.images()
            )
        current = self.image and self.image.id
        self.image = next((image for image in self.images if image.id == current), None)
        if self.is_counting_blind != before[1]:
            # Staying on the same pixels would tell which image goes with which code.
            first = blind_counting.first_to_do(self.images)
            self.image = None if self.is_counting_blind and first and first.id == current else first
        if self.hides_identities and (self.is_rating_blind, self.is_counting_blind) != before:
            self.jobs.cancel()
            self.notice = ""
            self.tell("")

    def _catch_up(self) -> None:
        """Jobs write to the study themselves, and so may a second window."""
        with self.reporting():
            if self.study and self.study.history.revision != self._revision:
                self.refresh()
