"""The current image's dendrites, the one that is being worked on, and what can be done to it."""

from collections.abc import Callable, Sequence
from enum import Enum

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_pnn.spines import tracing
from napari_pnn.spines.centrelines import NO_DENDRITE
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Image, Kind, Point, Position, Status, as_position
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.shell import questions
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.cohort.animals import calibrate
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines import editing
from napari_pnn.workflows.spines.layout import WEIGHTS_OF_A_CLICK, Layout, without_z_step

_CLICK_REACH_UM = 3.0


class Tool(Enum):
    """What a click on the image does. Its value says so to the user."""

    WAYPOINT = "Click to add a waypoint to the yellow dendrite, or to extend it."
    SPLIT = "Click where a dendrite should be split."
    JOIN = "Click the dendrite to join to the yellow one."
    TRIM = "Click where the kept part should start. It runs towards the farther end."
    MOVE_SPINE = "Click the spine that belongs to another dendrite."
    SOMA = "Click the centre of the soma. A click on a marked one removes it."


class DendriteEditor(QObject):
    """Get it from `MainWindow.part`."""

    changed = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self.layout: Layout | None = None
        self.tool = Tool.WAYPOINT
        self.trim_um = 20.0
        self.first_click: np.ndarray | None = None
        self.is_starting = False  # the next clicks make a new dendrite
        self.spine_in_hand: Point | None = None
        self._main_window = main_window
        self._workspace = main_window.workspace
        self._chosen_id = 0
        self._workspace.changed.connect(self._reload)
        self._workspace.points_changed.connect(self._on_points)
        self._reload()

    @property
    def current(self) -> Dendrite | None:
        """The one that was chosen or, if that is not in this image, the first still to do."""
        if self.layout is None or self.is_starting:
            return None
        order = sorted(self.layout.dendrites, key=lambda d: (d.id != self._chosen_id, d.complete))
        return next(iter(order), None)

    @property
    def waypoints(self) -> np.ndarray:
        if self.current:
            return self.current.waypoints
        return np.empty((0, 3)) if self.first_click is None else self.first_click[np.newaxis]

    def choose(self, dendrite: Dendrite | None) -> None:
        """None makes ready for a new one."""
        self._chosen_id = dendrite.id if dendrite else 0
        self.is_starting, self.first_click = dendrite is None, None
        # Or the next key would decide a spine of another one.
        self._main_window.part(PointLayer).select([])
        self.changed.emit()

    def take(self, tool: Tool) -> None:
        """It also forgets what was half done."""
        self.tool, self.spine_in_hand = tool, None
        self.is_starting, self.first_click = False, None
        self.changed.emit()

    def click(self, y: float, x: float) -> None:
        """Use the tool at this pixel."""
        assert self.layout is not None
        layout, position = self.layout, as_position(self._in_focus(y, x).tolist())
        if not layout.image.contains(position):
            self._workspace.tell("Click inside the image.", is_error=True)
        elif self.tool is Tool.WAYPOINT:
            self._add_waypoint(np.array(position))
        elif self.tool is Tool.SOMA:
            with self._workspace.editing() as study:
                editing.mark_soma(study, layout.image, position)
        elif self.tool is Tool.MOVE_SPINE and self.spine_in_hand is None:
            self._pick_spine(layout.image, position)
        elif (number := layout.nearest(position, within_um=_CLICK_REACH_UM)) == NO_DENDRITE:
            self._workspace.tell("Click on the line of a dendrite.", is_error=True)
        else:
            self._use_tool_on(layout.dendrites[number], position)
        self.changed.emit()

    def label(self, column: str, text: str) -> None:
        if dendrite := self.current:
            self._chosen_id = dendrite.id
            with self._workspace.editing() as study:
                editing.label_dendrite(study, dendrite, text, column)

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
        dendrite, layout, study = self.current, self.layout, self._workspace.study
        if not (dendrite and layout and study) or (
            layout.image.complete and layout.is_complete(dendrite)
        ):
            self._main_window.part(Reviewer).toggle_complete()
            return
        self._chosen_id = dendrite.id

        def complete(rest: Status | None = None) -> None:
            with self._workspace.editing() as study:
                editing.mark_dendrite_complete(study, dendrite, rest)

        if dendrite.complete:
            with self._workspace.editing() as study:
                editing.mark_dendrite_incomplete(study, dendrite)
        elif undecided := layout.spines_on(dendrite, review.undecided(study, layout.image)):
            whose = f"Dendrite {dendrite.number}"
            questions.ask_about_undecided(self._workspace.window, whose, len(undecided), complete)
        else:
            complete()

    def _add_waypoint(self, new: np.ndarray) -> None:
        assert self.layout is not None
        waypoints = self.waypoints
        if len(waypoints) == 0:
            self.is_starting, self.first_click = True, new
        elif len(waypoints) == 1:
            self._trace(np.vstack([waypoints, new]))
        else:
            self._trace(tracing.with_waypoint(waypoints, self.layout.image.voxel_um, new))

    def _pick_spine(self, image: Image, position: Position) -> None:
        def apart_um(point: Point) -> float:
            offset = np.subtract(point.position, position) * image.voxel_um
            return float(np.linalg.norm(offset * WEIGHTS_OF_A_CLICK))

        points = self._main_window.part(PointLayer)
        nearest = min(points.rows, key=apart_um, default=None)
        if nearest is None or apart_um(nearest) > _CLICK_REACH_UM / 2:
            self._workspace.tell("Click on a marked spine.", is_error=True)
        else:
            self.spine_in_hand = nearest
            self._workspace.tell("")
            points.select([nearest], as_current=True)

    def _use_tool_on(self, dendrite: Dendrite, position: Position) -> None:
        current, spine, self.spine_in_hand = self.current, self.spine_in_hand, None
        assert current is not None
        self._chosen_id = current.id if self.tool is Tool.JOIN else dendrite.id
        with self._workspace.editing() as study:
            if self.tool is Tool.SPLIT:
                editing.split_dendrite(study, dendrite, position)
            elif self.tool is Tool.JOIN:
                editing.join_dendrites(study, current, dendrite, stack=self._stack())
            elif self.tool is Tool.TRIM:
                editing.trim_dendrite(study, dendrite, self.trim_um, position)
            elif spine:
                editing.move_spines(study, [spine], dendrite)

    def _reload(self) -> None:
        workspace, before = self._workspace, self.layout and self.layout.image.id
        study, image = workspace.study, workspace.image
        self.layout = None
        if study and image and workspace.holds(Kind.SPINES):
            self.layout = Layout.of(study, image)
        if self.layout is None or self.layout.image.id != before:
            self.is_starting, self.first_click, self.spine_in_hand = False, None, None
        self.changed.emit()

    def _on_points(self) -> None:
        if self.layout and self.layout.image.complete:  # which fibres are bare depends on them
            self._reload()

    def _stack(self) -> np.ndarray:
        stack = self._main_window.image.stack
        assert stack is not None
        return stack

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
