"""The commands that bring labels in and take results out."""

from argparse import Namespace
from pathlib import Path

import napari_pnn as api
from napari_pnn.cli import options
from napari_pnn.progress import Progress
from napari_pnn.workflows.outcome import Outcome


def register(commands: options.Commands) -> None:
    parser = options.add_command(commands, "import", _import)
    options.add_study(parser)
    parser.add_argument("labels", metavar="LABELS", type=Path)
    parser.add_argument("--image", metavar="NAME", help="the image that the labels are for")
    parser.add_argument("--units", choices=["px", "um"], help="where the columns do not say")
    parser.add_argument("--first-plane", type=int, choices=[0, 1], help="the first plane's number")
    parser.add_argument("--complete", action="store_true", help="no point is missing a label")
    parser.add_argument("--skip-bad-rows", action="store_true", help="import the rows that fit")

    parser = options.add_command(commands, "export", _export)
    options.add_study(parser)
    options.add_out_folder(parser)
    parser.add_argument("--format", choices=["csv"], default="csv")


def _import(args: Namespace, progress: Progress) -> Outcome:
    """Add labels to a study."""
    with api.Study(args.study) as study:
        return api.import_labels(
            study,
            args.labels,
            image=args.image,
            units=args.units,
            first_plane=args.first_plane,
            complete=args.complete,
            skip_bad_rows=args.skip_bad_rows,
        )


def _export(args: Namespace, progress: Progress) -> Outcome:
    """Write a study's points, counts, ratings and log as tables."""
    with api.Study(args.study) as study:
        return api.export_study(study, args.out, progress=progress)
