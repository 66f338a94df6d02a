"""The double-click installer, with a stand-in for uv so that nothing is downloaded."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="this is the POSIX installer")
INSTALLER = Path(__file__).resolve().parents[1] / "install" / "mac-and-linux.command"


def install(home, uv):
    program = home / "bin" / "uv"
    program.parent.mkdir(parents=True)
    program.write_text(f"#!/bin/sh\n{uv}\n")
    program.chmod(0o755)
    environment = {"HOME": str(home), "PATH": f"{program.parent}:/usr/bin:/bin"}
    return subprocess.run([INSTALLER], env=environment, input="\n", capture_output=True, text=True)


def test_the_shortcut_starts_what_was_installed_from_this_folder(tmp_path):
    home = tmp_path / "my home"
    done = install(home, '[ "$2" = dir ] && echo "$HOME/tools" || pwd -P > "$HOME/source"')
    assert done.returncode == 0, done.stderr
    assert Path((home / "source").read_text().strip()) == INSTALLER.parents[1]
    (shortcut,) = home.rglob("napari-pnn.*")
    assert f"{home}/tools/napari-pnn" in shortcut.read_text().replace("\\", "")


def test_a_failed_installation_says_so_and_leaves_no_shortcut(tmp_path):
    done = install(tmp_path, "exit 1")
    assert done.returncode != 0 and "failed" in done.stdout
    assert not list(tmp_path.rglob("napari-pnn.*"))
