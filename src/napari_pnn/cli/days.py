"""The command that follows spines over days."""

from argparse import Namespace
from functools import partial
from pathlib import Path

import napari_pnn as api
from napari_pnn.cli import options
from napari_pnn.cli.design import add_design, design_of
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome


def register(group: options.Commands) -> None:
    parser = options.add_command(group, "track", _track)
    parser.add_argument("paths", metavar="IMAGE... | STUDY", nargs="+", help="earliest day first")
    parser.add_argument("--points", metavar="CSV", type=Path, help="the images' points")
    parser.add_argument(
        "--out", type=Path, required=True, help="a CSV for images, a folder for a study"
    )
    parser.add_argument("--units", choices=["px", "um"], default="px", help="of plain z, y, x")
    parser.add_argument("--first-plane", type=int, choices=[0, 1], help="the first plane's number")
    add_design(parser)
    options.add_read_options(parser)


def _track(args: Namespace, progress: Progress) -> Outcome:
    """Link spines between days; for a study, also write their turnover and survival."""
    from napari_pnn.study.store import is_study

    if len(args.paths) == 1 and is_study(Path(args.paths[0])):
        z_um, args.z_um = args.z_um, None  # in a study it fills gaps, and need not agree
        with options.open_study(args.paths[0], args) as study:
            return api.track_study(study, args.out, **design_of(args), z_um=z_um, progress=progress)
    if args.points is None:
        raise InputError(f"{args.paths[0]}: not a study; for images, name a table with --points")
    track = partial(
        api.track_files,
        args.paths,
        args.points,
        units=args.units,
        first_plane=args.first_plane,
        options=options.read_options(args),
        progress=progress,
    )
    return options.write_table(args.out, track)
