"""What the Spines and PNN docks say while they have nothing to work on."""

from collections.abc import Callable
from typing import ClassVar

from qtpy.QtWidgets import QPushButton

from napari_pnn.study.records import Kind
from napari_pnn.ui.review.page import detect
from napari_pnn.ui.shell import recent
from napari_pnn.ui.shell.docks import NETS, SPINES, STUDY
from napari_pnn.ui.shell.panel import Panel, highlight


class StartPanel(Panel):
    kinds: ClassVar[tuple[Kind, ...]]
    invitation: ClassVar[str]

    def lone_image_buttons(self) -> list[QPushButton]:
        """What can be done with an image that is in no study; the likeliest first."""
        raise NotImplementedError

    def build(self) -> None:
        self._advice = self.label()
        self._for_image = self.lone_image_buttons()
        self._resume = self.button("", self._open_recent)
        to_study = self.button("Start or open a study…", lambda: self.main_window.show_dock(STUDY))
        for button in [*self._for_image, self._resume, to_study]:
            self.row(button)
        self._to_study = to_study

    def refresh(self) -> None:
        layer, studies = self.main_window.lone.layer, recent.studies(*self.kinds)
        self._advice.setText(self.invitation if layer is None else f"Work on {layer.name}:")
        for button in self._for_image:
            button.setVisible(layer is not None)
        self._resume.setVisible(bool(studies))
        if studies:
            self._resume.setText(f"Open {studies[0].name[:32].replace('&', '&&')}")
        fallback = self._resume if studies else self._to_study
        highlight(fallback if layer is None else self._for_image[0], self)

    def _open_recent(self) -> None:
        for path in recent.studies(*self.kinds)[:1]:
            self.workspace.open(path)


def spine_buttons(panel: Panel) -> list[QPushButton]:
    return [
        _take_in(panel, "Detect spines", Kind.SPINES, lambda: detect(panel.main_window)),
        _take_in(panel, "Mark spines by hand or import them", Kind.SPINES),
    ]


def net_buttons(panel: Panel) -> list[QPushButton]:
    return [
        _take_in(panel, "Mark nets in this field", Kind.FIELDS),
        _take_in(panel, "It is one cropped net", Kind.NETS),
    ]


def _take_in(
    panel: Panel, title: str, kind: Kind, then: Callable[[], object] | None = None
) -> QPushButton:
    main_window = panel.main_window

    def take_in() -> None:
        main_window.show_dock(SPINES if kind is Kind.SPINES else NETS)
        main_window.lone.take_in(kind, then)

    return panel.button(title, take_in)
