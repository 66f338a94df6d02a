"""The commands that open napari."""

import os
import sys
from argparse import Namespace
from pathlib import Path

import napari_pnn as api
from napari_pnn.cli import options
from napari_pnn.cli.terminal import complain
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import noting, some_of


def register(commands: options.Commands) -> None:
    parser = options.add_command(commands, "open", _open)
    parser.add_argument("paths", metavar="STUDY | IMAGE", type=Path, nargs="*")
    options.add_read_options(parser)

    parser = options.add_command(commands, "demo", _demo)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--no-gui", action="store_true", help="only write the results")


def _open(args: Namespace, progress: Progress) -> None:
    """Open napari with the docks. This is the default, so the word can be left out."""
    from napari_pnn.formats.images import image_path, list_series
    from napari_pnn.study.store import is_study

    for path in args.paths:
        if not path.exists():
            raise InputError(f"{path}: no such file, study or command")
    readable, problems = [], list[str]()
    for path in dict.fromkeys(map(image_path, args.paths)):
        with noting(problems):
            if is_study(path) or list_series(path):
                readable.append(path)
    if problems and not readable:
        raise InputError(some_of(problems))
    for problem in problems:
        complain(problem)
    if not _has_display():
        raise InputError("there is no display to open a window on; see --help for what needs none")
    from napari_pnn.ui.launch import launch

    launch(readable, options.read_options(args))


def _demo(args: Namespace, progress: Progress) -> None:
    """Simulate a study of spines and one of nets, analyse them and open them."""
    demo = api.make_demo(args.folder.resolve(), progress=progress)
    print(f"\nThe results of the simulated studies are in {demo.results}", flush=True)
    if not args.no_gui and _has_display():
        from napari_pnn.ui.launch import launch

        launch([demo.nets, demo.spines])


def _has_display() -> bool:
    ways = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform != "linux" or any(map(os.environ.get, ways))
