"""Reviewing a whole study a page of crops at a time, the least certain first."""

from collections.abc import Sequence

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QVBoxLayout

from napari_pnn.study.history import Change
from napari_pnn.study.records import Point, Status
from napari_pnn.ui.review import painting, point_style
from napari_pnn.ui.review.gallery_view import GalleryView, Tile
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.reviewer import Reviewer, ReviewView
from napari_pnn.ui.review.seeing import Seeing
from napari_pnn.ui.review.stage import Stage
from napari_pnn.ui.shell.keys import Key
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.panel import text
from napari_pnn.workflows.common.outcome import Outcome
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.looking import Crops, awaits_a_look, least_certain_crops


class Gallery(ReviewView):
    """Get it from `MainWindow.part`. It holds crops only while it is on the stage."""

    changed = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window.workspace.window, visible=False)
        self.tiles = GalleryView()
        self._main_window = main_window
        self._workspace = workspace = main_window.workspace
        self._stage = main_window.part(Stage)
        self._points = main_window.part(PointLayer)
        self._seeing = main_window.part(Seeing)
        self._crops: Crops | None = None
        self._start = 0  # the place among the crops of the page's first
        self._page: list[Point] = []
        self._asked: object = None
        self._asked_at = 0
        self._sought: Point | None = None
        self._hint = text()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 4)
        column.addWidget(self.tiles, stretch=1)
        column.addWidget(self._hint)
        self.tiles.tile_clicked.connect(self._toggle)
        self.tiles.tile_right_clicked.connect(self._show_in_image)
        for signal in (
            *(workspace.changed, workspace.points_changed, self.tiles.capacity_changed),
            *(self._stage.changed, self._seeing.changed, self._points.role_changed),
        ):
            signal.connect(self._refresh)
        self._points.drawn.connect(self._go_to_sought)

    @property
    def is_shown(self) -> bool:
        return self._stage.content is self

    @property
    def has_page(self) -> bool:
        return bool(self._page)

    def enter(self) -> None:
        self._points.select([])  # or a key would decide a point that is out of sight
        self._stage.show(self)

    def leave(self) -> None:
        self._stage.remove(self)

    def undecided(self) -> list[Point]:
        return []  # Crops are not selected one by one.

    def accept_and_go_on(self) -> None:
        if self._crops is None or not self._page:
            return
        unseen = [p for p in self._page if p.status == Status.PROPOSED or p.unreviewed]
        end = self._crops.ids.index(self._page[-1].id) + 1
        with self._workspace.editing(only_points=True) as study:
            review.decide(study, unseen, Status.ACCEPTED)
            self._start = end
            if end == len(self._crops.ids):
                self._asked = None

    def return_to(self, changes: Sequence[Change]) -> None:
        touched = {change.key for change in changes if change.table == Point.table}
        ids = self._crops.ids if self._crops else []
        if touched.isdisjoint(ids):
            self._asked = None
        elif touched.isdisjoint(point.id for point in self._page):
            first = next(place for place, point_id in enumerate(ids) if point_id in touched)
            self._start = max(first - (first - self._start) % self.tiles.capacity, 0)
        self._refresh()

    def _refresh(self) -> None:
        study, role = self._workspace.study, self._points.role
        if study is None or not self.is_shown:
            self._crops, self._asked, self._page = None, None, []
            return
        # Turning blind cancels the job. A rule that is learned on the way waits for the next crops.
        rule = study.rule(role)
        threshold = None if rule.learned else rule.threshold
        wanted = study.file, role, rule.model, threshold, self._workspace.is_counting_blind
        revision = study.history.revision
        may_have_more = self._crops and not self._page_now() and revision != self._asked_at
        if wanted != self._asked or may_have_more:
            self._crops, self._asked, self._asked_at = None, wanted, revision
            self._workspace.run_latest(
                "Preparing the gallery", least_certain_crops, study, role, then=self._receive
            )
        self._page = self._page_now()
        self._draw(rule.threshold)
        self.changed.emit()

    def _page_now(self) -> list[Point]:
        assert self._workspace.study is not None
        ids = self._crops.ids[self._start :][: self.tiles.capacity] if self._crops else []
        stored = {point.id: point for point in self._workspace.study.points_with_ids(ids)}
        return [stored[point_id] for point_id in ids if point_id in stored]

    def _receive(self, crops: Crops) -> None:
        if self.is_shown:
            self._crops, self._start = crops, 0
            if crops.problems:
                self._workspace.tell_outcome(Outcome("", crops.problems))
            self._refresh()

    def _draw(self, threshold: float) -> None:
        crops, subject = self._crops, self._points.subject
        if crops is None or not self._page:
            if crops:
                self.tiles.when_empty = f"No {subject.noun} is left to show."
            elif self._workspace.jobs.is_busy:
                self.tiles.when_empty = "Preparing the gallery…"
            else:
                self.tiles.when_empty = "The gallery was not prepared. Open it again to retry."
            self.tiles.show_tiles([])
            self._hint.clear()
            return
        levels = dict(zip(crops.ids, crops.levels, strict=True))
        contrast = painting.Contrast(0, 1 / self._seeing.gain, 0.8)
        self.tiles.shows_marks = self._seeing.shows_marks
        self.tiles.mark_share = subject.radius_um / crops.width_um
        self.tiles.show_tiles(
            [
                Tile(
                    point.id,
                    painting.picture(contrast.levels(levels[point.id])),
                    "" if point.score is None else f"{point.score:.2f}",
                    point_style.ACCEPTED.colour
                    * (point.is_counted and not awaits_a_look(point, threshold)),
                    is_struck=point.status == Status.REJECTED,
                )
                for point in self._page
            ]
        )
        self._hint.setText(
            f" {self._start + 1:,} to {self._start + len(self._page):,} of {crops.waiting:,}, with "
            f"their confidence. Click each that is not a {subject.noun}, then press "
            f"{Key.ACCEPT_AND_GO_ON.label}. Right-click to see one in its image. "
            f"Crops are {crops.width_um:g} µm wide."
        )

    def _on_page(self, point_id: int) -> Point:
        return next(point for point in self._page if point.id == point_id)

    def _toggle(self, point_id: int) -> None:
        point = self._on_page(point_id)
        status = Status.ACCEPTED if point.status == Status.REJECTED else Status.REJECTED
        with self._workspace.editing(only_points=True) as study:
            review.decide(study, [point], status)

    def _show_in_image(self, point_id: int) -> None:
        point = self._on_page(point_id)
        self.leave()
        self._workspace.show(point.image_id)
        self._sought = point
        self._go_to_sought()

    def _go_to_sought(self) -> None:
        """Once its image has been read."""
        if self._sought and self._points.layer is not None:
            point, self._sought, image = self._sought, None, self._workspace.image
            if image and image.id == point.image_id:
                self._main_window.part(Reviewer).go_to(point)
                self._main_window.part(Reviewer).zoom_in()
