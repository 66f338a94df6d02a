"""The commands that look at images and make a study of them."""

import json
from argparse import Namespace
from pathlib import Path

import napari_pnn as api
from napari_pnn.calibration import is_plausible
from napari_pnn.cli import options
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome

_LEVELS = "what each level of folders is, from the top: group, animal, skip or a column of your own"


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
    parser.add_argument("--levels", metavar="LEVEL", nargs="+", help=_LEVELS)
    options.add_read_options(parser)
    parser.add_argument("--cell-channel", metavar="C", help="in fields, the stain of the cells")

    parser = options.add_command(commands, "levels", _levels)
    options.add_study(parser)
    parser.add_argument("levels", metavar="LEVEL", nargs="+", help=_LEVELS)

    parser = options.add_command(commands, "add", _add)
    options.add_study(parser)
    about = "only these, even if they were removed"
    parser.add_argument("files", metavar="FILE", type=Path, nargs="*", help=about)
    parser.add_argument("--levels", metavar="LEVEL", nargs="+", help=_LEVELS)
    options.add_read_options(parser)

    parser = options.add_command(commands, "remove", _remove)
    options.add_study(parser)
    parser.add_argument("images", metavar="IMAGE", nargs="+", help="by its name in the study")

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

    planes_from = options.read_options(args).planes_from
    found = list_series(args.file, planes_from)
    if args.series and not is_all(args.series):
        found = [choose_series(args.file, found, args.series)]
    fields = ("name", "axes", "shape", "pixel_um", "z_um", "bits", "channels", "acquisition")
    described = []
    for series in found:
        if args.channel and planes_from != "channel":
            choose_channel(args.file, series, args.channel)
        if args.time and not is_all(args.time) and planes_from != "time":
            choose_time(args.file, series, args.time)
        is_absurd = not all(map(is_plausible, filter(None, (series.pixel_um, series.z_um))))
        obstacle = series.obstacle or "its pixel size or z step cannot be right" * is_absurd
        note = {"note": f"Cannot be measured: {obstacle}"} if obstacle else {}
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


def _levels(args: Namespace, progress: Progress) -> Outcome:
    """Say what each level of a study's folders is, to fill in animals and groups."""
    with api.Study(args.study) as study:
        return api.assign_from_folders(study, args.levels)


def _add(args: Namespace, progress: Progress) -> Outcome:
    """Add the images that are new in a study's image folder."""
    with api.Study(args.study) as study:
        read = options.read_options(args)
        return api.add_images(study, args.files, options=read, progress=progress)


def _remove(args: Namespace, progress: Progress) -> Outcome:
    """Remove images from a study. Their files stay, and `add` brings back all their points."""
    with api.Study(args.study) as study:
        return api.remove_images(study, args.images)


def _relink(args: Namespace, progress: Progress) -> Outcome:
    """Find a study's moved or renamed images in a folder, by their content."""
    with options.open_study(args.study, args) as study:
        return api.relink(study, args.folder, accept_changed=args.accept_changed, progress=progress)
