import numpy as np
import pandas as pd
from bs4 import BeautifulSoup

from napari_pnn.report.blocks import Gallery, Paragraph, Section, Table
from napari_pnn.report.findings import comparison
from napari_pnn.report.page import write_report
from napari_pnn.stats.design import Design
from napari_pnn.stats.measures import Basis, Measure
from napari_pnn.stats.results import analyse

AWKWARD = r"<script>$\x$"


def items(animals=3):
    rows = [(group, f"{group}{n}") for group in (AWKWARD, "b") for n in range(animals)] * 4
    table = pd.DataFrame(rows, columns=["group", "animal"])
    return table.assign(size=np.random.default_rng(0).normal(size=len(table)))


def section(table):
    measure = Measure("size", AWKWARD, Basis.REVIEWED, "net", table, "size", is_primary=True)
    return comparison("Size", analyse([measure], Design()))


def warnings(section):
    return " ".join(b.text for b in section.blocks if isinstance(b, Paragraph) and b.is_warning)


def test_the_page_stands_alone_and_keeps_text_as_text(tmp_path):
    gallery = Section(AWKWARD, [Gallery(AWKWARD, [np.eye(8)], (0, 1))])
    report = write_report(tmp_path, AWKWARD, [section(items()), gallery])
    page = BeautifulSoup(report.read_text("utf-8"), "html.parser")
    assert page.h1.text == AWKWARD
    assert not page.select("script, link")
    assert [image["src"][:14] for image in page.select("img")] == [
        "data:image/svg",
        "data:image/png",
    ]
    assert r"&lt;script&gt;$\x$" in (tmp_path / "figures/size.svg").read_text("utf-8")
    assert pd.read_csv(tmp_path / "tables/size-tests.csv")["level_a"].tolist() == [AWKWARD]


def test_parts_with_awkward_names_get_files_of_their_own(tmp_path):
    write_report(tmp_path, "", [Section("T", [Table(n, "", items()) for n in ("../PV+", "PV-")])])
    names = {file.name for file in (tmp_path / "tables").iterdir()}
    assert names == {"pv.csv", "pv-2.csv"}


def test_too_few_animals_are_explained():
    assert "their smallest is 0.1" in warnings(section(items(3)))
    assert "fewer than 2 animals" in warnings(section(items(1)))
    assert "only one group" in warnings(section(items().assign(group="a")))
    assert "no measured image has" in warnings(section(items().assign(animal="")))
    assert "Same animals" in warnings(section(items(4).assign(animal=list("abcd") * 8)))
    assert not warnings(section(items(4)))
