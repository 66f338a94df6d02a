"""The page on which patterns are explored: their map, their groups, and their number."""

from collections import Counter

from magicgui.widgets import FloatSpinBox, SpinBox
from napari.utils.theme import get_theme
from natsort import natsorted
from qtpy.QtWidgets import QComboBox
from superqt.utils import signals_blocked

from napari_pnn.pnn.crops import COARSEST_PIXEL_UM
from napari_pnn.ui.nets.explorer import TOPIC, Explorer
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.shell.docks import RATING
from napari_pnn.ui.shell.panel import Panel, highlight
from napari_pnn.ui.shell.settings_form import SettingsForm
from napari_pnn.ui.shell.side_windows import show_sections
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.nets import vocabulary
from napari_pnn.workflows.nets.analysis import can_resolve_mesh
from napari_pnn.workflows.nets.mesh import in_words


class PatternsPage(Panel):
    title = "Patterns"

    def build(self) -> None:
        from napari_pnn.ui.nets.net_map import NetMap  # matplotlib is slow to import

        self.explorer = explorer = self.main_window.part(Explorer)
        self._plotted: tuple[object, ...] = ()
        self._listed: object = None
        self._state = self.label()
        self._find = self.button("Find patterns", explorer.explore)
        self.row(self._find)
        self.colour_by, self.animal = QComboBox(), QComboBox()
        for colouring in ("pattern", "group", "animal"):
            self.colour_by.addItem(f"Colour by {colouring}", colouring)
        self.animal.setToolTip("Highlight one animal")
        self.animal.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.row(self.colour_by, self.animal)
        self.map = NetMap()
        self.map.setFixedHeight(330)
        self.column.addWidget(self.map)
        self._hint = self.label("Click a dot for its net, or draw around several.")
        self._groups = self.button(
            "By group…", self._show_groups, tip="Mean HND and pattern shares"
        )
        self._counts = self.button(
            "How many patterns?", self._show_counts, tip="Silhouette and stability"
        )
        self.row(self._groups, self._counts)
        self.descriptions = self.label()
        self.descriptions.setToolTip("The medians of each pattern's nets")
        self.settings = SettingsForm(
            self.workspace,
            "Patterns and descriptor",
            {
                "patterns": SpinBox(label="Patterns (L)", min=2, max=12),
                "neighbours": SpinBox(label="Neighbours (K)", min=1, max=20),
                "bins": SpinBox(label="Distance bins (N)", min=1, max=20),
                "reach_px": FloatSpinBox(label="Max. distance θ (px)", min=2, max=400, step=1),
            },
        )
        self.row(self.settings)
        self._save = self.button("Save patterns…", self._save_patterns, tip="For another cohort")
        self._use = self.button("Use saved ones…", self._use_patterns)
        self._drop = self.button("Stop using them", self._drop_patterns)
        self.row(self._save, self._use, self._drop)
        self.row(self.button("Rate blind…", lambda: self.main_window.show_dock(RATING)))

        self.map.clicked.connect(explorer.show_net)
        self.map.lassoed.connect(explorer.show_gallery)
        for box in (self.colour_by, self.animal):
            box.currentIndexChanged.connect(self._show)
        explorer.changed.connect(self._show)
        self.workspace.jobs.changed.connect(self._show_state)
        self.main_window.viewer.events.theme.connect(self._show)

    def set_active(self, is_active: bool) -> None:
        if not is_active:
            self.explorer.changed.disconnect(self._show)
            self.workspace.jobs.changed.disconnect(self._show_state)
            self.main_window.viewer.events.theme.disconnect(self._show)

    def refresh(self) -> None:
        assert self.workspace.study is not None
        is_borrowed = bool(self.workspace.study.settings.vocabulary)
        self.settings.refresh()
        self.settings.setEnabled(not is_borrowed)
        self._use.setVisible(not is_borrowed)
        self._drop.setVisible(is_borrowed)
        self.refresh_points()

    def refresh_points(self) -> None:
        self.explorer.follow()
        self._show()

    def _show(self, *_: object) -> None:
        exploration, places = self.explorer.exploration, self.explorer.places
        for widget in (self.colour_by, self.animal, self.map, self._hint, self.descriptions):
            widget.setVisible(exploration is not None)
        self._show_state()
        if exploration is not None:
            self.descriptions.setText(
                "\n".join(
                    f"Pattern {pattern}: {in_words(medians) or 'mesh not measurable'}."
                    for pattern, medians in exploration.mesh_by_pattern().iterrows()
                )
            )
        if exploration is None or places is None:
            self.map.setEnabled(False)
            return
        self._list_animals()
        theme = get_theme(self.main_window.viewer.theme)
        choices = self.colour_by.currentData(), self.animal.currentData()
        if (wanted := (exploration, *choices, theme.id)) != self._plotted:
            self._plotted = wanted
            self.map.plot(exploration.nets, places, *choices, theme)
        self.map.setEnabled(True)
        nets, image = exploration.nets, self.workspace.image
        selected = {point.id for point in self.main_window.part(PointLayer).selected}
        self.map.mark(selected or set(nets.id[nets.image_id == (image.id if image else None)]))

    def _show_state(self) -> None:
        explorer, exploration = self.explorer, self.explorer.exploration
        is_due = not explorer.is_current and not explorer.is_working
        self._find.setVisible(is_due or exploration is None)
        for button in (self._groups, self._counts, self._save):
            button.setEnabled(exploration is not None and not is_due)
        highlight(self._find if is_due else self._groups, self)
        if exploration is None:
            study = self.workspace.study
            can_find = study is not None and can_resolve_mesh(study)
            self._find.setEnabled(can_find)
            self._state.setText(
                "Find the patterns to see all nets on one map."
                if can_find
                else f"Patterns describe the mesh, which needs pixels of {COARSEST_PIXEL_UM} µm or "
                "less. Densities and intensities are on the Results page."
            )
            return
        clustering, kind = exploration.clustering, "saved " * bool(exploration.settings.vocabulary)
        sizes = Counter(clustering.patterns)
        self._state.setText(
            f"{counted(sizes.total(), 'net')} in {counted(clustering.count, f'{kind}pattern')}: "
            + ", ".join(f"{sizes[pattern + 1]:,}" for pattern in range(clustering.count))
            + ("." if explorer.is_current else ". ⚠ Outdated." if is_due else ". Updating…")
        )

    def _list_animals(self) -> None:
        from napari_pnn.report.pattern_plots import animal_labels

        if (exploration := self.explorer.exploration) and exploration is not self._listed:
            self._listed, chosen = exploration, self.animal.currentData()
            with signals_blocked(self.animal):
                self.animal.clear()
                self.animal.addItem("All animals", None)
                for label in natsorted(set(animal_labels(exploration.nets))):
                    self.animal.addItem(label, label)
                self.animal.setCurrentIndex(max(0, self.animal.findData(chosen)))

    def _show_groups(self) -> None:
        from napari_pnn.workflows.nets.pattern_report import group_sections

        show_sections(
            self.workspace, TOPIC, "Patterns by group", group_sections, self.explorer.exploration
        )

    def _show_counts(self) -> None:
        from napari_pnn.workflows.nets.pattern_report import count_sections

        show_sections(
            self.workspace, TOPIC, "Number of patterns", count_sections, self.explorer.exploration
        )

    def _save_patterns(self) -> None:
        if path := self.ask_where_to_save("Save the patterns", "patterns.json"):
            self.workspace.run("Saving", vocabulary.save_vocabulary, self.workspace.study, path)

    def _use_patterns(self) -> None:
        if path := self.ask_file("Choose saved patterns", "Saved patterns (*.json)"):
            self.workspace.run("Sorting", vocabulary.apply_vocabulary, self.workspace.study, path)

    def _drop_patterns(self) -> None:
        with self.workspace.editing() as study:
            vocabulary.drop_vocabulary(study)
