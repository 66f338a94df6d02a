"""The commands that look at images and make a study of them."""

import json
from argparse import Namespace
from pathlib import Path

import napari_pnn as api
from napari_pnn.cli import options
from napari_pnn.progress import Progress
from napari_pnn.workflows.outcome import Outcome


def register(commands: options.Commands) -> None:
    parser = options.add_command(commands, "info", _info)
    parser.add_argument("file", metavar="FILE", type=Path)
    options.add_channel_and_series(parser)

    parser = options.add_command(commands, "new", _new)
    options.add_study(parser)
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="as FOLDER/group/animal/image")
    parser.add_argument(
        "--kind",
        required=True,
        choices=["nets", "fields", "spines"],
        help="nets: one cropped net an image; fields: whole images in which nets are marked",
    )
    parser.add_argument("--table", metavar="CSV", type=Path, help="with image, animal, group")
    options.add_read_options(parser)


def _info(args: Namespace, progress: Progress) -> Outcome:
    """Describe each series of an image file, as JSON."""
    from napari_pnn.formats.images import choose_channel, choose_series, list_series

    found = list_series(args.file)
    if args.series:
        found = [choose_series(args.file, found, args.series)]
    for series in found if args.channel else ():
        choose_channel(args.file, series, args.channel)
    fields = ("name", "axes", "shape", "pixel_um", "z_um", "bits", "channels")
    return Outcome(json.dumps([{f: getattr(series, f) for f in fields} for series in found]))


def _new(args: Namespace, progress: Progress) -> Outcome:
    """Make a study of the images in a folder."""
    return api.new_study(
        args.study,
        args.folder,
        args.kind,
        table=args.table,
        options=options.read_options(args),
        progress=progress,
    )
