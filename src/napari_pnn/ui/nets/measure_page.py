"""The page on which regions are drawn, and each net's measures are seen and corrected."""

import re
from functools import partial

import numpy as np
import pandas as pd
from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, SpinBox, Widget
from qtpy.QtWidgets import QSizePolicy

from napari_pnn.errors import InputError
from napari_pnn.report.pattern_colours import pattern_colour
from napari_pnn.study.records import Image, Kind
from napari_pnn.ui.nets.hnd_bars import HndBars
from napari_pnn.ui.nets.net_overlays import KEYPOINTS, LINKS, MESH, OUTLINES, NetOverlays
from napari_pnn.ui.nets.net_shapes import NetShapeLayer, RegionLayer, SurfaceTool
from napari_pnn.ui.review.reviewer import Reviewer
from napari_pnn.ui.review.seeing import SeeingBar
from napari_pnn.ui.review.tagging import TagBar
from napari_pnn.ui.shell import internals
from napari_pnn.ui.shell.image_bar import ImageBar
from napari_pnn.ui.shell.keys import Key
from napari_pnn.ui.shell.panel import Panel
from napari_pnn.ui.shell.questions import ask_text
from napari_pnn.ui.shell.settings_form import SettingsForm
from napari_pnn.ui.shell.table import Table
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.nets import mesh, regions
from napari_pnn.workflows.nets.intensity import MEAN
from napari_pnn.workflows.nets.regions import RegionSettings
from napari_pnn.workflows.nets.tables import density_table
from napari_pnn.workflows.nets.viewing import ViewedNet

_OVERLAYS = {
    OUTLINES: ("Outlines", "Where intensity is measured, in the colour of the net's pattern"),
    MESH: ("Mesh", "The wall (blue), its gaps (red) and holes (pink). Zoom in to see them"),
    KEYPOINTS: ("Keypoints", "The bright nodes of the mesh. Zoom in to see them"),
    LINKS: ("Links", "A line from each keypoint to its nearest neighbours"),
}
_LAYERS_EXAMPLE = "L1 100; L2/3 300; L4 450; L5 700; L6 1000"
_REGION_COLUMNS = {
    "region": "Region",
    "area_mm2": "mm²",
    "per_mm2_reviewed": "Reviewed",
    "per_mm2_automatic": "Automatic",
}


class MeasurePage(Panel):
    title = "Measure"
    is_blind_safe = True

    def build(self) -> None:
        internals.prepare_shapes()
        self._overlays = overlays = self.main_window.part(NetOverlays)
        self._shapes = self.main_window.part(NetShapeLayer)
        self._images = ImageBar(self)
        self.row(self._images)
        self.regions = RegionBox(self.main_window) if self.workspace.holds(Kind.FIELDS) else None
        if self.regions:
            self.heading("1. Regions")
            self.row(self.regions)
            self.heading("2. Nets")
        self.row(
            *(
                self.switch(title, overlays.visible[name], partial(overlays.set_visible, name), tip)
                for name, (title, tip) in _OVERLAYS.items()
            )
        )
        tip = "Drag it, or press 4 to move its corners. A shape drawn beside it is its background"
        self._outline = self.switch("Edit outline", False, self._edit_outline, tip)
        self._reset = self.button("Reset outline", self._shapes.reset, tip="Back to automatic")
        tip = "Click on a net to see its measures"
        select = self.button(
            "Select", self.main_window.part(Reviewer).start_selecting, Key.SELECT, tip
        )
        self.row(*[select] * bool(self.regions), self._outline, self._reset)
        self._tags = TagBar(self)
        self.row(self._tags)
        self._net = self.label()
        self._net.setToolTip(
            "Intensity: the mean of the stained pixels minus the background, on a scale of 0–255"
        )
        self.bars = HndBars()
        self.row(self.bars)
        self._bars_caption = self.label()
        self.row(SeeingBar(self))
        self.settings = SettingsForm(self.workspace, "Settings for the whole study", _fields())
        self.row(self.settings)

    def set_active(self, is_active: bool) -> None:
        if not is_active:
            self._edit_outline(False)
            if self.regions:
                self.regions.set_active(False)

    def refresh(self) -> None:
        self._images.refresh()
        self.settings.refresh()
        if self.regions:
            self.regions.refresh()
        self.refresh_points()

    def refresh_points(self) -> None:
        self._tags.refresh()
        self._reset.setEnabled(self._outline.isChecked())
        if self.regions:
            self.regions.refresh_points()
        self._show_net(self._overlays.current)

    def _show_net(self, current: ViewedNet | None) -> None:
        study, net = self.workspace.study, current and current.description
        has_hnd = bool(net and net.is_resolved)
        for widget in (self.bars, self._bars_caption):
            widget.setVisible(has_hnd)
        if current is None or net is None or study is None:
            self._net.setText("Select an accepted net to see its measures." * bool(self.regions))
            self.bars.set_values(np.zeros((0, 0)), "")
            return
        values = current.intensity.values
        pattern = self._overlays.pattern_of.get(net.point.id) if net.point.is_counted else None
        lines = [f"Intensity {values['wfa_intensity']:.1f} over {values['wfa_background']:.1f}"]
        means = [
            f"{k.removeprefix(MEAN)} {v:,.1f}" for k, v in values.items() if k.startswith(MEAN)
        ]
        # A channel's name may tell the group.
        if len(means) > 1 and not self.workspace.is_counting_blind:
            lines.append(f"Mean grey value: {', '.join(means)}")
        if current.mesh:
            lines += mesh.summary_lines(current.mesh)
        if has_hnd:
            lines.append(
                counted(len(net.keypoints), "keypoint") + f", pattern {pattern}" * bool(pattern)
            )
            self.bars.set_values(net.hnd, pattern_colour(pattern))
        lines += [f"⚠ {'; '.join(net.flags).capitalize()}"] * bool(net.flags)
        self._net.setText("\n".join(lines))
        reach_um = study.settings.reach_px * study.settings.working_pixel_um
        self._bars_caption.setText(
            "HND: how far each keypoint's nearest neighbours are, from near (light) to "
            f"{reach_um:.1f} µm (dark)."
        )

    def _edit_outline(self, is_shown: bool) -> None:
        self._reset.setEnabled(is_shown)
        self._overlays.show_ring(is_shown)
        if is_shown:
            self._shapes.activate("select")
        else:
            self._shapes.set_shown(False)


class RegionBox(Panel):
    def build(self) -> None:
        self.column.setContentsMargins(0, 0, 0, 0)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._layer = layer = self.main_window.part(RegionLayer)
        self._surface = self.main_window.part(SurfaceTool)
        self._counted: tuple[object, ...] = ()
        draw = self.button("Draw", layer.activate, tip="Drag around the region")
        self._edit = self.button(
            "Edit", lambda: layer.activate("select"), tip="Drag, or press Delete"
        )
        self._name = self.button("Name…", self._rename, tip="The selected one, or else the newest")
        self._import = self.button("Import…", self._import_file, tip="From Fiji or napari")
        self.row(draw, self._edit, self._name, self._import)
        self._pia = self.button(
            "", self._draw_or_delete_surface, tip="Drag along it, to measure depth from it"
        )
        self.row(self._pia, self.button("Layers…", self._ask_layers, tip="As bands of depth"))
        self._copiers = [
            self.button("Copy to next image", self._copy_to_next),
            self.button("Copy to all", lambda: self._copy(self.workspace.images)),
        ]
        self.row(*self._copiers)
        self.label("Area, and nets per mm²:")
        self.table = Table()
        self.table.setFixedHeight(120)
        self.row(self.table)
        fields = {
            "exclude_glass": CheckBox(text="Exclude glass and holes"),
            "depth_bin_um": FloatSpinBox(label="Depth bin (µm)", min=10, max=1000, step=10),
            "stained_threshold": FloatSpinBox(
                label="Stain threshold (0–255)", min=0, max=255, step=1
            ),
        }
        fields["stained_threshold"].native.setSpecialValueText("automatic")
        self.settings = SettingsForm(self.workspace, "Region settings", fields, RegionSettings)
        self.row(self.settings)

    def set_active(self, is_active: bool) -> None:
        self._counted = ()
        self._layer.set_shown(False)
        self._surface.stop()

    def refresh(self) -> None:
        study, image = self.workspace.study, self.workspace.image
        if study is None or image is None:
            return
        self.settings.refresh()
        # Choosing a file shows its folder.
        self._import.setEnabled(not self.workspace.is_counting_blind)
        has_regions, has_surface = (
            bool(study.shapes(r, image)) for r in (regions.REGION, regions.SURFACE)
        )
        for button in (self._edit, self._name):
            button.setEnabled(has_regions)
        for button in self._copiers:
            button.setEnabled((has_regions or has_surface) and len(self.workspace.images) > 1)
        self._pia.setText(f"{'Delete' if has_surface else 'Draw'} pial surface")

    def refresh_points(self) -> None:
        study, image = self.workspace.study, self.workspace.image
        if not (study and image) or (asked := (image.id, study.history.revision)) == self._counted:
            return
        self._counted = asked

        def arrived(table: pd.DataFrame) -> None:
            if self._counted is asked:
                # A name from Fiji may well hold that of the file.
                if self.workspace.is_counting_blind:
                    table["region"] = [f"{regions.UNNAMED} {number + 1}" for number in table.index]
                self.table.show_rows(table[list(_REGION_COLUMNS)].rename(columns=_REGION_COLUMNS))

        self.workspace.run_latest("Counting", density_table, study, image, then=arrived)

    def _rename(self) -> None:
        study, image = self.workspace.study, self.workspace.image
        assert study is not None
        shapes = self._layer.selected or study.shapes(regions.REGION, image)[-1:]

        def rename(name: str) -> None:
            with self.workspace.editing() as study:
                regions.rename_regions(study, shapes, name)

        used = [] if self.workspace.is_counting_blind else study.shapes(regions.REGION)
        names = dict.fromkeys(shape.name for shape in reversed(used) if shape.name)
        ask_text(self.workspace.window, "Which region is this?", list(names) or [""], rename)

    def _import_file(self) -> None:
        image = self.workspace.image
        if image and (
            file := self.ask_file("Import regions", "Regions (*.roi *.zip *.geojson *.csv)")
        ):
            with self.workspace.editing() as study:
                self.workspace.tell_outcome(regions.import_regions(study, image, file))

    def _draw_or_delete_surface(self) -> None:
        study, image = self.workspace.study, self.workspace.image
        if study and image and study.shapes(regions.SURFACE, image):
            with self.workspace.editing():
                regions.set_pial_surface(study, image, None)
        else:
            self._surface.start()

    def _ask_layers(self) -> None:
        assert self.workspace.study is not None
        layers = self.workspace.study.settings_for(RegionSettings).layers

        def store(text: str) -> None:
            with self.workspace.editing() as study:
                regions.set_layers(study, _parse_layers(text))

        present = "; ".join(f"{name} {depth:g}" for name, depth in layers)
        question = "Each layer's name, and the depth in µm at which it ends, for the whole study:"
        ask_text(self.workspace.window, question, [present or _LAYERS_EXAMPLE], store)

    def _copy_to_next(self) -> None:
        images = self.workspace.images
        assert self.workspace.image is not None
        following = images[images.index(self.workspace.image) + 1 :][:1]
        self._copy(following)
        for image in following:
            self.workspace.show(image.id)

    def _copy(self, targets: list[Image]) -> None:
        assert self.workspace.image is not None
        with self.workspace.editing() as study:
            self.workspace.tell_outcome(regions.copy_regions(study, self.workspace.image, targets))


def _parse_layers(text: str) -> list[tuple[str, float]]:
    entries = [entry.strip() for entry in re.split(r";|,\s", text) if entry.strip()]
    matches = [re.fullmatch(r"(.+?)[\s:]+([0-9]+(?:[.,][0-9]+)?) *(?:[µu]m)?", e) for e in entries]
    if not all(matches):
        raise InputError(f"Type each layer's name and depth, such as {_LAYERS_EXAMPLE}.")
    return [(match[1], float(match[2].replace(",", "."))) for match in matches if match]


def _fields() -> dict[str, Widget]:
    depths = [("from the files", None), *((f"{bits}-bit", bits) for bits in (8, 10, 12, 14, 16))]
    planes = [("marked plane", None), ("maximum", "max"), ("mean", "mean")]
    return {
        "patterns": SpinBox(label="Patterns", min=2, max=12),
        "projection": ComboBox(label="Z-stacks", choices=planes),
        "peak": FloatSpinBox(label="Peak threshold", min=0.1, max=50, step=0.1),
        "edge": FloatSpinBox(label="Edge threshold", min=1, max=100, step=1),
        "neighbours": SpinBox(label="Neighbours", min=1, max=20),
        "bins": SpinBox(label="Distance bins", min=1, max=20),
        "reach_px": FloatSpinBox(label="Max. distance (px)", min=2, max=400, step=1),
        "normalise": CheckBox(text="HND as shares, not counts"),
        "crop_um": FloatSpinBox(label="Crop (µm)", min=5, max=200, step=0.1),
        "working_pixel_um": FloatSpinBox(label="Working pixel (µm)", min=0.05, max=2, step=0.001),
        "bits": ComboBox(label="Bit depth", choices=depths),
    }
