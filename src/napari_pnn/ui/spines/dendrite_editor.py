"""The current image's dendrites, the one that is being worked on, and what can be done to it."""

from collections.abc import Callable, Sequence

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_pnn.spines import tracing
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Image, Kind, Point, Status, as_position
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.shell import questions
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.cohort.animals import calibrate
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.spines import editing
from napari_pnn.workflows.spines.layout import Layout, without_z_step


class DendriteEditor(QObject):
    """Get it from `MainWindow.part`. It reads the study only while it is active."""

    changed = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self.layout: Layout | None = None
        self.first_click: np.ndarray | None = None
        self.is_starting = False  # the next clicks make a new dendrite
        self._main_window = main_window
        self._workspace = main_window.workspace
        self._is_active = False
        self._chosen_id = 0
        self._workspace.changed.connect(self._reload)

    @property
    def current(self) -> Dendrite | None:
        """The one that was chosen or, if that is not in this image, the first still to do."""
        if self.layout is None or self.is_starting:
            return None
        order = sorted(self.layout.dendrites, key=lambda d: (d.id != self._chosen_id, d.complete))
        return next(iter(order), None)

    @property
    def still_to_do(self) -> list[Dendrite]:
        """The other incomplete ones, those after the current one first."""
        if self.layout is None or (current := self.current) is None:
            return []
        others = [one for one in self.layout.dendrites if one is not current]
        incomplete = [one for one in others if not self.layout.is_complete(one)]
        return sorted(incomplete, key=lambda one: (one.number < current.number, one.number))

    @property
    def waypoints(self) -> np.ndarray:
        if self.current:
            return self.current.waypoints
        return np.empty((0, 3)) if self.first_click is None else self.first_click[np.newaxis]

    def set_active(self, is_active: bool) -> None:
        self._is_active = is_active
        self._reload()

    def choose(self, dendrite: Dendrite | None) -> None:
        """None makes ready for a new one."""
        self._chosen_id = dendrite.id if dendrite else 0
        self.is_starting, self.first_click = dendrite is None, None
        self._main_window.part(PointLayer).select(
            []
        )  # or the next key would decide a spine of another one
        self.changed.emit()

    def choose_next(self) -> None:
        self.choose(self.still_to_do[0])

    def own(self, points: Sequence[Point]) -> list[Point]:
        """Those on the current dendrite, or all if there is none."""
        if self.layout and self.current:
            return self.layout.spines_on(self.current, points)
        return list(points)

    def add_waypoint(self, y: float, x: float) -> None:
        assert self.layout is not None
        new, waypoints = self._in_focus(y, x), self.waypoints
        if not self.layout.image.contains(as_position(new.tolist())):
            self._workspace.tell("Click inside the image.", is_error=True)
        elif len(waypoints) == 0:
            self.is_starting, self.first_click = True, new
        elif len(waypoints) == 1:
            self._trace(np.vstack([waypoints, new]))
        else:
            self._trace(tracing.with_waypoint(waypoints, self.layout.image.voxel_um, new))
        self.changed.emit()

    def move_waypoints(self, places: np.ndarray) -> None:
        """`places` has y, x for each waypoint. Those that moved go to the plane in view."""
        waypoints = self.waypoints
        for row in np.flatnonzero(~np.isclose(waypoints[:, 1:], places).all(axis=1)):
            waypoints[row] = self._in_focus(*places[row])
        if self.current:
            self._trace(waypoints)

    def remove_waypoints(self, rows: Sequence[int]) -> None:
        self.first_click = None
        if self.current:
            self._trace(np.delete(self.waypoints, rows, axis=0))
        self.changed.emit()

    def undo(self) -> None:
        """A first click is not stored yet, but it is the last thing that the user did."""
        if self.first_click is None:
            self._main_window.part(Reviewer).undo()
        else:
            self.remove_waypoints([0])

    def delete(self) -> None:
        if dendrite := self.current:
            with self._workspace.editing() as study:
                editing.delete_dendrite(study, dendrite)

    def toggle_complete(self) -> None:
        """Of the current dendrite or, where that leaves nothing to say, of the image."""
        dendrite, reviewer = self.current, self._main_window.part(Reviewer)
        if dendrite is None or self.layout is None or self.layout.image.complete:
            reviewer.toggle_complete()
            return
        self._chosen_id = dendrite.id

        def complete(rest: Status | None = None) -> None:
            with self._workspace.editing() as study:
                editing.mark_dendrite_complete(study, dendrite, rest)

        if dendrite.complete:
            with self._workspace.editing() as study:
                editing.mark_dendrite_incomplete(study, dendrite)
        else:
            reviewer.settle_undecided(f"Dendrite {dendrite.number}", complete)

    def _reload(self) -> None:
        workspace, before = self._workspace, self.layout and self.layout.image.id
        study, image = workspace.study, workspace.image
        self.layout = None
        if self._is_active and study and image and workspace.holds(Kind.SPINES):
            self.layout = Layout.of(study, image)
        if self.layout is None or self.layout.image.id != before:
            self.is_starting, self.first_click = False, None
        self.changed.emit()

    def _stack(self) -> np.ndarray:
        layer = self._main_window.image.layer
        assert layer is not None
        return layer.data if layer.ndim == 3 else layer.data[np.newaxis]

    def _in_focus(self, y: float, x: float) -> np.ndarray:
        layer, image = self._main_window.image.layer, self._workspace.image
        assert layer is not None and image is not None
        z, _, _ = as_position(layer.world_to_data(self._main_window.viewer.dims.point))
        return tracing.in_focus(self._stack(), image.voxel_um, np.array([image.plane_at(z), y, x]))

    def _trace(self, waypoints: np.ndarray) -> None:
        """Tracing is quick, and the pixels are at hand, so it does not queue behind other jobs."""
        image = self._workspace.image
        assert image is not None
        with self._workspace.editing() as study:
            self._chosen_id = editing.trace_dendrite(
                study, image, waypoints, replacing=self.current, stack=self._stack()
            ).id
            self.is_starting, self.first_click = False, None


def with_z_step(workspace: Workspace, images: Sequence[Image], then: Callable[[], object]) -> None:
    """Go on once every one of the images has a z step, asking for it if need be."""

    def answered(z_um: float) -> None:
        with workspace.editing() as study:
            calibrate(study, unknown, z_um=z_um)
        if not workspace.message_is_error:
            then()

    if unknown := without_z_step(images):
        cause = f"Lengths need the z step, which is unknown for {counted(len(unknown), 'stack')}."
        questions.ask_size(workspace.window, cause, "How many µm apart are the planes?", answered)
    else:
        then()
