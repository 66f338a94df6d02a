"""The commands that look at images and make a study of them."""

import json
from argparse import Namespace
from pathlib import Path

import napari_pnn as api
from napari_pnn.cli import options
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome


def register(commands: options.Commands) -> None:
    parser = options.add_command(commands, "info", _info)
    parser.add_argument("file", metavar="FILE", type=Path, help="or a folder of planes")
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
    parser.add_argument(
        "--stack", action="store_true", help="the numbered files of each folder are a z-stack"
    )
    options.add_read_options(parser)

    parser = options.add_command(commands, "relink", _relink)
    options.add_study(parser)
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="where the images are now")
    parser.add_argument(
        "--accept-changed",
        metavar="IMAGE",
        nargs="+",
        default=(),
        help="use these images although their content has changed; their shape must be the same",
    )


def _info(args: Namespace, progress: Progress) -> Outcome:
    """Describe each series of an image file, as JSON."""
    from napari_pnn.formats.images import choose_channel, choose_series, choose_time, list_series
    from napari_pnn.workflows.cohort.images import is_all

    found = list_series(args.file)
    if args.series and not is_all(args.series):
        found = [choose_series(args.file, found, args.series)]
    fields = ("name", "axes", "shape", "pixel_um", "z_um", "bits", "channels", "acquisition")
    described = []
    for series in found:
        if args.channel:
            choose_channel(args.file, series, args.channel)
        if args.time and not is_all(args.time):
            choose_time(args.file, series, args.time)
        note = {"note": f"Cannot be measured: {series.obstacle}"} if series.obstacle else {}
        described.append({field: getattr(series, field) for field in fields} | note)
    return Outcome(json.dumps(described))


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


def _relink(args: Namespace, progress: Progress) -> Outcome:
    """Find a study's moved or renamed images in a folder, by their content."""
    with options.open_study(args.study, args) as study:
        return api.relink(study, args.folder, accept_changed=args.accept_changed, progress=progress)
