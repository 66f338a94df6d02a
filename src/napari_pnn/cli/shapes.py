"""The commands for the shapes and types of spines."""

from argparse import Namespace
from pathlib import Path

import napari_pnn as api
from napari_pnn.cli import options
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome


def register(group: options.Commands) -> None:
    options.add_study(options.add_command(group, "learn-types", _learn_types))

    parser = options.add_command(group, "export-outlines", _export_outlines)
    options.add_study(parser)
    options.add_out_folder(parser)

    parser = options.add_command(group, "pretrain-outlines", _pretrain)
    layout = "a folder with images/, masks/, points.csv and scoring.json"
    parser.add_argument("training", type=Path, help=layout)
    options.add_out_folder(parser)
    parser.add_argument("--steps", type=int, help="training steps")
    parser.add_argument("--simulated", type=int, metavar="N", help="spines to simulate")


def _learn_types(args: Namespace, progress: Progress) -> Outcome:
    """Refit the classifier of spine types to the types that people set in a study."""
    with options.open_study(args.study, args) as study:
        return api.learn_spine_types(study, progress=progress)


def _export_outlines(args: Namespace, progress: Progress) -> Outcome:
    """Write the outlines of a study's spines as label images."""
    with options.open_study(args.study, args) as study:
        return api.export_outlines(study, args.out, progress=progress)


def _pretrain(args: Namespace, progress: Progress) -> Outcome:
    """Rebuild the network that outlines spines, in about 15 minutes on one core."""
    from napari_pnn.pretraining.outlines import SCENES, STEPS, pretrain_outliner

    steps = STEPS if args.steps is None else args.steps
    scenes = SCENES if args.simulated is None else args.simulated
    if min(steps, scenes) < 1:
        raise InputError("--steps and --simulated must be at least 1")
    pretrain_outliner(args.training, args.out, steps, scenes, progress)
    return Outcome(f"Saved {args.out}")
