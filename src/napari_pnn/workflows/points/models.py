"""Which model a study detects with, which others it could, and how they pass between labs."""

import re
import shutil
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from napari_pnn.detector.card import CARD_FILE, SHIPPED_MODELS, ModelCard, read_card
from napari_pnn.errors import InputError
from napari_pnn.formats.access import opened
from napari_pnn.progress import Progress, silent
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Kind
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import Outcome, noting
from napari_pnn.workflows.common.output import output_file

DEFAULT_MODELS = {Kind.SPINES: "spines", Kind.FIELDS: "nets"}
_TOO_COARSE_FOR_SPINES_UM = 0.45
_LARGEST_FILE_MB = 200


@dataclass(frozen=True)
class ListedModel:
    folder: Path
    card: ModelCard
    is_in_use: bool

    @property
    def about(self) -> str:
        card, data = self.card, self.card.data or "unknown data"
        return f"{card.architecture}, threshold {card.threshold:.2f}. From {data}."


def find_model(name: str | Path | None, study: Study | None = None) -> Path:
    """The folder of a model, given by its path or by its name in the study or the package."""
    if name is None and study and study.settings.model:
        return study.models_folder / study.settings.model
    if study and study.kind not in DEFAULT_MODELS:
        raise InputError(f"{study.folder}: its nets are cropped, so it has no use for a model")
    name = name or DEFAULT_MODELS[study.kind if study else Kind.SPINES]
    places = [*([study.models_folder] if study else []), SHIPPED_MODELS, Path()]
    for folder in (place / name for place in places):
        if folder.is_dir():
            return folder
    for model in list_models(study) if study else []:
        if model.card.name == name:
            return model.folder
    hint = "; a model is a folder, so unzip this file" if Path(name).suffix == ".zip" else ""
    raise InputError(f"{name}: no such model{hint}")


def list_models(study: Study) -> list[ListedModel]:
    """The study's own models and the shipped ones that suit it. Unreadable ones are left out."""
    in_use = study.settings.model
    listed: dict[str, ListedModel] = {}
    for folder in [*sorted(study.models_folder.glob("[!.]*")), *sorted(SHIPPED_MODELS.iterdir())]:
        with noting([]):
            card = suitable_card(study, folder)
            is_default = folder == SHIPPED_MODELS / DEFAULT_MODELS[study.kind]
            is_in_use = folder == study.models_folder / in_use if in_use else is_default
            if _name_of(card) not in listed or is_in_use:
                listed[_name_of(card)] = ListedModel(folder, card, is_in_use)
    return list(listed.values())


def suitable_card(study: Study, folder: Path) -> ModelCard:
    """A model's card, if it looks for what the study holds. Its scale tells what that is."""
    card = read_card(folder)
    kind = Kind.FIELDS if card.pixel_um >= _TOO_COARSE_FOR_SPINES_UM else Kind.SPINES
    if kind is not study.kind:
        raise InputError(f"{folder}: this model finds {DEFAULT_MODELS[kind]}, unlike the study")
    return card


def threshold_of(study: Study, folder: Path) -> float:
    """The study's threshold belongs to the study's model. Any other model brings its own."""
    card, settings = suitable_card(study, folder), study.settings
    return settings.threshold if _name_of(card) == settings.model else card.threshold


def keep_model(study: Study, folder: Path) -> Path:
    """The study's copy of a model, made if there is none yet."""
    copy = study.models_folder / _name_of(suitable_card(study, folder))
    if not copy.is_dir():
        _copy_whole(folder, copy)
    return copy


def use_model(study: Study, folder: Path) -> None:
    """Make a model the study's own, with its threshold.

    The study keeps a copy, so that its last image is detected like its first even if the
    plugin has been updated in between.
    """
    name = keep_model(study, folder).name
    if name != (previous := study.settings.model):
        with study.history.edit(
            f"Use the model {name}", ActionKind.RULE, undoable=previous is not None
        ) as edit:
            edit.set(model=name, threshold=read_card(folder).threshold)


def switch_model(study: Study, folder: Path) -> None:
    """Like `use_model`, but undo has a model to go back to even if none has detected yet."""
    suitable_card(study, folder)
    if study.settings.model is None:
        use_model(study, find_model(None, study))
    use_model(study, folder)


def give_model(folder: Path, file: str | Path, *, progress: Progress = silent) -> Outcome:
    """Pack a model into one zip file. It holds no images, labels or names of animals."""
    card = read_card(folder)
    with output_file(file) as output, zipfile.ZipFile(output.draft, "w") as archive:
        for path in [folder / CARD_FILE, *folder.glob("*.safetensors")]:
            archive.write(path, path.name)
    return Outcome(f"Saved “{card.name}” as {file}.{output.remark}")


def take_model(study: Study, source: str | Path, *, progress: Progress = silent) -> Outcome:
    """Check a colleague's model, a zip file or a folder, and add it to the study's list."""
    progress(0, "Checking the model")
    from napari_pnn.detector.model import WEIGHTS_FILE, load_model

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(source)
        if not folder.is_dir():
            folder = Path(scratch)
            _unpack(Path(source), (CARD_FILE, WEIGHTS_FILE), folder)
        try:
            card = load_model(folder).card
            keep_model(study, folder)
        except InputError as error:  # The user has never heard of the scratch folder.
            raise InputError(str(error).replace(scratch, str(source))) from error
    return Outcome(f"Added “{card.name}” to the study's models. It is not in use yet.")


def _name_of(card: ModelCard) -> str:
    """A folder name. Cards come from other people, so their text must not steer a path."""
    return re.sub(r"\W+", "-", f"{card.name[:40]}-{card.digest[:12]}").strip("-")


def _unpack(file: Path, names: tuple[str, ...], folder: Path) -> None:
    with opened(file) as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                members = {Path(member.filename).name: member for member in archive.infolist()}
                for name in names:
                    if members[name].file_size > _LARGEST_FILE_MB * 2**20:
                        raise InputError(f"{file}: its {name} is over {_LARGEST_FILE_MB} MB")
                    (folder / name).write_bytes(archive.read(members[name]))
        except (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, EOFError) as error:
            raise InputError(f"{file}: not a zip file with {' and '.join(names)}") from error


def _copy_whole(source: Path, target: Path) -> None:
    draft = target.with_name(f".{target.name}")
    try:
        shutil.copytree(source, draft, copy_function=shutil.copyfile, dirs_exist_ok=True)
        draft.rename(target)
    except OSError as error:
        raise InputError(f"{target}: cannot keep a copy of the model here ({error})") from error
