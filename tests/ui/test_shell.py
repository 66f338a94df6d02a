"""What all docks share: keys, the wheel, tables and layers."""

import pandas as pd
from app_model.types import OperatingSystem
from napari import layers
from napari.components import ViewerModel
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication, QComboBox, QSpinBox, QVBoxLayout, QWidget

from napari_pnn.ui.shell.own_layer import OwnLayer
from napari_pnn.ui.shell.table import Table
from napari_pnn.ui.shell.wheel import WheelGuard
from napari_pnn.workflows.cohort.blind_counting import first_to_do, set_counting_blind, stand_ins


def test_the_wheel_changes_no_setting_even_of_a_page_that_came_later(qtbot):
    qtbot.addWidget(dock := QWidget())
    column = QVBoxLayout(dock)
    WheelGuard(dock)
    dock.show()
    inner = QVBoxLayout(page := QWidget())
    inner.addWidget(number := QSpinBox(value=5))
    inner.addWidget(choice := QComboBox())
    choice.addItems(["a", "b"])
    column.addWidget(page)
    qtbot.wait(20)
    for widget in (number, choice):
        at, plain = QPointF(5, 5), Qt.KeyboardModifier.NoModifier
        turn = QPoint(), QPoint(0, -120), Qt.MouseButton.NoButton, plain
        QApplication.sendEvent(
            widget, QWheelEvent(at, at, *turn, Qt.ScrollPhase.NoScrollPhase, False)
        )
    assert (number.value(), choice.currentIndex()) == (5, 0)


def test_a_table_keeps_its_order_and_tells_which_row_was_clicked(qtbot):
    rows = pd.DataFrame({"animal": ["m10", "m2", "<b>"], "size": [1.0, None, 3.0]}, [7, 8, 9])
    qtbot.addWidget(table := Table(rows))
    table.sortByColumn(0, Qt.SortOrder.DescendingOrder)
    table.show_rows(rows)
    assert list(table.rows.animal) == ["m10", "m2", "<b>"]
    table.sortByColumn(1, Qt.SortOrder.DescendingOrder)
    with qtbot.waitSignal(table.row_chosen) as chosen:
        table.clicked.emit(table.model().index(0, 0))
    assert chosen.args == [9]


def test_a_layer_that_the_user_deleted_is_made_again():
    viewer = ViewerModel()
    theirs, own = viewer.add_points(), OwnLayer(viewer)
    first = own.ensure(layers.Points)
    assert own.ensure(layers.Points) is first and viewer.layers.selection.active is theirs
    viewer.layers.remove(first)
    own.remove()
    assert own.ensure(layers.Points) is not first and len(viewer.layers) == 2


def test_a_macs_command_key_undoes_redoes_copies_and_pastes(window, spines, monkeypatch):
    monkeypatch.setattr("app_model.types._constants._CURRENT", OperatingSystem.MACOS)
    w = window(spines.folder)
    w.press("2")
    w.click_at(20, 20)
    counts = []
    for key in ("Ctrl+Z", "Ctrl+Shift+Z"):  # as Qt names the Command key
        w.press(key)
        counts.append(len(w.study.points()))
    w.press("3")
    w.click_at(20, 20)
    w.press("Ctrl+C", "Ctrl+V")
    assert [*counts, len(w.study.points())] == [0, 1, 2]


def test_blinding_never_starts_on_the_image_that_was_on_screen(spines):
    known = spines.images()[0]
    for _ in range(12):
        set_counting_blind(spines, True, on_screen=known)
        assert first_to_do(stand_ins(spines)).id != known.id
