"""Reviewing points from the keyboard, and undo and redo."""

from collections.abc import Callable

import numpy as np

from napari_pnn.study.history import History, Step
from napari_pnn.study.records import Image, Kind, Point, Position, Status
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.shell import internals, questions, recent
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.workflows.points import review

_SPINE_VIEW_UM, _NET_VIEW_UM = 24.0, 150.0


class Reviewer:
    """The actions behind the review keys and buttons. They act on the selected points."""

    def __init__(self, main_window: MainWindow) -> None:
        workspace, image_layer = main_window.workspace, main_window.image
        points = main_window.part(PointLayer)
        self._workspace = workspace
        self._image_layer = image_layer
        self._points = points
        self._visited: set[int] = set()
        self._has_zoomed = False
        self.least_certain_first = recent.chosen("least certain first", False)
        self.narrow: Callable[[list[Point]], list[Point]] = list  # to one dendrite's spines, say
        image_layer.replaced.connect(self._start_afresh)
        for key, action in {
            Key.ADD: self.start_adding,
            Key.SELECT: self.start_selecting,
            Key.NEXT_POINT: self.next_point,
            Key.ACCEPT: self.accept,
            Key.REJECT: self.reject,
            Key.ACCEPT_SHOWN: self.accept_shown,
            Key.COMPLETE: self.toggle_complete,
            Key.UNDO: self.undo,
            Key.REDO: self.redo,
            Key.NEXT_IMAGE: lambda: workspace.step(1),
            Key.PREVIOUS_IMAGE: lambda: workspace.step(-1),
        }.items():
            bind(workspace.viewer, key, action)

    @property
    def undecided(self) -> list[Point]:
        return self.narrow([p for p in self._points.rows if p.status == Status.PROPOSED])

    def start_adding(self) -> None:
        self._points.activate("add")

    def start_selecting(self) -> None:
        self._points.activate("select")

    def set_order(self, least_certain_first: bool) -> None:
        self.least_certain_first = least_certain_first
        recent.choose("least certain first", least_certain_first)

    def next_point(self, start: Position | None = None) -> None:
        """Go to the next undecided point. Those that were passed over come round last."""
        if not (image := self._image()):
            return
        selected = self._points.chosen
        waiting = [point for point in self.undecided if point.id not in self._visited]
        if not waiting:
            self._visited.clear()
            waiting = [point for point in self.undecided if point not in selected] or self.undecided
        if waiting:
            if self.least_certain_first:  # All have passed the threshold; the lowest is nearest it.
                point = min(waiting, key=lambda point: point.score or 0)
            elif start or selected:
                point = review.nearest(image, waiting, start or selected[0].position)
            else:  # The surest one shows what to look for, and lies among others.
                point = max(waiting, key=lambda point: point.score or 0)
            self._visited.add(point.id)
            self.go_to(point)
            if not self._has_zoomed:  # after that, the zoom is the user's
                self._has_zoomed, camera = True, self._workspace.viewer.scene.camera
                camera.zoom = max(camera.zoom, self.zoom_for(self._close_up_um()))
        else:
            self._points.select([])
            self._workspace.tell(
                "Nothing is left to decide. Add what was missed, then mark complete."
            )

    def accept(self) -> None:
        self._decide(Status.ACCEPTED)

    def reject(self) -> None:
        self._decide(Status.REJECTED)

    def accept_shown(self) -> None:
        if self._image():
            with self._workspace.editing(only_points=True) as study:
                review.decide(study, self.undecided, Status.ACCEPTED)

    def toggle_complete(self) -> None:
        if not (image := self._image()):
            return

        def complete(rest: Status | None = None) -> None:
            with self._workspace.editing() as study:
                review.mark_complete(study, image, rest)

        if image.complete:
            with self._workspace.editing() as study:
                review.mark_incomplete(study, image)
        else:
            self.settle_undecided("This image", complete)

    def settle_undecided(self, whose: str, complete: Callable[[Status | None], None]) -> None:
        """Complete something, having asked what becomes of any points that are undecided."""
        if not self.undecided:
            complete(None)
        else:
            questions.ask_about_undecided(
                self._workspace.window, whose, len(self.undecided), complete
            )

    def undo(self) -> None:
        self._travel(History.undo, "Undid", "Nothing to undo.")

    def redo(self) -> None:
        self._travel(History.redo, "Redid", "Nothing to redo.")

    def go_to(self, point: Point) -> None:
        """Turn to its plane, and put it in the middle with a ring around it."""
        viewer, layer = self._workspace.viewer, self._image_layer.layer
        assert layer is not None
        world = np.array(layer.data_to_world((round(point.z), point.y, point.x)[-layer.ndim :]))
        viewer.dims.set_point(range(viewer.dims.ndim - len(world), viewer.dims.ndim), world)
        viewer.scene.camera.center = tuple(
            world[np.array(viewer.dims.displayed) - viewer.dims.ndim]
        )
        self._points.select([point], ringed=True)

    def zoom_for(self, height_um: float) -> float:
        """The zoom at which so much is in view."""
        return internals.canvas(self._workspace.viewer).height() / height_um

    def _close_up_um(self) -> float:
        return _SPINE_VIEW_UM if self._workspace.holds(Kind.SPINES) else _NET_VIEW_UM

    def _start_afresh(self) -> None:
        self._visited, self._has_zoomed = set(), False

    def _image(self) -> Image | None:
        """The image under review, with its points in view."""
        self._points.activate()
        return self._workspace.image if self._points.layer is not None else None

    def _decide(self, status: Status) -> None:
        if not self._image():
            return
        if not (selected := self._points.chosen):
            self.next_point()
            return
        with self._workspace.editing(only_points=True) as study:
            review.decide(study, selected, status)
        if not self._workspace.message_is_error:
            self.next_point(selected[0].position)

    def _travel(
        self, move: Callable[[History, int | None], Step | None], did: str, none: str
    ) -> None:
        workspace = self._workspace
        if workspace.study is None or workspace.is_blind:
            return
        step = None
        with workspace.editing() as study:
            step = move(study.history, workspace.image.id if workspace.image else None)
            workspace.tell(f"{did}: {step.action}" if step else none)
        if step is None or step.image_id is None:
            return
        if workspace.image is None or workspace.image.id != step.image_id:
            workspace.show(step.image_id)
        touched = {c.key for c in workspace.study.history.changes(step) if c.table == "points"}
        if len(touched) == 1 and (rows := [p for p in self._points.rows if p.id in touched]):
            self.go_to(rows[0])
