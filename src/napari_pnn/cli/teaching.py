"""The commands that teach, test and exchange models."""

from argparse import Namespace
from pathlib import Path

from napari_pnn.cli import options
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome

_MODEL = "a model's name or folder"


def register(group: options.Commands) -> None:
    parser = options.add_command(group, "train", _train)
    options.add_study(parser)
    parser.add_argument("--out", metavar="MODEL", type=Path, required=True, help="folder to write")
    parser.add_argument("--architecture", help="unet, window3 or window7 (default: the model's)")
    parser.add_argument("--steps", metavar="N", type=int, help="training steps")
    parser.add_argument("--device", help="cpu or cuda (default: the fastest)")
    options.add_channel_and_series(parser)

    parser = options.add_command(group, "evaluate", _evaluate)
    options.add_study(parser)
    parser.add_argument("--model", metavar="M", help=f"{_MODEL} (default: the study's)")
    parser.add_argument("--radius-um", metavar="X", type=float, help="how near a hit must be")
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="where to write pr_curve.csv and mistakes.csv"
    )
    options.add_channel_and_series(parser)

    parser = options.add_command(group, "models", _models)
    options.add_study(parser)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--use", metavar="M", help=f"switch the study to {_MODEL}")
    action.add_argument("--give", metavar="ZIP", type=Path, help="pack the model in use")
    action.add_argument("--take", metavar="ZIP", type=Path, help="add a colleague's model")


def _train(args: Namespace, progress: Progress) -> Outcome:
    """Teach a model the study's corrections. The study switches to it only if it is better."""
    from napari_pnn.workflows.learning.teach import STEPS, teach

    with options.open_study(args.study, args) as study:
        return teach(
            study,
            args.out,
            architecture=args.architecture,
            steps=STEPS if args.steps is None else args.steps,
            device=args.device,
            progress=progress,
        )


def _evaluate(args: Namespace, progress: Progress) -> Outcome:
    """Give a model's precision, recall, F1, AP and position error on the reviewed images."""
    from napari_pnn.workflows.common.output import output_folder
    from napari_pnn.workflows.learning.evaluate import evaluate_model

    with options.open_study(args.study, args) as study:
        result = evaluate_model(study, args.model, radius_um=args.radius_um, progress=progress)
    lines = [result.summary]
    if len(curve := result.curve_table()):
        tenths = curve.groupby((curve.threshold * 10).astype(int), sort=False).last()
        lines += ["", tenths.to_string(index=False, float_format="{:.3f}".format)]
    if args.out:
        with output_folder(args.out, "evaluation", study) as output:
            output.write_tables({"pr_curve": curve, "mistakes": result.mistakes_table()})
        lines += [f"The whole curve, the misses and the false alarms are in {args.out}."]
        lines[-1] += output.remark
    return Outcome("\n".join(lines), result.problems)


def _models(args: Namespace, progress: Progress) -> Outcome:
    """List the models that suit a study, switch to one, or exchange one with a colleague."""
    from napari_pnn.workflows.points import models

    with options.open_study(args.study, args) as study:
        in_use = models.find_model(None, study)
        if args.give:
            return models.give_model(in_use, args.give)
        if args.take:
            return models.take_model(study, args.take, progress=progress)
        if args.use:
            models.switch_model(study, models.find_model(args.use, study))
        lines = [
            f"{'*' if model.is_in_use else ' '} {model.folder.name}: {model.about}"
            for model in models.list_models(study)
        ]
    return Outcome("\n".join(lines))
