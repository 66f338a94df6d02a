"""The page on which nets are marked, looked at with their keypoints, and clustered."""

from collections import Counter
from functools import partial

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, SpinBox, Widget
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from napari_pnn.study.records import Kind
from napari_pnn.ui.docks import RATING
from napari_pnn.ui.docks.hnd_bars import HndBars
from napari_pnn.ui.docks.image_bar import ImageBar
from napari_pnn.ui.docks.panel import Panel, highlight
from napari_pnn.ui.docks.settings_form import SettingsForm
from napari_pnn.ui.keys import Key
from napari_pnn.ui.net_overlays import KEYPOINTS, LINKS, OUTLINES, pattern_colour
from napari_pnn.workflows.outcome import counted
from napari_pnn.workflows.patterns import analyse_nets


class NetViewPage(Panel):
    title = "Nets"
    is_blind_safe = True

    def build(self) -> None:
        bench, overlays = self.bench, self.bench.nets
        self._images = ImageBar(self)
        self.row(self._images)

        self.heading("1. Nets")
        self._mark = self.button(
            "Mark nets (2)", lambda: bench.points.activate("add"), tip="Click in the middle of each"
        )
        self._undo = self.button("Undo", bench.reviewer.undo, Key.UNDO)
        self.row(self._mark, self._undo)
        titles = {KEYPOINTS: "Keypoints", LINKS: "Links", OUTLINES: "Patterns"}
        self.row(
            *(
                self.switch(title, overlays.visible[name], partial(overlays.set_visible, name))
                for name, title in titles.items()
            )
        )
        self._net = self.label()
        self.bars = HndBars()
        self.row(self.bars)
        self._bars_caption = self.label()

        self.heading("2. Patterns")
        self._cluster = self.button("Find patterns", self._find_patterns)
        self.row(self._cluster)
        self._patterns = QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.row(self._patterns)
        self.settings = SettingsForm(self.workspace, "Settings for the whole study", _fields())
        self.row(self.settings)

        self.heading("3. Results")
        self._rate = self.button("Rate blind…", lambda: bench.show_dock(RATING))
        self.row(self._rate, self.button("Export nets…", self._export))

    def refresh(self) -> None:
        self._images.refresh()
        self.settings.refresh()
        for button in (self._mark, self._undo):
            button.setVisible(self.workspace.holds(Kind.FIELDS))
        self.refresh_points()

    def refresh_points(self) -> None:
        study, clustering = self.workspace.study, self.bench.nets.clustering
        assert study is not None
        self._show_net(clustering.pattern_of if clustering else {})
        is_current = clustering is not None and clustering.is_current(study)
        sizes = sorted(Counter(clustering.patterns if clustering else []).items())
        lines = [
            f"<b style='color:{pattern_colour(n)}'>■</b> Pattern {n}: {counted(size, 'net')}"
            for n, size in sizes
        ]
        if clustering and not is_current:
            lines.append("⚠ Nets or settings have changed. Find the patterns again.")
        self._patterns.setText("<br>".join(lines))
        unmarked = study.kind is Kind.FIELDS and not self.bench.points.rows
        highlight(self._mark if unmarked else self._rate if is_current else self._cluster, self)

    def _show_net(self, pattern_of: dict[int, int]) -> None:
        net, study = self.bench.nets.current, self.workspace.study
        if net is None or study is None:
            fields = self.workspace.holds(Kind.FIELDS)
            self._net.setText("Click in the middle of each net to mark and crop it." * fields)
            self._bars_caption.clear()
            self.bars.set_values(np.zeros((0, 0)), "")
            return
        pattern = pattern_of.get(net.point.id)
        parts = [counted(len(net.keypoints), "keypoint"), *[f"pattern {pattern}"] * bool(pattern)]
        self._net.setText(
            ", ".join(parts) + "".join(f"\n⚠ {flag.capitalize()}" for flag in net.flags)
        )
        self.bars.set_values(net.hnd, pattern_colour(pattern))
        reach_um = study.settings.reach_px * study.settings.working_pixel_um
        self._bars_caption.setText(
            f"HND: how far each keypoint's nearest neighbours are, from close (light) to "
            f"{reach_um:.1f} µm (dark)."
        )

    def _find_patterns(self) -> None:
        self.workspace.run("Finding patterns", analyse_nets, self.workspace.study)

    def _export(self) -> None:
        if out := self.ask_folder("Choose a folder for the results"):
            self.workspace.run("Analysing", analyse_nets, self.workspace.study, out)


def _fields() -> dict[str, Widget]:
    depths = [("from the files", None), *((f"{bits}-bit", bits) for bits in (8, 10, 12, 14, 16))]
    return {
        "patterns": SpinBox(label="Patterns", min=2, max=12),
        "peak": FloatSpinBox(label="Faintest keypoint", min=0.1, max=50, step=0.1),
        "edge": FloatSpinBox(label="Edge tolerance", min=1, max=100, step=1),
        "neighbours": SpinBox(label="Neighbours", min=1, max=20),
        "bins": SpinBox(label="Distance bins", min=1, max=20),
        "reach_px": FloatSpinBox(label="Reach (px)", min=2, max=400, step=1),
        "normalise": CheckBox(text="HND as shares, not counts"),
        "crop_um": FloatSpinBox(label="Crop (µm)", min=5, max=200, step=0.1),
        "working_pixel_um": FloatSpinBox(label="Working pixel (µm)", min=0.05, max=2, step=0.001),
        "bits": ComboBox(label="Bit depth", choices=depths),
    }
