import numpy as np
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication

from napari_pnn.ui.shell.docks import NETS, RATING
from napari_pnn.ui.shell.side_windows import SideWindow
from tests.builders import net_study
from tests.ui.driver import LEFT, PLAIN
from tests.ui.leaks import MARKER, leaks

EXPLORE = NETS, "Patterns"


def stroke(net_map, places):
    """Press at the first of these places on the map, move through all, and let go."""
    kinds = [QEvent.Type.MouseButtonPress, *[QEvent.Type.MouseMove] * len(places)]
    kinds.append(QEvent.Type.MouseButtonRelease)
    net_map.draw()
    for kind, place in zip(kinds, [places[0], *places, places[-1]], strict=True):
        x, y = net_map.axes.transData.transform(place) / net_map.device_pixel_ratio
        at = QPointF(x, net_map.height() - y)
        button = Qt.MouseButton.NoButton if kind == QEvent.Type.MouseMove else LEFT
        QApplication.sendEvent(net_map, QMouseEvent(kind, at, at, button, LEFT, PLAIN))


def side_window(w):
    (window,) = (each for each in w.window.findChildren(SideWindow) if each.isVisible())
    return window.content


def test_the_map_is_linked_both_ways_follows_the_settings_and_goes_when_blind(window, tmp_path):
    with net_study(tmp_path, name=MARKER + "{group}/{animal}/net{number}.tif") as study:
        w = window(study.folder)
    w.click(EXPLORE, "Find patterns")
    page = w.panel(EXPLORE)
    w.qtbot.waitUntil(lambda: page.explorer.is_current, timeout=60_000)
    assert page.minimumSizeHint().width() <= 326, "it fits the dock"
    nets, places = page.explorer.exploration.nets, page.explorer.places

    stroke(page.map, [places[7]])
    w.settle()
    assert w.workspace.image.name == nets.image[7] and page.map.marked == {nets.id[7]}
    w.press("PgDown")
    assert page.map.marked == {nets.id[8]}

    (left, right), (bottom, top) = page.map.axes.get_xlim(), page.map.axes.get_ylim()
    middle = np.sort(places[:, 0])[np.diff(np.sort(places[:, 0])).argmax() :][:2].mean()
    across, up = 0.01 * (right - left), 0.01 * (top - bottom)
    left, bottom, top = left + across, bottom + up, top - up
    stroke(page.map, [(left, bottom), (middle, bottom), (middle, top), (left, top)])
    w.settle()
    gallery = side_window(w)
    ids = [gallery.item(n).data(Qt.ItemDataRole.UserRole) for n in range(gallery.count())]
    assert set(ids) == set(nets.id[places[:, 0] < middle])
    first = gallery.visualItemRect(gallery.item(0)).center()
    w.qtbot.mouseClick(gallery.viewport(), LEFT, pos=first)
    assert page.map.marked == {ids[0]}

    page.settings.fields["patterns"].value = 2
    w.settle()
    assert set(page.explorer.exploration.nets.pattern) == {1, 2}
    assert page.explorer.places is places, "the map does not depend on L"
    w.click(EXPLORE, "By group")
    assert f"{MARKER}g2" in side_window(w).toPlainText()

    w.click(RATING, "Start a blind round")
    assert leaks(w) == []
