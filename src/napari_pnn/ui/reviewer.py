"""Reviewing points from the keyboard, and undo and redo."""

from collections.abc import Callable

import numpy as np

from napari_pnn.study.history import History, Step
from napari_pnn.study.records import Image, Kind, Point, Position, Status
from napari_pnn.ui import internals, questions
from napari_pnn.ui.keys import Key, bind
from napari_pnn.ui.point_layer import PointLayer
from napari_pnn.ui.workspace import Workspace
from napari_pnn.workflows import review
from napari_pnn.workflows.outcome import counted

_CLOSE_UP_UM = {Kind.SPINES: 24.0, Kind.FIELDS: 150.0}
_TOP_LEFT = (0.0, 0.0, 0.0)


class Reviewer:
    """The actions behind the review keys and buttons. They act on the selected points."""

    def __init__(self, workspace: Workspace, points: PointLayer) -> None:
        self._workspace = workspace
        self._points = points
        self._visited: set[int] = set()
        self.least_certain_first = False
        self.narrow: Callable[[list[Point]], list[Point]] = list  # to one dendrite's spines, say
        for key, action in {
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

    def next_point(self, start: Position | None = None) -> None:
        """Go to the next undecided point. Those that were passed over come round last."""
        if not (image := self._image()):
            return
        selected = self._points.selected
        waiting = [point for point in self.undecided if point.id not in self._visited]
        if not waiting:
            self._visited.clear()
            waiting = [point for point in self.undecided if point not in selected] or self.undecided
        if waiting:
            if self.least_certain_first:  # All have passed the threshold; the lowest is nearest it.
                point = min(waiting, key=lambda point: point.score or 0)
            else:
                here = start or (selected[0].position if selected else _TOP_LEFT)
                point = review.nearest(image, waiting, here)
            self._visited.add(point.id)
            self._go_to(point)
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
            questions.choose(
                self._workspace.window,
                f"{whose} still has {counted(len(self.undecided), 'undecided point')}.",
                {
                    "Accept them": lambda: complete(Status.ACCEPTED),
                    "Reject them": lambda: complete(Status.REJECTED),
                },
            )

    def undo(self) -> None:
        self._travel(History.undo, "Undid", "Nothing to undo.")

    def redo(self) -> None:
        self._travel(History.redo, "Redid", "Nothing to redo.")

    def _image(self) -> Image | None:
        """The image under review, with its points in view."""
        self._points.activate()
        return self._workspace.image if self._points.layer is not None else None

    def _decide(self, status: Status) -> None:
        if not self._image():
            return
        if not (selected := self._points.selected):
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
            self._go_to(rows[0], zoom_in=False)

    def _go_to(self, point: Point, *, zoom_in: bool = True) -> None:
        viewer, layer, study = self._workspace.viewer, self._points.layer, self._workspace.study
        assert layer is not None and study is not None
        world = np.array(layer.data_to_world((round(point.z), point.y, point.x)[-layer.ndim :]))
        viewer.dims.set_point(range(viewer.dims.ndim - len(world), viewer.dims.ndim), world)
        camera = viewer.scene.camera
        camera.center = tuple(world[np.array(viewer.dims.displayed) - viewer.dims.ndim])
        if zoom_in and len(self._visited) == 1:  # after that, the zoom is the user's
            close_up = internals.canvas(viewer).height() / _CLOSE_UP_UM[study.kind]
            camera.zoom = max(camera.zoom, close_up)
        self._points.select([point])
