"""What the manual tells people to type works."""

import re
import shlex
from pathlib import Path

import pandas as pd

import napari_pnn
from napari_pnn.cli import main

DOCS = Path(__file__).resolve().parents[1] / "docs"
COMMANDS = (DOCS / "reference/commands.md").read_text(encoding="utf-8")


def examples(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", COMMANDS, re.DOTALL))


def test_the_examples_run(demo, monkeypatch):
    monkeypatch.chdir(demo.parent)
    for line in filter(None, examples("sh").splitlines()):
        assert main(shlex.split(line)[1:]) == 0, line
    exec(examples("python"), {})
    assert set(pd.read_csv("tables/points.csv").origin) == {"imported"}
    assert len(pd.read_csv("results/animals.csv")) == 6
    assert Path("nets/report.html").is_file()


def test_the_manual_names_the_whole_api_and_nothing_else():
    listed = set(re.findall(r"`(?:with )?(\w+)[`(]", COMMANDS.partition("| For | Names |")[2]))
    assert listed == set(napari_pnn.__all__)
    pages = "".join(page.read_text(encoding="utf-8") for page in DOCS.rglob("*.md"))
    for name in listed | set(re.findall(r"(?<![\w./-])pnn\.(\w+)\(", pages)):
        assert getattr(napari_pnn, name)
