"""The commands that bring labels in and take results out."""

from argparse import Namespace
from pathlib import Path

import napari_pnn as api
from napari_pnn.cli import options
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome

_FORMATS = ("csv", "xlsx", "prism", "imagej", "qupath", "voc", "yolo", "png")


def register(commands: options.Commands) -> None:
    parser = options.add_command(commands, "import", _import)
    options.add_study(parser)
    parser.add_argument("labels", metavar="LABELS", type=Path, help="a file, or a folder of them")
    parser.add_argument("--image", metavar="NAME", help="the image that the labels are for")
    parser.add_argument("--units", choices=["px", "um"], help="where the columns do not say")
    parser.add_argument("--first-plane", type=int, choices=[0, 1], help="the first plane's number")
    parser.add_argument("--z-units", choices=["plane", "um"], help="where a plain z may be either")
    parser.add_argument("--axes", help="the order of columns without names, such as xy or zyx")
    parser.add_argument("--only", metavar="N", help="one of a table's time points, or all")
    parser.add_argument(
        "--complete", action="store_true", help="the labels hold every point of their images"
    )
    parser.add_argument("--skip-bad-rows", action="store_true", help="import the valid rows only")
    options.add_channel_and_series(parser)

    parser = options.add_command(commands, "export", _export)
    options.add_study(parser)
    options.add_out_folder(parser)
    parser.add_argument("--format", choices=_FORMATS, default="csv", help="csv unless given")
    options.add_channel_and_series(parser)


def _import(args: Namespace, progress: Progress) -> Outcome:
    """Add labels from a spreadsheet, Fiji, Imaris, QuPath or another program to a study."""
    with options.open_study(args.study, args) as study:
        return api.import_labels(
            study,
            args.labels,
            image=args.image,
            units=args.units,
            z_units=args.z_units,
            first_plane=args.first_plane,
            axes=args.axes,
            only=args.only,
            complete=args.complete,
            skip_bad_rows=args.skip_bad_rows,
            progress=progress,
        )


def _export(args: Namespace, progress: Progress) -> Outcome:
    """Write a study's tables, or its points for Fiji, QuPath, a detector or a figure."""
    with options.open_study(args.study, args) as study:
        return api.export_study(study, args.out, format=args.format, progress=progress)
