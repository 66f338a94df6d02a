"""Opening napari with the docks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import napari

from napari_pnn.formats.images import image_path
from napari_pnn.study.records import Kind
from napari_pnn.study.store import Study, is_study
from napari_pnn.ui.shell import recent
from napari_pnn.ui.shell.docks import NETS, RATING, SPINES, STUDY
from napari_pnn.ui.shell.main_window import MainWindow
from napari_pnn.workflows.cohort.images import ReadOptions

_COMFORTABLE_WIDTH = 1300


def launch(paths: Sequence[Path], options: ReadOptions | None = None) -> None:
    """Of several studies the last is opened, and the others wait among the recent ones."""
    for path in filter(is_study, paths):
        with Study(path) as study:  # a bad one is refused before there is a window
            recent.remember(study)
    window = open_docks(napari.Viewer(), paths, options).workspace.window
    if window.width() < _COMFORTABLE_WIDTH:  # napari's default leaves little between the docks
        window.showMaximized()
    napari.run()


def open_docks(
    viewer: napari.Viewer, paths: Sequence[Path] = (), options: ReadOptions | None = None
) -> MainWindow:
    main_window = MainWindow.of(viewer)
    for name in (STUDY, SPINES, NETS, RATING):
        main_window.show_dock(name)
    if options and options != ReadOptions():
        main_window.lone.options = replace(options, interactive=True)
    workspace = main_window.workspace
    if studies := [path for path in paths if is_study(path)]:
        workspace.open(studies[-1])
    for path in dict.fromkeys(image_path(path) for path in paths if not is_study(path)):
        is_picture = path.suffix.lower() in (".png", ".jpg", ".jpeg")  # which napari reads itself
        viewer.open(path, plugin="napari" if is_picture else "napari-pnn")
    if workspace.is_rating_blind:
        main_window.show_dock(RATING)
    elif workspace.holds(Kind.NETS, Kind.FIELDS):
        main_window.show_dock(NETS)
    else:
        main_window.show_dock(SPINES if paths else STUDY)
    return main_window
