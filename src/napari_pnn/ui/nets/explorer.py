"""Keeping the patterns and their map up to date, and going from the map to the viewer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from napari_pnn.study.cache import digest
from napari_pnn.study.records import Kind
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.side_windows import SideWindow, close_side_windows, thumbnails
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.nets import exploring
from napari_pnn.workflows.nets.intensity import drawn_shapes
from napari_pnn.workflows.nets.patterns import pattern_inputs, stored_clustering

TOPIC = "patterns"
_MOST_IN_GALLERY = 60
_MAP_AFTER_MS = 600  # so that stepping through a setting does not wait for a map at each step
_CROPS_IN_VIEW = 2


class Explorer(QObject):
    """Outlives the Patterns page, so that coming back to it costs nothing."""

    changed = Signal()

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self.exploration: exploring.Exploration | None = None
        self.places: np.ndarray | None = None
        self._main_window = main_window
        self._workspace = main_window.workspace
        self._seen: tuple[Path, int] | None = None
        self._wanted = self._shown = ""
        self._awaited_point: int | None = None
        self._map_soon = QTimer(self, singleShot=True, interval=_MAP_AFTER_MS, timeout=self._map)
        main_window.image.replaced.connect(self._select_awaited)

    @property
    def is_current(self) -> bool:
        return self._shown == self._wanted and self.places is not None

    @property
    def is_working(self) -> bool:
        return self._workspace.jobs.is_busy or self._map_soon.isActive()

    def follow(self) -> None:
        """Once patterns have been found, find them again whenever what they rest on changes."""
        study = self._workspace.study
        assert study is not None
        earlier, self._seen = self._seen, (study.folder, study.history.revision)
        if earlier == self._seen:
            return
        if earlier and earlier[0] != study.folder:
            self.exploration = self.places = None
        sources = [(image.name, image.animal, image.group) for image in self._workspace.images]
        outlines = [shape.outline for shape in drawn_shapes(study)]  # The mesh is traced in them.
        wanted = digest(str(study.folder), pattern_inputs(study), sources, outlines)
        is_news, self._wanted = wanted != self._wanted, wanted
        if (is_news or self.exploration is None) and stored_clustering(study):
            self.explore()

    def explore(self) -> None:
        workspace, wanted = self._workspace, self._wanted

        def arrived(exploration: exploring.Exploration) -> None:
            if wanted != self._wanted:
                return
            earlier, self.exploration, self._shown = self.exploration, exploration, wanted
            if not (earlier and earlier.has_the_map_of(exploration)):
                self.places = None
            if self.places is None:
                self._map_soon.start(_MAP_AFTER_MS if earlier else 0)
            close_side_windows(workspace, TOPIC)
            workspace.refresh()

        self._map_soon.stop()
        self._submit("Finding patterns", exploring.explore_patterns, arrived)

    def show_net(self, point_id: int) -> None:
        if self.exploration is None:
            return
        nets, self._awaited_point = self.exploration.nets, point_id
        for image_id in nets.image_id[nets.id == point_id].tolist():
            self._workspace.show(image_id)
        self._select_awaited()

    def show_gallery(self, rows: np.ndarray) -> None:
        """The nets in these rows of the exploration, or a random choice if they are many."""
        workspace, exploration = self._workspace, self.exploration
        if exploration is None:
            return
        drawn = np.random.default_rng(0).permutation(rows)[:_MOST_IN_GALLERY]
        nets = exploration.nets.iloc[np.sort(drawn)].sort_values("pattern", kind="stable")
        labels = {
            net["id"]: f"{net['group']} {net['animal']}\nPattern {net['pattern']}".strip()
            for net in nets.to_dict("records")
        }
        title = f"A random {len(drawn)} of " * (len(drawn) < len(rows)) + counted(len(rows), "net")

        def show(pictures: dict[int, np.ndarray]) -> None:
            if exploration is self.exploration and not workspace.hides_identities:
                close_side_windows(workspace, TOPIC)
                shades = exploration.clustering.display_range
                view = thumbnails(pictures, labels, shades, self.show_net)
                window = SideWindow(workspace, TOPIC, f"{title}: click one to see it", view)
                window.resize(600, 570)
                window.show()

        workspace.run("Reading nets", exploring.net_pictures, workspace.study, nets, then=show)

    def _map(self) -> None:
        exploration = self.exploration

        def arrived(places: np.ndarray) -> None:
            if exploration is self.exploration:
                self.places = places
                self.changed.emit()

        if exploration and not self._workspace.hides_identities:
            self._submit("Drawing the map", exploring.map_nets, arrived, exploration)

    def _submit(
        self, title: str, work: Callable[..., Any], then: Callable[[Any], None], *args: object
    ) -> None:
        self._workspace.run_latest(title, work, self._workspace.study, *args, then=then)

    def _select_awaited(self) -> None:
        """The image may take a moment to load."""
        workspace, reviewer = self._workspace, self._main_window.part(Reviewer)
        study, image = workspace.study, workspace.image
        if not (self._awaited_point and study and image) or self._main_window.image.layer is None:
            return
        awaited, self._awaited_point = self._awaited_point, None
        for point in (point for point in study.points(image) if point.id == awaited):
            reviewer.go_to(point)
            if study.kind is Kind.FIELDS:  # a cropped net fills the view as it is
                in_view_um = _CROPS_IN_VIEW * study.settings.crop_um
                workspace.viewer.scene.camera.zoom = reviewer.zoom_for(in_view_um)
