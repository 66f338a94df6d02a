import json

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QPushButton, QTableWidget

from napari_pnn.ui.nets.result_tables import ResultTables
from napari_pnn.workflows.cohort.animals import assign
from napari_pnn.workflows.nets.analysis.settings import ClassifierSettings
from tests.builders import net_study

PAGE = ("PNN patterns", "Compare")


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
    assert next_step(page) == "Compare groups"

    w.click(PAGE, "Compare groups")
    assert "<i>a (n = 3) and <i>b (n = 3)" in page.result.text()
    assert next_step(page) == "Write report…"
    pick(tmp_path / "out")
    w.click(PAGE, "Write report")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert f"{summary['accuracy']:.0%}" in page.result.text()
    assert next_step(page) == "Open it"

    w.click(PAGE, "Show tables")
    dialog = w.window.findChild(ResultTables)
    further = dialog.tabs.widget(4).findChild(QTableWidget)
    assert [further.item(0, column).text() for column in (0, 1)] == ["<i>c", "m6"]
    assert not dialog.outdated.isVisible()
    with w.workspace.editing() as study:
        assign(study, study.images()[:1], group="<i>b")
    assert dialog.outdated.isVisible()
    assert page.status.text().startswith("Outdated")
    assert next_step(page) == "Compare groups"
