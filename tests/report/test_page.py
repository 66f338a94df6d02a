import numpy as np
import pandas as pd
from bs4 import BeautifulSoup

from napari_pnn.report.blocks import Gallery, Paragraph, Section, Table
from napari_pnn.report.comparison import comparison_section
from napari_pnn.report.page import write_report

AWKWARD = r"<script>$\x$"


def items(animals=3):
    rows = [(group, f"m{n}") for group in (AWKWARD, "b") for n in range(animals)] * 4
    table = pd.DataFrame(rows, columns=["group", "animal"])
    return table.assign(size=np.random.default_rng(0).normal(size=len(table)))


def section(table, **options):
    return comparison_section("Size", table, {"size": AWKWARD}, name="size", noun="net", **options)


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
    assert pd.read_csv(tmp_path / "tables/size-tests.csv")["group_a"].tolist() == [AWKWARD]


def test_parts_with_awkward_names_get_files_of_their_own(tmp_path):
    write_report(tmp_path, "", [Section("T", [Table(n, "", items()) for n in ("../PV+", "PV-")])])
    names = {file.name for file in (tmp_path / "tables").iterdir()}
    assert names == {"pv.csv", "pv-2.csv"}


def test_too_few_animals_are_explained():
    assert "3 animals against 3 (0.1)" in warnings(section(items(3)))
    assert "fewer than 2 animals" in warnings(section(items(1)))
    assert "only one group" in warnings(section(items().assign(group="a")))
    assert "No net has" in warnings(section(items().assign(animal="")))
    assert not warnings(section(items(4)))
