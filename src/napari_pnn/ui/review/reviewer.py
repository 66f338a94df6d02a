"""Reviewing points from the keyboard, and undo and redo."""

from collections.abc import Callable, Sequence

import numpy as np
from qtpy.QtWidgets import QWidget

from napari_pnn.study.history import Change, History, Step
from napari_pnn.study.records import Image, Point, Position, Status
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.stage import Stage
from napari_pnn.ui.shell import internals, questions, recent
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.points import review


class ReviewView(QWidget):
    """A way to review other than on the image. While it is on the stage, the keys act on it."""

    def undecided(self) -> list[Point]:
        """Those that it shows."""
        raise NotImplementedError

    def accept_and_go_on(self) -> None:
        raise NotImplementedError

    def return_to(self, changes: Sequence[Change]) -> None:
        """Show what has just been undone or redone."""
        raise NotImplementedError

    def leave(self) -> None:
        """Give way to the image."""
        raise NotImplementedError


class Reviewer:
    """The actions behind the review keys and buttons. They act on the selected points."""

    def __init__(self, main_window: MainWindow) -> None:
        workspace, image_layer = main_window.workspace, main_window.image
        self._workspace = workspace
        self._image_layer = image_layer
        self._points = main_window.part(PointLayer)
        self._stage = main_window.part(Stage)
        self._visited: set[int] = set()
        self._has_zoomed = False
        self.least_certain_first = recent.chosen("least certain first", False)
        image_layer.replaced.connect(self._start_afresh)
        for key, action in {
            Key.ADD: self.start_adding,
            Key.SELECT: self.start_selecting,
            Key.NEXT_POINT: self.next_point,
            Key.ACCEPT: self.accept,
            Key.REJECT: self.reject,
            Key.ACCEPT_SHOWN: self.accept_shown,
            Key.ACCEPT_AND_GO_ON: self.accept_and_go_on,
            Key.COMPLETE: self.toggle_complete,
            Key.UNDO: self.undo,
            Key.REDO: self.redo,
            Key.NEXT_IMAGE: lambda: workspace.step(1),
            Key.PREVIOUS_IMAGE: lambda: workspace.step(-1),
        }.items():
            bind(workspace.viewer, key, action)

    @property
    def view(self) -> ReviewView | None:
        content = self._stage.content
        return content if isinstance(content, ReviewView) else None

    @property
    def undecided(self) -> list[Point]:
        """Those that the keys walk through: the view's, or else all of the image's."""
        if self._stage.content is None:
            return _proposed(self._points.rows)
        image, shown = self._workspace.image, self.view.undecided() if self.view else []
        return [point for point in shown if image and point.image_id == image.id]

    def start_adding(self) -> None:
        self._use_tool("add")

    def start_selecting(self) -> None:
        self._use_tool("select")

    def set_order(self, least_certain_first: bool) -> None:
        self.least_certain_first = least_certain_first
        recent.choose("least certain first", least_certain_first)

    def next_point(self, start: Position | None = None) -> None:
        """Go to the next undecided point. Those that were passed over come round last."""
        if not (image := self._image()):
            return
        selected, undecided = self._points.chosen, self.undecided
        waiting = [point for point in undecided if point.id not in self._visited]
        if not waiting:
            self._visited.clear()
            waiting = [point for point in undecided if point not in selected] or undecided
        if not waiting:
            self._points.select([])
            self._workspace.tell("No undecided point is left here. Add any that were missed.")
            return
        if self.least_certain_first:  # All have passed the threshold; the lowest is nearest it.
            point = min(waiting, key=lambda point: point.score or 0)
        elif start or selected:
            point = review.nearest(image, waiting, start or selected[0].position)
        else:  # The surest one shows what to look for, and lies among others.
            point = max(waiting, key=lambda point: point.score or 0)
        self._visited.add(point.id)
        self.go_to(point)
        self.zoom_in()

    def accept(self) -> None:
        self._decide(Status.ACCEPTED)

    def reject(self) -> None:
        self._decide(Status.REJECTED)

    def accept_shown(self) -> None:
        """Only what is on the screen: not other planes, nor what lies beyond its edges."""
        if not self._image():
            return
        on_image = self._stage.content is None
        shown = _proposed(self._points.on_screen) if on_image else self.undecided
        with self._workspace.editing(only_points=True) as study:
            review.decide(study, shown, Status.ACCEPTED)
        if not self._workspace.message_is_error:
            left = len(_proposed(self._points.rows))
            rest = f" Still undecided elsewhere in this image: {left:,}." * bool(left)
            self._workspace.tell(f"Accepted {counted(len(shown), 'point')} in view.{rest}")

    def accept_and_go_on(self) -> None:
        if self.view:
            self.view.accept_and_go_on()

    def toggle_complete(self) -> None:
        if not (image := self._image()):
            return

        def complete(rest: Status | None = None) -> None:
            with self._workspace.editing() as study:
                review.mark_complete(study, image, rest)

        study = self._workspace.study
        assert study is not None
        if image.complete:
            with self._workspace.editing():
                review.mark_incomplete(study, image)
        elif count := sum(len(review.undecided(study, image, role)) for role in image.roles):
            questions.ask_about_undecided(self._workspace.window, "This image", count, complete)
        else:
            complete()

    def undo(self) -> None:
        self._travel(History.undo, "Undone", "Nothing to undo.")

    def redo(self) -> None:
        self._travel(History.redo, "Redone", "Nothing to redo.")

    def go_to(self, point: Point) -> None:
        """Turn to its plane, put it in the middle, and make it the current point."""
        self.look_at(point.position)
        self._points.select([point], as_current=True)

    def look_at(self, position: Position) -> None:
        viewer, layer = self._workspace.viewer, self._image_layer.layer
        if layer is not None:
            z, y, x = position
            world = np.array(layer.data_to_world((round(z), y, x)[-layer.ndim :]))
            viewer.dims.set_point(range(viewer.dims.ndim - len(world), viewer.dims.ndim), world)
            viewer.scene.camera.center = tuple(
                world[np.array(viewer.dims.displayed) - viewer.dims.ndim]
            )

    def zoom_in(self) -> None:
        """Once in each image. After that, the zoom is the user's."""
        if not self._has_zoomed:
            self._has_zoomed, camera = True, self._workspace.viewer.scene.camera
            camera.zoom = max(camera.zoom, self.zoom_for(self._points.subject.view_um))

    def zoom_for(self, height_um: float) -> float:
        """The zoom at which so much is in view."""
        return internals.canvas(self._workspace.viewer).height() / height_um

    def _start_afresh(self) -> None:
        self._visited, self._has_zoomed = set(), False

    def _use_tool(self, mode: str) -> None:
        if self.view:
            self.view.leave()
        self._points.activate(mode)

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
        workspace, view = self._workspace, self.view
        if workspace.study is None or workspace.is_rating_blind:
            return
        step, image_id = None, workspace.image.id if workspace.image else None
        with workspace.editing() as study:
            if view:  # It goes from image to image by itself, and undo must follow it back.
                image_id = study.history.last_decided_image(undone=move is History.redo)
            step = move(study.history, image_id)
            workspace.tell(f"{did}: {step.action}" if step else none)
        if step is None:
            return
        if step.image_id and (workspace.image is None or workspace.image.id != step.image_id):
            workspace.show(step.image_id)
        changes = workspace.study.history.changes(step)
        touched = {change.key for change in changes if change.table == Point.table}
        if view:
            view.return_to(changes)
        elif len(touched) == 1 and (rows := [p for p in self._points.rows if p.id in touched]):
            self.go_to(rows[0])


def _proposed(points: Sequence[Point]) -> list[Point]:
    return [point for point in points if point.status == Status.PROPOSED]
