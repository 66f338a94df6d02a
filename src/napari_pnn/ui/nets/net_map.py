"""The map of the nets as a widget: click a dot, or draw a loop around several."""

import numpy as np
import pandas as pd
from matplotlib.backend_bases import MouseButton, MouseEvent
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.widgets import LassoSelector
from napari.utils.theme import Theme
from qtpy.QtCore import Signal

from napari_pnn.report.pane import recolour
from napari_pnn.report.pattern_plots import animal_labels, draw_map
from napari_pnn.ui.shell.side_windows import plain_tip

_CLICK_PX = 8
_MOST_IN_LEGEND = 18


class NetMap(FigureCanvasQTAgg):
    clicked = Signal(int)  # a point's id
    lassoed = Signal(object)  # rows

    def __init__(self) -> None:
        super().__init__(Figure(layout="constrained"))
        self.axes = self.figure.add_subplot()
        self.marked: set[int] = set()
        self._nets = pd.DataFrame({"id": []})
        self._places = np.zeros((0, 2))
        self._ring = self.axes.scatter([], [])
        self._lasso = LassoSelector(
            self.axes, self._on_loop, props={"color": "#E69F00"}, button=MouseButton.LEFT
        )
        self.mpl_connect("motion_notify_event", self._on_hover)

    def plot(
        self,
        nets: pd.DataFrame,
        places: np.ndarray,
        colour_by: str,
        animal: str | None,
        theme: Theme,
    ) -> None:
        self._nets, self._places, ink = nets, places, theme.text.as_hex()
        for artist in filter(None, [*self.axes.collections, self.axes.get_legend()]):
            artist.remove()
        self.axes.ignore_existing_data_limits = True
        draw_map(self.axes, nets, places, colour_by, animal, _MOST_IN_LEGEND)
        self._ring = self.axes.scatter([], [], 150, "none", edgecolors=ink, linewidths=1.6)
        recolour(self.figure, ink)
        self.figure.set_facecolor(theme.background.as_hex())
        self._move_ring()

    def mark(self, point_ids: set[int]) -> None:
        """Ring the nets that the viewer shows."""
        if point_ids != self.marked:
            self.marked = point_ids
            self._move_ring()

    def _move_ring(self) -> None:
        self._ring.set_offsets(self._places[self._nets.id.isin(self.marked)])
        self.draw_idle()

    def _row_at(self, on_screen: np.ndarray) -> int | None:
        distances = np.hypot(*(self.axes.transData.transform(self._places) - on_screen).T)
        near = distances.min(initial=np.inf) <= _CLICK_PX * self.device_pixel_ratio
        return int(distances.argmin()) if near else None

    def _on_loop(self, vertices: list[tuple[float, float]]) -> None:
        on_screen = self.axes.transData.transform(vertices)
        if np.ptp(on_screen, axis=0).max() > _CLICK_PX * self.device_pixel_ratio:
            if len(rows := np.flatnonzero(Path(vertices).contains_points(self._places))):
                self.lassoed.emit(rows)
        elif (row := self._row_at(on_screen[0])) is not None:
            self.clicked.emit(int(self._nets.id.iloc[row]))

    def _on_hover(self, event: MouseEvent) -> None:
        if (row := self._row_at(np.array([event.x, event.y]))) is None:
            self.setToolTip("")
        else:
            net = self._nets.iloc[[row]]
            lines = net.image.item(), animal_labels(net).item(), f"Pattern {net.pattern.item()}"
            self.setToolTip(plain_tip("\n".join(lines)))
