"""Which model a study detects with, which others it could, and how they pass between labs."""

import filecmp
import re
import shutil
import tempfile
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari_pnn.detector.card import CARD_FILE, SHIPPED_MODELS, WEIGHTS_FILE, ModelCard, read_card
from napari_pnn.errors import InputError
from napari_pnn.formats.access import opened
from napari_pnn.progress import Progress, silent
from napari_pnn.study.cache import digest
from napari_pnn.study.history import ActionKind
from napari_pnn.study.records import Kind, Role
from napari_pnn.study.settings import Rule, rule_settings
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import Outcome, noting
from napari_pnn.workflows.common.output import output_file, output_folder

_TOO_COARSE_FOR_SPINES_UM = 0.45
_OTHER_TERMS = 4  # of a learned rule: the score, two geometric features and the constant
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


def default_model(kind: Kind, role: Role = Role.PRIMARY) -> Path:
    if kind is Kind.SPINES:
        return SHIPPED_MODELS / "spines"
    return SHIPPED_MODELS / ("cells" if role == Role.CELL else "nets")


def find_model(
    name: str | Path | None, study: Study | None = None, role: Role = Role.PRIMARY
) -> Path:
    """The folder of a model, given by its path or by its name in the study or the package."""
    if study and study.kind is Kind.NETS:
        raise InputError(f"{study.folder}: its nets are cropped, so it has no use for a model")
    if study and role == Role.CELL and not any(role in image.roles for image in study.images()):
        raise InputError(f"{study.folder}: it has no channel for cells")
    if not name:
        if study and (in_use := study.rule(role).model):
            return study.models_folder / in_use
        return default_model(study.kind if study else Kind.SPINES, role)
    places = [*([study.models_folder] if study else []), SHIPPED_MODELS, Path()]
    for folder in (place / name for place in places):
        if folder.is_dir():
            return folder
    for model in list_models(study) if study else []:
        if model.card.name == name:
            return model.folder
    hint = "; a model is a folder, so unzip this file" if Path(name).suffix == ".zip" else ""
    raise InputError(f"{name}: no such model{hint}")


def list_models(study: Study, role: Role = Role.PRIMARY) -> list[ListedModel]:
    """The study's own models and the shipped ones that suit it. Unreadable ones are left out."""
    in_use = find_model(None, study, role)
    listed: dict[str, ListedModel] = {}
    for folder in [*sorted(study.models_folder.glob("[!.]*")), *sorted(SHIPPED_MODELS.iterdir())]:
        with noting([]):
            card = suitable_card(study.kind, folder)
            if card.to_json() not in listed or folder == in_use:
                listed[card.to_json()] = ListedModel(folder, card, folder == in_use)
    return list(listed.values())


def suitable_card(kind: Kind, folder: Path) -> ModelCard:
    """A model's card, if it looks for what such a study holds. Its scale tells what that is."""
    card = read_card(folder)
    finds_spines = card.pixel_um < _TOO_COARSE_FOR_SPINES_UM
    if finds_spines != (kind is Kind.SPINES):
        finds, wanted = ("spines", "nets") if finds_spines else ("nets", "spines")
        raise InputError(f"{folder}: this model finds {finds}, not {wanted}")
    return card


def rule_of(study: Study, folder: Path, role: Role = Role.PRIMARY) -> Rule:
    """The study's threshold and learned rule go with its model. Any other brings its own."""
    card, rule = suitable_card(study.kind, folder), study.rule(role)
    if (name := _place_of(study, card).name) == rule.model:
        return rule
    return replace(rule, model=name, threshold=card.threshold, learned=card.learned)


def check_model(folder: Path) -> None:
    """Refuse a model that cannot detect. This imports torch."""
    from napari_pnn.detector.model import load_model

    model = load_model(folder)
    if len(model.card.learned) not in (0, model.network.width + _OTHER_TERMS):
        raise InputError(f"{folder / CARD_FILE}: its learned rule belongs to another network")


def keep_model(study: Study, folder: Path) -> Path:
    """The study's copy of a model that loads. A copy that has been damaged is made again."""
    copy = _place_of(study, suitable_card(study.kind, folder))
    check_model(folder)
    files = [CARD_FILE, WEIGHTS_FILE]
    if filecmp.cmpfiles(folder, copy, files, shallow=False)[0] != files:
        _copy_whole(folder, copy)
    return copy


def use_model(study: Study, folder: Path, role: Role = Role.PRIMARY) -> None:
    """Make a model the study's own, with its threshold and its learned rule.

    The study keeps a copy, so that its last image is detected like its first even if the
    plugin has been updated in between.
    """
    name, card = keep_model(study, folder).name, read_card(folder)
    if name != (previous := study.rule(role).model):
        action = f"Use the model {name}{' for cells' * (role == Role.CELL)}"
        rule = {"model": name, "threshold": card.threshold, "learned": card.learned or None}
        with study.history.edit(action, ActionKind.RULE, undoable=previous is not None) as edit:
            edit.set(**rule_settings(role, **rule))


def switch_model(
    study: Study, folder: Path, role: Role = Role.PRIMARY, *, progress: Progress = silent
) -> Outcome:
    """Like `use_model`, but undo has a model to go back to even if none has detected yet."""
    progress(0, "Checking the model")
    keep_model(study, folder)
    if study.rule(role).model is None:
        use_model(study, find_model(None, study, role), role)
    use_model(study, folder, role)
    return Outcome(f"The study now uses “{read_card(folder).name}”.")


def card_in_use(study: Study, role: Role = Role.PRIMARY) -> ModelCard:
    """The card of the study's model, with the study's threshold and learned rule."""
    folder = find_model(None, study, role)
    card, rule = read_card(folder), rule_of(study, folder, role)
    changes: dict[str, Any] = {"threshold": min(max(rule.threshold, 0.001), 0.999)}
    if list(rule.learned) != card.learned:
        # The card's scores were measured without this rule.
        changes |= {"name": f"{card.name} + learned rule", "learned": [*rule.learned], "scores": {}}
    return replace(card, **changes)


def check_destination(study: Study, out: Path) -> None:
    """For `save_copy`, before the work that makes the model."""
    if any(out.resolve().is_relative_to(own) for own in (study.models_folder, SHIPPED_MODELS)):
        raise InputError(f"{out}: models in use are kept here; choose another folder")
    if out.exists() and not (out / CARD_FILE).is_file() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out}: is not a model or an empty folder, so it is not replaced")


def save_copy(study: Study, folder: Path, card: ModelCard, out: str | Path) -> str:
    """Write a model's weights with this card to the folder `out`, and say so."""
    with output_folder(out, "model", study) as output:
        (output.draft / CARD_FILE).write_text(card.to_json(), encoding="utf-8")
        shutil.copyfile(folder / WEIGHTS_FILE, output.draft / WEIGHTS_FILE)
    return f"The model is saved in {out}.{output.remark}"


def give_model(
    folder: Path, file: str | Path, card: ModelCard | None = None, *, progress: Progress = silent
) -> Outcome:
    """Export a model as one zip file. It holds no images, labels or names of animals."""
    card = card or read_card(folder)
    with output_file(file) as output, zipfile.ZipFile(output.draft, "w") as archive:
        archive.writestr(CARD_FILE, card.to_json())
        archive.write(folder / WEIGHTS_FILE, WEIGHTS_FILE)
    return Outcome(f"Exported “{card.name}” to {file}.{output.remark}")


def take_model(study: Study, source: str | Path, *, progress: Progress = silent) -> Outcome:
    """Import a model, a zip file or a folder, into the study's list."""
    progress(0, "Checking the model")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(source)
        if not folder.is_dir():
            folder = Path(scratch)
            _unpack(Path(source), (CARD_FILE, WEIGHTS_FILE), folder)
        try:
            card = read_card(keep_model(study, folder))
        except InputError as error:  # The user has never heard of the scratch folder.
            raise InputError(str(error).replace(scratch, str(source))) from error
    return Outcome(f"Imported “{card.name}”. It is not in use yet.")


def _place_of(study: Study, card: ModelCard) -> Path:
    """Where the study keeps a model. The same weights under another card are another model."""
    # Cards come from other people, so their text must not steer a path.
    name = re.sub(r"\W+", "-", f"{card.name[:40]}-{card.digest[:12]}").strip("-")
    with noting([]):
        if read_card(study.models_folder / name) != card:
            name += f"-{digest(card.to_json())[:6]}"
    return study.models_folder / name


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
        shutil.rmtree(target, ignore_errors=True)
        draft.rename(target)
    except OSError as error:
        raise InputError(f"{target}: cannot keep a copy of the model here ({error})") from error
