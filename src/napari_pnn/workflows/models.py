"""Which model a study detects with."""

import shutil
from pathlib import Path

from napari_pnn.detector.card import SHIPPED_MODELS, read_card
from napari_pnn.errors import InputError
from napari_pnn.study.records import Kind
from napari_pnn.study.store import Study

DEFAULT_MODELS = {Kind.SPINES: "spines", Kind.FIELDS: "nets"}


def find_model(name: str | Path | None, study: Study | None = None) -> Path:
    """The folder of a model, given by its path or by its name in the study or the package."""
    if name is None and study and study.settings.model:
        return study.models_folder / study.settings.model
    name = name or DEFAULT_MODELS[study.kind if study else Kind.SPINES]
    places = [*([study.models_folder] if study else []), SHIPPED_MODELS, Path()]
    for folder in (place / name for place in places):
        if folder.is_dir():
            return folder
    raise InputError(f"{name}: no such model")


def use_model(study: Study, folder: Path) -> None:
    """Make a model the study's own, with its threshold.

    The study keeps a copy, so that its last image is detected like its first even if the
    plugin has been updated in between.
    """
    card = read_card(folder)
    name = f"{card.name}-{card.digest}"
    if not (study.models_folder / name).is_dir():
        _copy_whole(folder, study.models_folder / name)
    if name != (previous := study.settings.model):
        with study.history.edit(f"Use the model {name}", undoable=previous is not None) as edit:
            edit.set(model=name, threshold=card.threshold)


def _copy_whole(source: Path, target: Path) -> None:
    draft = target.with_name(f".{target.name}")
    try:
        shutil.copytree(source, draft, copy_function=shutil.copyfile, dirs_exist_ok=True)
        draft.rename(target)
    except OSError as error:
        raise InputError(f"{target}: cannot keep a copy of the model here ({error})") from error
