import json

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QPushButton, QTabWidget

from napari_pnn.ui.shell.docks import NETS
from napari_pnn.ui.shell.side_windows import SideWindow
from napari_pnn.workflows.cohort.animals import assign
from napari_pnn.workflows.nets.classifier_settings import ClassifierSettings
from tests.builders import net_study

PAGE = NETS, "Results"


def next_step(page):
    (button,) = (b for b in page.findChildren(QPushButton) if b.property("next"))
    return button.text()


def test_from_choosing_a_pair_to_an_outdated_report(window, pick, tmp_path):
    with net_study(tmp_path, 7) as study:
        for number, (image, group) in enumerate(zip(study.images(), "aaabbbc", strict=True)):
            assign(study, [image], animal=f"m{number}", group=f"<i>{group}")
    w = window(tmp_path / "study")
    page = w.panel(PAGE)
    assert page.first.currentData() is page.second.currentData() is None
    page.settings.expand(animate=False)
    sizes = page.settings.sizes["vocabulary_sizes"]
    sizes.selectAll()
    QTest.keyClicks(sizes, "2, 3")
    QTest.keyClick(sizes, Qt.Key.Key_Return)
    assert w.study.settings_for(ClassifierSettings).vocabulary_sizes == (2, 3)
    page.settings.collapse(animate=False)
    page.first.setCurrentText("<i>a")
    page.second.setCurrentText("<i>b")
    assert next_step(page) == "Analyse"

    w.click(PAGE, "Analyse")
    assert "<i>a (n = 3) and <i>b (n = 3)" in page.classification.text()
    assert next_step(page) == "Write report…"
    pick(tmp_path / "out")
    w.click(PAGE, "Write report")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert f"p = {summary['p_value_brightness_matched']:.1f}" in page.classification.text()
    assert next_step(page) == "Open report"

    w.click(PAGE, "Show all tables")
    tabs = w.window.findChild(SideWindow).findChild(QTabWidget)
    assert tabs.widget(tabs.count() - 1).rows.iloc[0, :2].tolist() == ["<i>c", "m6"]
    with w.workspace.editing() as study:
        assign(study, study.images()[:1], group="<i>b")
    assert not page.classification.text()
    assert next_step(page) == "Analyse"
