"""The days of one site side by side, registered, with each spine's fate. Clicks mend links."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseButton, MouseEvent
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D
from napari.utils.theme import get_theme

from napari_pnn.report.pane import recolour
from napari_pnn.spines.turnover import Fate
from napari_pnn.ui.shell.workspace import Workspace
from napari_pnn.workflows.spines.days.sites import Registered
from napari_pnn.workflows.spines.days.time_series import TimeSeries, correct_link

_LOOKS = {
    Fate.STABLE: ("o", "#56B4E9", "stable"),
    Fate.GAINED: ("^", "#00C08B", "gained"),
    Fate.LOST: ("v", "#E69F00", "lost by the next day"),
    Fate.OUT_OF_VIEW: ("s", "#BBBBBB", "out of view on the other day"),
    Fate.NOT_REVIEWED: (".", "#BBBBBB", "not reviewed"),
    Fate.EXCLUDED: ("x", "#BBBBBB", "excluded"),
}
_CLICK_PX = 10
_HELP = (
    "Click a spine to see it on the other days. Then click one on a neighbouring day to link the "
    "two, or to part them.\nScroll to zoom, and drag with the right button to move."
)
Spot = tuple[int, int]
"""A day, and a row of its points."""


class DaysView(FigureCanvasQTAgg):
    def __init__(self, workspace: Workspace, registered: Registered) -> None:
        super().__init__(Figure())
        self.chosen: Spot | None = None
        self.places: list[np.ndarray] = []  # x, y in the first day's µm
        self._workspace, self._registered, self._study = workspace, registered, workspace.study
        self._marks: list[Line2D] = []
        self._grip: np.ndarray | None = None
        days = len(registered.site.days)
        self.panels: list[Axes] = list(self.figure.subplots(1, days, sharex=True, sharey=True))
        self.figure.subplots_adjust(0.005, 0.1, 0.995, 0.88, wspace=0.02)
        for day in reversed(range(days)):  # the first day comes last, and so sets the view
            self._draw_picture(day)
        self._add_legend()
        self.refresh()
        workspace.changed.connect(self.refresh)
        workspace.points_changed.connect(self.refresh)
        self.mpl_connect("button_press_event", self._on_press)
        self.mpl_connect("motion_notify_event", self._on_move)
        self.mpl_connect("scroll_event", self._on_scroll)

    def refresh(self) -> None:
        if self._study is not None and self._study is self._workspace.study:
            self.course = TimeSeries.of(self._study, self._registered)
            self.places = [
                self._aligned(day, np.reshape([point.position for point in points], (-1, 3)))
                for day, points in enumerate(one.points for one in self.course.days)
            ]
            self.chosen = None
            self._draw_marks()

    def _aligned(self, day: int, positions: np.ndarray) -> np.ndarray:
        places = positions * self._registered.site.images[day].voxel_um
        for warp in reversed(self._registered.warps[:day]):
            places = warp.inverse().rigid(places)
        return places[:, :0:-1]

    def _draw_picture(self, day: int) -> None:
        axes, picture = self.panels[day], self._registered.projections[day]
        origin, right, down = self._aligned(day, np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]]))
        placing = Affine2D.from_values(*(right - origin), *(down - origin), *origin)
        low, high = np.nanpercentile(picture[::2, ::2], [1, 99.5])
        axes.imshow(picture, "gray", vmin=low, vmax=high, transform=placing + axes.transData)
        height, width = np.multiply(picture.shape, self._registered.site.images[day].pixel_um)
        axes.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[], autoscale_on=False)
        axes.set_title(f"Day {self._registered.site.days[day]:g}", size=10)

    def _add_legend(self) -> None:
        keys = [
            Line2D([], [], marker=marker, color=colour, label=label, ls="", mfc="none")
            for marker, colour, label in _LOOKS.values()
        ]
        self.figure.legend(handles=keys, loc="upper center", ncols=len(keys), frameon=False)
        self.figure.text(0.5, 0.015, _HELP, ha="center", size=9)
        theme = get_theme(self._workspace.viewer.theme)
        recolour(self.figure, theme.text.as_hex())
        self.figure.set_facecolor(theme.background.as_hex())

    def _draw_marks(self) -> None:
        for mark in self._marks:
            mark.remove()
        self._marks, course = [], self.course
        chosen = course.tracks[self.chosen[0]][self.chosen[1]] if self.chosen else 0
        for day, (axes, places) in enumerate(zip(self.panels, self.places, strict=True)):
            sides = [each.later for each in course.intervals[:day][-1:]]
            sides += [each.earlier for each in course.intervals[day:][:1]]
            fates = np.array(sides, object)
            for fate, (marker, colour, _) in _LOOKS.items():
                has_it = (fates == fate).all(0) if fate is Fate.STABLE else (fates == fate).any(0)
                self._marks += axes.plot(*places[has_it].T, marker, c=colour, mfc="none", ms=8)
            same = np.equal(course.tracks[day], chosen)
            self._marks += axes.plot(*places[same].T, "o", c="white", mfc="none", ms=18, mew=2)
        self.draw_idle()

    def _on_press(self, event: MouseEvent) -> None:
        if event.inaxes is None:
            return
        self._grip = np.array([event.xdata, event.ydata])
        if event.button != MouseButton.LEFT:
            return
        day = self.panels.index(event.inaxes)
        on_screen = event.inaxes.transData.transform(self.places[day])
        distances = np.hypot(*(on_screen - np.array([event.x, event.y])).T)
        is_hit = distances.min(initial=np.inf) <= _CLICK_PX * self.device_pixel_ratio
        spot = (day, int(distances.argmin())) if is_hit else None
        if spot and self.chosen and abs(day - self.chosen[0]) == 1:
            self._mend(*sorted([spot, self.chosen]))
        else:
            self.chosen = spot
            self._draw_marks()

    def _mend(self, earlier: Spot, later: Spot) -> None:
        points = [day.points for day in self.course.days]
        is_linked = (earlier[1], later[1]) in self.course.intervals[earlier[0]].links
        one, other = points[earlier[0]][earlier[1]], points[later[0]][later[1]]
        self._workspace.show(other.image_id)  # so that Undo, which goes by the image, finds it
        with self._workspace.editing() as study:
            correct_link(study, one, other, is_same=not is_linked)

    def _on_move(self, event: MouseEvent) -> None:
        if event.inaxes and self._grip is not None and event.button is MouseButton.RIGHT:
            self._look(np.array([event.xdata, event.ydata]), self._grip, 1)

    def _on_scroll(self, event: MouseEvent) -> None:
        if event.inaxes:
            place = np.array([event.xdata, event.ydata])
            self._look(place, place, 0.8**event.step)

    def _look(self, source: np.ndarray, target: np.ndarray, scale: float) -> None:
        axes = self.panels[0]
        x, y = (np.array([axes.get_xlim(), axes.get_ylim()]).T - source).T * scale + target[:, None]
        axes.set(xlim=x, ylim=y)
        self.draw_idle()
