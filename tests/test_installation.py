"""The package works once installed, away from the checkout and with nothing left behind in it."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo(source, tmp_path):
    site = tmp_path / "site"
    alone = ("--no-deps", "--no-build-isolation", "--target", site)
    python("-m", "pip", "install", *alone, source(tmp_path))
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in python("-c", "import napari_pnn; print(napari_pnn.__file__)", **there)
    assert (site / "napari_pnn" / "napari.yaml").is_file()
    python("-m", "napari_pnn", "demo", "demo", "--no-gui", **there)
    results = tmp_path / "demo" / "results"
    assert set(pd.read_csv(results / "nets" / "nets.csv").pattern) == {1, 2, 3}
    assert len(pd.read_csv(results / "spine-points" / "proposals.csv")) > 50
