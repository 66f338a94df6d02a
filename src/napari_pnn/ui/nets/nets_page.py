"""The page on which nets are marked, looked at, tagged, counted and clustered."""

from collections import Counter
from functools import partial

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, SpinBox, Widget
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from napari_pnn.report.pattern_colours import pattern_colour
from napari_pnn.study.records import Kind
from napari_pnn.ui.nets.hnd_bars import HndBars
from napari_pnn.ui.nets.net_overlays import KEYPOINTS, LINKS, OUTLINES, NetOverlays
from napari_pnn.ui.nets.net_shapes import NetShapeLayer
from napari_pnn.ui.nets.region_box import RegionBox
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.review.seeing import SeeingBar
from napari_pnn.ui.review.tagging import TagBar
from napari_pnn.ui.shell.docks import RATING
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.keys import Key
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.shell.settings_form import SettingsForm
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.nets.intensity import MEAN, MeasuredNet
from napari_pnn.workflows.nets.patterns import sort_into_patterns

_OVERLAYS = {
    KEYPOINTS: ("Keypoints", "The bright knots of the mesh"),
    LINKS: ("Links", "A line from each keypoint to its nearest neighbours"),
    OUTLINES: ("Patterns", "A frame around each net, in the colour of its pattern"),
}


class NetViewPage(Panel):
    title = "Nets"
    is_blind_safe = True

    def build(self) -> None:
        self._has_fields = self.workspace.holds(Kind.FIELDS)
        self._images = ImageBar(self)
        self.row(self._images)
        self.heading("1. Nets")
        self._build_nets()
        self._regions = RegionBox(self.main_window) if self._has_fields else None
        if self._regions:
            self.heading("2. Regions")
            self.row(self._regions)

        self.heading(f"{2 + self._has_fields}. Patterns")
        self._cluster = self.button(
            "Find patterns", self._find_patterns, tip="Sort all nets by their HND"
        )
        self._rate = self.button("Rate blind…", lambda: self.main_window.show_dock(RATING))
        self.row(self._cluster, self._rate)
        self._patterns = QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.row(self._patterns)
        self.settings = SettingsForm(self.workspace, "Settings for the whole study", _fields())
        self.row(self.settings)

    def _build_nets(self) -> None:
        main_window, overlays = self.main_window, self.main_window.part(NetOverlays)
        if self._has_fields:
            reviewer, tip = main_window.part(Reviewer), "Click in the middle of each"
            self._mark = self.button("Mark nets", reviewer.start_adding, Key.ADD, tip)
            select = self.button("Select", reviewer.start_selecting, Key.SELECT)
            self.row(self._mark, select, self.button("Undo", reviewer.undo, Key.UNDO))
        self._tags = TagBar(self)
        self.row(self._tags)
        self.row(
            *(
                self.switch(title, overlays.visible[name], partial(overlays.set_visible, name), tip)
                for name, (title, tip) in _OVERLAYS.items()
            )
        )
        self._shapes = main_window.part(NetShapeLayer)
        tip = "Where intensity is measured. Drag a shape, or press 4 to move its corners"
        self._outline = self.switch("Outline", False, self._show_outline, tip)
        self._reset = self.button("Reset outline", self._shapes.reset, tip="Back to automatic")
        self.row(self._outline, self._reset)
        self.row(SeeingBar(self))
        self._net = self.label()
        self._net.setToolTip("Intensity: the mean in the outline less the background's, of 255")
        self.bars = HndBars()
        self.row(self.bars)
        self._bars_caption = self.label()

    def set_active(self, is_active: bool) -> None:
        if not is_active:
            self._show_outline(False)
            if self._regions:
                self._regions.set_active(False)

    def refresh(self) -> None:
        self._images.refresh()
        self.settings.refresh()
        self.refresh_points()

    def refresh_points(self) -> None:
        overlays = self.main_window.part(NetOverlays)
        self._tags.refresh()
        self._reset.setEnabled(self._outline.isChecked())
        if self._regions:
            self._regions.refresh_points()
        self._show_net(overlays.current)
        sizes = sorted(Counter(overlays.pattern_of.values()).items())
        summary = " &nbsp; ".join(
            f"<b style='color:{pattern_colour(n)}'>■</b>&nbsp;{n}:&nbsp;{size:,}&nbsp;"
            f"net{'s' * (size != 1)}"
            for n, size in sizes
        )
        if sizes and not overlays.is_clustering_current:
            summary += "<br>⚠ Nets or settings have changed. Find them again."
        self._patterns.setText(summary)
        self._patterns.setVisible(bool(summary))
        if self._has_fields and not self.main_window.part(PointLayer).rows:
            highlight(self._mark, self)
        else:
            highlight(self._rate if overlays.is_clustering_current else self._cluster, self)

    def _show_net(self, current: MeasuredNet | None) -> None:
        study = self.workspace.study
        if current is None or study is None:
            hint = "Click in the middle of each net, or have them detected on the Review page."
            self._net.setText(hint * self._has_fields)
            self._bars_caption.clear()
            self.bars.set_values(np.zeros((0, 0)), "")
            return
        net, intensities, _ = current
        pattern = (
            None
            if net.point.excluded
            else self.main_window.part(NetOverlays).pattern_of.get(net.point.id)
        )
        parts = [counted(len(net.keypoints), "keypoint"), *[f"pattern {pattern}"] * bool(pattern)]
        lines = [", ".join([*parts, f"intensity {intensities['wfa_intensity']:.1f}"])]
        means = [f"{k.removeprefix(MEAN)} {v:,.1f}" for k, v in intensities.items() if MEAN in k]
        lines += [f"Mean grey: {', '.join(means)}"] * (len(means) > 1)
        lines += [f"⚠ {'; '.join(net.flags).capitalize()}"] * bool(net.flags)
        self._net.setText("\n".join(lines))
        self.bars.set_values(net.hnd, pattern_colour(pattern))
        reach_um = study.settings.reach_px * study.settings.working_pixel_um
        self._bars_caption.setText(
            "HND: how far each keypoint's nearest neighbours are, from near (light) to "
            f"{reach_um:.1f} µm (dark)."
        )

    def _show_outline(self, is_shown: bool) -> None:
        self._reset.setEnabled(is_shown)
        if is_shown:
            self._shapes.activate("select")
        else:
            self._shapes.set_shown(False)

    def _find_patterns(self) -> None:
        self.workspace.run("Finding patterns", sort_into_patterns, self.workspace.study)


def _fields() -> dict[str, Widget]:
    depths = [("from the files", None), *((f"{bits}-bit", bits) for bits in (8, 10, 12, 14, 16))]
    planes = [("marked plane", None), ("maximum", "max"), ("mean", "mean")]
    return {
        "patterns": SpinBox(label="Patterns", min=2, max=12),
        "projection": ComboBox(label="Z-stacks", choices=planes),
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
