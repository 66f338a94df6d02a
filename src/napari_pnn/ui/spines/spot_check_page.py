"""Spot checks of spines: stretches of dendrite, each on the strip of ordinary review."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.history import Change
from napari_pnn.study.store import Study
from napari_pnn.ui.learning.spot_check_page import SpotCheckPage
from napari_pnn.ui.shell.keys import Key, bind
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.ui.spines.dendrite_editor import DendriteEditor
from napari_pnn.ui.spines.strip_review import StripReview
from napari_pnn.workflows.points.spot_checks import Unit, complete_unit
from napari_pnn.workflows.spines.layout import Layout
from napari_pnn.workflows.spines.spot_checks import Stretch, Stretches, spine_spot_checks
from napari_pnn.workflows.spines.strips import StraightDendrite

_CONTEXT_UM = 5.0


class StretchReview(StripReview):
    """A strip on which only one stretch counts."""

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window, how_to="Point at a spine to see it from the side.")
        self.stretch: Stretch | None = None

    @property
    def parts(self) -> int:
        return 1

    def return_to(self, changes: Sequence[Change]) -> None:
        """The page does."""

    def _prepare_next(self) -> None:
        """The next one is in another image."""
        if self.shown:
            self._loads = {key: v for key, v in self._loads.items() if key == self._key(self.shown)}

    def _straighten(self, layout: Layout, dendrite: Dendrite) -> StraightDendrite:
        whole = super()._straighten(layout, dendrite)
        points = [placed.point for placed in whole.points]
        own = Stretches(layout).points_on(self.stretch, points) if self.stretch else []
        return replace(whole, points=[p._replace(is_own=p.point in own) for p in whole.points])

    def _stretch(self, part: int) -> tuple[float, float]:
        """A strip's axis is stiffer than the centreline, so distances along them differ."""
        assert self.shown is not None
        assert self.stretch is not None
        layout = self.shown.layout
        line = layout.centrelines[layout.index(self.shown.dendrite)]
        ends = [np.interp(self.stretch.along_um, line.along_um, axis) for axis in line.points.T]
        start, end = self.shown.straightening.to_strip(np.transpose(ends) / layout.image.voxel_um)
        return start[0], end[0]

    def _present(self, layout: Layout, dendrite: Dendrite) -> None:
        super()._present(layout, dendrite)
        start, end = self.strip.counted = self._stretch(0)
        self.strip.stretch = start - _CONTEXT_UM, end + _CONTEXT_UM


class SpineSpotCheckPage(SpotCheckPage):
    survey = spine_spot_checks
    noun = "stretch"
    how_to = (
        "Look at the bright part only. Click a wrong mark to reject it, and a missed spine to "
        f"add it. {Key.STRIP.label} shows the stack."
    )

    def build(self) -> None:
        self.strips = self.main_window.part(StretchReview)
        self._editor = self.main_window.part(DendriteEditor)
        super().build()

    def set_active(self, is_active: bool) -> None:
        bind(self.main_window.viewer, Key.STRIP, self._toggle_stack if is_active else None)
        super().set_active(is_active)

    def present(self, unit: Unit | None) -> bool:
        layout, strips = self._editor.layout, self.strips
        exists = bool(layout and unit in Stretches(layout).lengths_um)
        if not exists or unit != strips.stretch:
            strips.set_active(False)
        if layout and exists and isinstance(unit, Stretch):
            strips.is_wanted |= unit != strips.stretch
            strips.stretch = unit
            self._editor.choose(next(d for d in layout.dendrites if d.id == unit.dendrite_id))
            strips.set_active(True)
        return exists

    def is_in_view(self) -> bool:
        if not self.strips.is_shown:
            self._show_strip()
            return False
        return self.strips.is_ready

    def complete(self, study: Study, unit: Unit) -> None:
        shown = self.strips.shown
        assert shown is not None
        own = [placed.point for placed in shown.points if placed.is_own]
        complete_unit(study, unit, own, shown.dendrite)

    def _toggle_stack(self) -> None:
        self.strips.leave() if self.strips.is_shown else self._show_strip()

    def _show_strip(self) -> None:
        self.strips.is_wanted = True
        self.present(self.unit)
