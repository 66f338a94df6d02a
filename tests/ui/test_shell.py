"""What all docks share: keys, the wheel, tables and layers."""

import pandas as pd
from napari import layers
from napari.components import ViewerModel
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication, QComboBox, QSpinBox, QVBoxLayout, QWidget

from napari_pnn.ui.shell.own_layer import OwnLayer
from napari_pnn.ui.shell.table import Table
from napari_pnn.ui.shell.wheel import WheelGuard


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
