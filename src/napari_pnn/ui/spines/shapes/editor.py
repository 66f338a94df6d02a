"""The shapes of the open study's spines, and the actions that correct them."""

from enum import Enum, auto

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_pnn.spines.morphology.measures import Shape
from napari_pnn.spines.morphology.outlines import Outline
from napari_pnn.spines.morphology.types import FILOPODIUM, MUSHROOM, STUBBY, THIN
from napari_pnn.study.records import Image, Kind, Point, Status
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.workflows.points.tags import tag_points
from napari_pnn.workflows.spines.measuring import Site, SpineShapes, shapes_at, sites_of
from napari_pnn.workflows.spines.shapes import correct_spine, reset_spines

TYPE_KEYS = {
    MUSHROOM: Key.MUSHROOM,
    STUBBY: Key.STUBBY,
    THIN: Key.THIN,
    FILOPODIUM: Key.FILOPODIUM,
}
TYPE_COLOURS = {MUSHROOM: "#E69F00", STUBBY: "#56B4E9", THIN: "#00C08B", FILOPODIUM: "#E583C0"}
NO_TYPE_COLOUR = "#B0B0B0"
_AT_A_TIME = 1000  # spines a job, so that a correction never waits long for its turn
_HANDLE_PX = 9
_SPINE_UM = 0.8


class Handle(Enum):
    BASE = auto()
    TIP = auto()
    HEAD = auto()


def handles_of(outline: Outline) -> list[tuple[Handle, np.ndarray]]:
    """With their y, x in µm."""
    ends = [(Handle.BASE, outline.axis[0, 1:]), (Handle.TIP, outline.axis[-1, 1:])]
    return ends + [(Handle.HEAD, place) for place in outline.head_callipers]


def lines_of(outline: Outline) -> list[np.ndarray]:
    """The outline, the axis and the head's diameter, as paths of y, x in µm."""
    closed = np.vstack([outline.polygon, outline.polygon[:1]])
    return [closed, outline.axis[::4, 1:], outline.head_callipers]


class ShapeEditor(QObject):
    """Get it from `MainWindow.part`. It measures only while active, but its keys always work."""

    changed = Signal()
    dragged = Signal()
    """Only the outline under the mouse has changed."""

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self.points: dict[int, Point] = {}
        """The accepted and undecided spines of the whole study, by id."""
        self.shapes: SpineShapes | None = None
        self.picked: set[int] | None = None
        """While a view of the whole study is shown, the ids that are selected in it."""
        self.problems: list[str] = []
        self._main_window = main_window
        self._workspace = workspace = main_window.workspace
        self._layer = main_window.part(PointLayer)
        self._is_active = self._is_measuring = self._is_paused = False
        self._measured: dict[Site, Shape] = {}
        self._failed: set[Site] = set()
        self._image_keys: dict[int, object] = {}
        self._previews: dict[int, Outline] = {}
        self._on_its_way: Point | None = None
        workspace.changed.connect(self._reload)
        workspace.points_changed.connect(self._update)
        workspace.jobs.changed.connect(self._notice_cancel)
        self._layer.drawn.connect(self._arrive)
        for name, key in TYPE_KEYS.items():
            bind(main_window.viewer, key, lambda name=name: self.set_type(name))  # type: ignore[misc]

    @property
    def here(self) -> list[Point]:
        """The spines of the current image."""
        image = self._workspace.image
        return [point for point in self.points.values() if image and point.image_id == image.id]

    @property
    def chosen(self) -> list[Point]:
        if self.picked is None:
            return [point for point in self._layer.chosen if point.status != Status.REJECTED]
        return [self.points[number] for number in self.picked if number in self.points]

    @property
    def unmeasured(self) -> list[Site]:
        sites = self.shapes.sites.values() if self.shapes else ()
        return [site for site in sites if site not in self._measured and site not in self._failed]

    @property
    def is_paused(self) -> bool:
        return self._is_paused and bool(self.unmeasured)

    def set_active(self, is_active: bool) -> None:
        self._is_active, self._is_paused, self.picked = is_active, False, None
        self._failed, self.problems = set(), []
        self._reload()

    def resume(self) -> None:
        self._is_paused = False
        self._measure()

    def outline_of(self, point: Point) -> Outline | None:
        """A stand-in is shown only for the selected spine, whose handles then lie on it."""
        shape = self.shapes.shape_of(point) if self.shapes and point.id in self.points else None
        is_shown = shape and (shape.is_outlined or point in self.chosen)
        return self._previews.get(point.id, shape.outline if shape and is_shown else None)

    def colour_of(self, point: Point) -> str:
        name = self.shapes.type_of(point) if self.shapes else ""
        return TYPE_COLOURS.get(name, NO_TYPE_COLOUR)

    def go_to(self, point: Point) -> None:
        """On whichever image it is."""
        self._on_its_way, image = point, self._workspace.image
        if image and image.id == point.image_id:
            self._layer.activate("pan_zoom")
            self._arrive()
        else:
            self._workspace.show(point.image_id)

    def select_near(self, points: list[Point], place_um: np.ndarray) -> None:
        def apart_um(point: Point) -> float:
            own_um = np.multiply(point.position, self._image_of(point).voxel_um)[1:]
            outline = self.outline_of(point)
            places = np.vstack([own_um, outline.axis[:, 1:]]) if outline else own_um[None]
            return np.linalg.norm(places - place_um, axis=1).min()

        nearest = sorted(points, key=apart_um)[:1]
        self._layer.select([point for point in nearest if apart_um(point) <= _SPINE_UM])

    def handle_at(self, place_um: np.ndarray, px_per_um: float) -> tuple[Point, Handle] | None:
        """Only a selected spine has handles, so that moving the view corrects nothing."""
        for point in self.chosen[:1]:
            if outline := self.outline_of(point):
                handles, places = zip(*handles_of(outline), strict=True)
                apart_px = np.linalg.norm(places - place_um, axis=1) * px_per_um
                if apart_px.min() <= _HANDLE_PX:
                    return point, handles[apart_px.argmin()]
        return None

    def drag(self, point: Point, handle: Handle, place_um: np.ndarray, is_released: bool) -> None:
        if not (self.shapes and (shape := self.shapes.shape_of(point))):
            return
        outline, pixel = shape.outline, place_um / self._image_of(point).voxel_um[1:]
        if handle is Handle.HEAD:
            width_um = max(outline.head_diameter_through(place_um), 0.05)
            shown = stored = {"head_diameter_um": width_um}
        else:
            shown, stored = ({handle.name.lower(): at.tolist()} for at in (place_um, pixel))
        self._previews[point.id] = outline.corrected(**shown)  # type: ignore[arg-type]
        self.dragged.emit()
        if is_released:
            with self._workspace.editing() as study:
                correct_spine(study, point, **stored)  # type: ignore[arg-type]

    def set_type(self, name: str) -> None:
        if points := self._chosen_or_ask():
            with self._workspace.editing(only_points=True) as study:
                tag_points(study, points, name)
                self.picked = self.picked and set()

    def reset(self) -> None:
        if points := self._chosen_or_ask():
            with self._workspace.editing() as study:
                reset_spines(study, points)
                self.picked = self.picked and set()

    def _chosen_or_ask(self) -> list[Point]:
        if not (self._workspace.holds(Kind.SPINES) and self._workspace.image):
            return []
        if not (points := self.chosen):
            self._workspace.tell("Select a spine first.")
        return points

    def _image_of(self, point: Point) -> Image:
        return next(image for image in self._workspace.images if image.id == point.image_id)

    def _arrive(self) -> None:
        point = self._on_its_way
        if point and any(one.id == point.id for one in self._layer.rows):
            self._on_its_way, reviewer = None, self._main_window.part(Reviewer)
            reviewer.go_to(point)
            camera = self._main_window.viewer.scene.camera
            camera.zoom = max(camera.zoom, reviewer.zoom_for(10))

    def _reload(self) -> None:
        study = self._workspace.study
        self.points, self.shapes = {}, None
        if not (study and self._is_active and self._workspace.holds(Kind.SPINES)):
            self._measured = {}
            self.changed.emit()
            return
        sites: dict[int, Site] = {}
        threshold, keys = study.rule().threshold, dict[int, object]()
        for image in study.images() if self._workspace.images else ():
            spines = [point for point in study.points(image) if _is_spine(point, threshold)]
            self.points |= {point.id: point for point in spines}
            sites |= sites_of(study, image, spines)
            keys[image.id] = study.folder, image.key
        is_current = {number: keys.get(number) == key for number, key in self._image_keys.items()}
        self._measured = {s: one for s, one in self._measured.items() if is_current.get(s.image_id)}
        self._image_keys = keys
        self._show(sites)

    def _update(self) -> None:
        """Setting a type must be quick, however large the study."""
        study, touched = self._workspace.study, self._workspace.touched_points
        if study and self.shapes:
            points, threshold = study.points_with_ids(touched), study.rule().threshold
            before = [self.points.get(point.id) for point in points]
            if len(points) == len(touched) and all(
                old and old.position == new.position and _is_spine(new, threshold)
                for old, new in zip(before, points, strict=True)
            ):
                self.points |= {point.id: point for point in points}
                self.changed.emit()
            else:
                self._reload()

    def _show(self, sites: dict[int, Site]) -> None:
        assert self._workspace.study is not None
        self.shapes = SpineShapes.of(self._workspace.study, self._measured, sites)
        self._previews = {
            number: outline
            for number, outline in self._previews.items()
            if number in sites and sites[number] not in self._measured
        }
        self._measure()
        self.changed.emit()

    def _measure(self) -> None:
        """The current image first. After Cancel, that image only."""
        study, image, due = self._workspace.study, self._workspace.image, self.unmeasured
        here = [site for site in due if image and site.image_id == image.id]
        batch = (here or ([] if self._is_paused else due))[:_AT_A_TIME]
        if not (study and batch) or self._is_measuring:
            return
        keys = self._image_keys

        def arrived(result: tuple[dict[Site, Shape], list[str]]) -> None:
            self._is_measuring = False
            measured, problems = result
            current = [s for s in batch if self._image_keys.get(s.image_id) == keys[s.image_id]]
            self._measured |= {site: measured[site] for site in current if site in measured}
            self._failed |= set(current) - measured.keys()
            self.problems += problems
            if self.shapes:
                self._show(dict(self.shapes.sites))

        self._workspace.run_latest("Measuring spines", shapes_at, study, batch, then=arrived)
        self._is_measuring = True

    def _notice_cancel(self) -> None:
        if self._is_measuring and not self._workspace.jobs.is_busy:
            self._is_measuring, self._is_paused = False, True
            self.changed.emit()


def _is_spine(point: Point, threshold: float) -> bool:
    return point.status == Status.ACCEPTED or point.is_undecided(threshold)
