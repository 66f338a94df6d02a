"""The commands for dendritic spines."""

from argparse import BooleanOptionalAction, Namespace
from functools import partial
from pathlib import Path

import napari_pnn as api
from napari_pnn.cli import days, dendrites, options, pretrain, shapes, teaching
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome


def register(commands: options.Commands) -> None:
    group = options.add_group(commands, "spines", "Detect, measure and track dendritic spines.")

    parser = options.add_command(group, "detect", _detect)
    parser.add_argument("paths", metavar="IMAGE... | STUDY", nargs="+")
    parser.add_argument("--out", metavar="CSV", type=Path, help="where the points of images go")
    options.add_model_choice(parser)
    parser.add_argument(
        "--over-shaft",
        action=BooleanOptionalAction,
        help="also count spines that lie over the shaft; a study keeps this choice",
    )
    options.add_read_options(parser)
    options.add_contrast(parser)
    options.add_scheduler(parser)

    teaching.register(group)
    dendrites.register(group)
    shapes.register(group)
    days.register(group)
    pretrain.register(group)


def _detect(args: Namespace, progress: Progress) -> Outcome:
    """Find the spines of images, or propose them in a study."""
    from napari_pnn.study.store import is_study, require_spines

    if len(args.paths) == 1 and is_study(Path(args.paths[0])):
        if args.out:
            raise InputError(f"{args.paths[0]}: a study keeps its points; `export` writes them out")
        with options.open_study(args.paths[0], args) as study:
            require_spines(study)
            if args.dark_on_light not in (None, study.settings.dark_on_light):
                api.set_contrast(study, args.dark_on_light)
            return api.detect_study(
                study,
                model=args.model,
                min_score=args.min_score,
                over_shaft=args.over_shaft,
                progress=progress,
            )
    if args.out is None:
        raise InputError(f"{args.paths[0]}: not a study; for images, name a table with --out")
    detect = partial(
        api.detect_files,
        args.paths,
        model=args.model,
        min_score=args.min_score,
        over_shaft=bool(args.over_shaft),
        options=options.read_options(args),
        progress=progress,
    )
    return options.write_table(args.out, detect)
