"""The commands that teach, test and exchange models."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from napari_pnn.cli import options
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome

if TYPE_CHECKING:
    from napari_pnn.study.records import Role

_MODEL = "a model's name or folder"


def register(group: options.Commands) -> None:
    parser = options.add_command(group, "train", _train)
    options.add_study(parser)
    parser.add_argument("--out", metavar="MODEL", type=Path, required=True, help="folder to write")
    fine = parser.add_argument_group(
        "fine-tuning", "Any of these fine-tunes the network instead of learning a rule."
    )
    fine.add_argument("--fine-tune", action="store_true", help="with the defaults below")
    fine.add_argument("--architecture", help="unet, window3 or window7 (default: the model's)")
    fine.add_argument("--steps", metavar="N", type=int, help="training steps")
    fine.add_argument("--device", help="cpu or cuda (default: the fastest)")
    _add_role(parser)
    options.add_channel_and_series(parser)

    parser = options.add_command(group, "evaluate", _evaluate)
    options.add_study(parser)
    parser.add_argument("--model", metavar="M", help=f"{_MODEL} (default: the study's)")
    parser.add_argument(
        "--radius-um",
        metavar="X",
        type=float,
        help="the matching distance between a detection and its label",
    )
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="where to write pr_curve.csv and mistakes.csv"
    )
    _add_role(parser)
    options.add_channel_and_series(parser)

    parser = options.add_command(group, "models", _models)
    options.add_study(parser)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--use", metavar="M", help=f"switch the study to {_MODEL}")
    action.add_argument(
        "--export", "--give", metavar="ZIP", type=Path, help="save the model in use, with its rule"
    )
    action.add_argument(
        "--import",
        "--take",
        dest="source",
        metavar="ZIP",
        type=Path,
        help="add a model to the list",
    )
    _add_role(parser)


def _add_role(parser: ArgumentParser) -> None:
    parser.add_argument("--cells", action="store_true", help="for the cells of a study of fields")


def _role(args: Namespace) -> Role:
    from napari_pnn.study.records import Role

    return Role.CELL if args.cells else Role.PRIMARY


def _train(args: Namespace, progress: Progress) -> Outcome:
    """Learn a rule from the study's accepted and rejected points, and use it if it is better."""
    from napari_pnn.workflows.learning.learned_rule import learn_rule
    from napari_pnn.workflows.learning.teach import teach

    choices = {name: vars(args)[name] for name in ("architecture", "steps", "device")}
    choices = {name: value for name, value in choices.items() if value is not None}
    learn = teach if args.fine_tune or choices else learn_rule
    with options.open_study(args.study, args) as study:
        return learn(study, args.out, role=_role(args), progress=progress, **choices)


def _evaluate(args: Namespace, progress: Progress) -> Outcome:
    """Give a model's precision, recall, F1, AP and position error on the reviewed images."""
    from napari_pnn.workflows.common.output import output_folder
    from napari_pnn.workflows.learning.evaluate import evaluate_model

    with options.open_study(args.study, args) as study:
        result = evaluate_model(
            study, args.model, radius_um=args.radius_um, role=_role(args), progress=progress
        )
    lines = [result.summary]
    if len(curve := result.curve_table()):
        tenths = curve.groupby((curve.threshold * 10).astype(int), sort=False).last()
        lines += ["", tenths.to_string(index=False, float_format="{:.3f}".format)]
    if args.out:
        with output_folder(args.out, "evaluation", study) as output:
            output.write_tables({"pr_curve": curve, "mistakes": result.mistakes_table()})
        lines += [
            f"The whole curve, the false negatives and the false positives are in {args.out}."
        ]
        lines[-1] += output.remark
    return Outcome("\n".join(lines), result.problems)


def _models(args: Namespace, progress: Progress) -> Outcome:
    """List the models that suit a study, switch to one, or export or import one."""
    from napari_pnn.workflows.points import models

    with options.open_study(args.study, args) as study:
        role = _role(args)
        if args.export:
            in_use = models.find_model(None, study, role)
            return models.give_model(in_use, args.export, models.card_in_use(study, role))
        if args.source:
            return models.take_model(study, args.source, progress=progress)
        if args.use:
            models.switch_model(study, models.find_model(args.use, study), role)
        lines = [
            f"{'*' if model.is_in_use else ' '} {model.folder.name}: {model.about}"
            for model in models.list_models(study, role)
        ]
    return Outcome("\n".join(lines))
