"""Tagging and excluding the selected points, be they nets or spines, and showing both."""

import numpy as np
from napari import layers
from qtpy.QtCore import QObject
from qtpy.QtWidgets import QHBoxLayout, QWidget

from napari_pnn.study.records import Image, Kind, Point, Status
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.shell.image_layer import placement
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.shell.own_layer import OwnLayer
from napari_pnn.ui.shell.panel import Panel
from napari_pnn.ui.shell.questions import ask_text
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.points import tags

NOTES = "tags and exclusions"
_REASONS = ("out of focus", "cut off", "overlaps another", "damaged tissue", "saturated")
_EXCLUDED_COLOUR = "#D55E00"


class Tagger(QObject):
    """The actions behind the two keys. Get it from `MainWindow.part`; it then serves every page."""

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self._main_window = main_window
        self._workspace = main_window.workspace
        self._own: OwnLayer[layers.Points] = OwnLayer(main_window.viewer)
        self._shown: tuple[list[Point], list[str]] = [], []
        self._reasons = list(_REASONS)
        bind(main_window.viewer, Key.TAG, self.tag)
        bind(main_window.viewer, Key.EXCLUDE, self.toggle_exclusion)
        for signal in (main_window.image.replaced, main_window.part(PointLayer).drawn):
            signal.connect(self._draw)
        self._draw()

    @property
    def chosen(self) -> list[Point]:
        """The selected points. A cropped net needs no selecting."""
        points = self._main_window.part(PointLayer)
        return points.stored if self._workspace.holds(Kind.NETS) else points.chosen

    def tag(self) -> None:
        if points := self._or_ask_to_select(self.chosen):
            with self._workspace.editing(only_points=True) as study:
                tags.tag_points(study, points, tags.next_tag(study, points))

    def toggle_exclusion(self) -> None:
        self._main_window.image.resume()
        # Where the image cannot be read, no point can be selected, and all of them are meant.
        is_lost = self._main_window.image.layer is None
        accepted = [
            point
            for point in self._main_window.part(PointLayer).stored
            if point.status == Status.ACCEPTED
        ]
        points = self._or_ask_to_select(accepted if is_lost else self.chosen)

        def exclude(reason: str) -> None:
            with self._workspace.editing(only_points=True) as study:
                tags.exclude_points(study, points, reason)
                if not self._workspace.is_counting_blind or reason in _REASONS:
                    self._reasons = list(dict.fromkeys([reason, *self._reasons]))

        if not all(point.excluded for point in points):
            noun = self._main_window.part(PointLayer).subject.noun
            question = f"Why exclude {counted(len(points), noun)}? Choose a reason, or type one."
            reasons = _REASONS if self._workspace.is_counting_blind else self._reasons
            ask_text(self._workspace.window, question, reasons, exclude)
        elif points:
            with self._workspace.editing(only_points=True) as study:
                tags.include_points(study, points)

    def edit_choices(self) -> None:
        def store(text: str) -> None:
            with self._workspace.editing() as study:
                tags.set_tag_choices(study, text.split(","))

        if study := self._workspace.study:
            question = f"The tags that {Key.TAG.label} steps through, separated by commas:"
            ask_text(self._workspace.window, question, [", ".join(tags.tag_choices(study))], store)

    def note_on(self, point: Point) -> str:
        """Its tag, and why it is excluded. A typed reason could unblind."""
        reason = "" if self._workspace.is_counting_blind else f": {point.excluded}"
        return ", ".join(filter(None, [point.tag, point.excluded and f"excluded{reason}"]))

    def _or_ask_to_select(self, points: list[Point]) -> list[Point]:
        if not points and self._workspace.image:
            self._workspace.tell(
                "Select a point first: press 3 and click it, or right-click it on a dendrite."
            )
        return points

    def _draw(self) -> None:
        image = self._workspace.image
        noted = (
            self._main_window.part(PointLayer).noted
            if self._main_window.image.layer is not None
            else []
        )
        points = [point for point in noted if point.status == Status.ACCEPTED]
        shown = points, list(map(self.note_on, points))
        if shown == self._shown:
            return
        self._shown = shown
        if points and image:
            _fill(self._own.ensure(lambda: self._new_layer(image)), *shown)
        else:
            self._own.remove()

    def _new_layer(self, image: Image) -> layers.Points:
        where = placement(image)
        axes = len(where["scale"])
        radius_um = self._main_window.part(PointLayer).subject.radius_um
        below = (0, 1.4 * radius_um / image.pixel_um, 0)[-axes:]
        return layers.Points(
            name=NOTES,
            ndim=axes,
            size=0,
            features={"note": np.array([], object)},
            text={"string": "{note}", "size": 9, "translation": below},
            **where,
        )


class TagBar(QWidget):
    """The row of buttons that tag and exclude, for any page with points."""

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._tagger = tagger = panel.main_window.part(Tagger)
        tip = "Exclude it from every analysis, with a reason"
        self._exclude = panel.button("", tagger.toggle_exclusion, tip=tip)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        noun = "type" if panel.workspace.holds(Kind.SPINES) else "tag"
        tip = f"Of the selected point. Press again for the next {noun}"
        row.addWidget(panel.button(noun.capitalize(), tagger.tag, Key.TAG, tip))
        row.addWidget(panel.button(f"List of {noun}s…", tagger.edit_choices))
        row.addWidget(self._exclude)

    def refresh(self) -> None:
        chosen = self._tagger.chosen
        verb = "Include" if chosen and all(point.excluded for point in chosen) else "Exclude…"
        self._exclude.setText(f"{verb} ({Key.EXCLUDE.label})")


def _fill(layer: layers.Points, points: list[Point], notes: list[str]) -> None:
    layer.data = np.array([point.position[-layer.ndim :] for point in points])
    layer.selected_data = set()
    layer.features = {"note": notes}
    layer.text.color = [_EXCLUDED_COLOUR if point.excluded else "white" for point in points]
    layer.refresh_text()
    layer.editable = False
