"""The commands that trace dendrites and measure their spines."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

import napari_pnn as api
from napari_pnn.cli import options
from napari_pnn.cli.design import add_design, design_of
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome


def register(group: options.Commands) -> None:
    parser = options.add_command(group, "trace", _trace)
    parser.add_argument("image", metavar="IMAGE")
    place = {"metavar": "Z,Y,X", "type": _position, "help": "in pixels, counted from 0"}
    parser.add_argument("--from", dest="start", required=True, **place)  # type: ignore[arg-type]
    parser.add_argument("--via", action="append", default=[], **place)  # type: ignore[arg-type]
    parser.add_argument("--to", dest="end", required=True, **place)  # type: ignore[arg-type]
    options.add_read_options(parser)
    options.add_contrast(parser)

    parser = options.add_command(group, "import-swc", _import_swc)
    options.add_study(parser)
    parser.add_argument("file", metavar="SWC", type=Path)
    parser.add_argument("--image", metavar="NAME", help="by default, the one it is named after")
    parser.add_argument("--units", choices=("px", "um"))
    _add_z_step(parser)

    parser = options.add_command(group, "export-swc", _export_swc)
    options.add_study(parser)
    options.add_out_folder(parser)

    parser = options.add_command(group, "analyse", _analyse)
    options.add_study(parser)
    options.add_out_folder(parser)
    add_design(parser)
    options.add_channel_and_series(parser)
    options.add_scheduler(parser)
    _add_z_step(parser)


def _add_z_step(parser: ArgumentParser) -> None:
    # Its own `dest`, as it fills a gap where the read option of that name overrules files.
    about = "the z step in µm, for stacks that have none; the study keeps it"
    parser.add_argument("--z-um", dest="missing_z_um", metavar="X", type=float, help=about)


def _position(text: str) -> tuple[float, float, float]:
    try:
        z, y, x = map(float, text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not three numbers, such as 4,120,35") from None
    return z, y, x


def _trace(args: Namespace, progress: Progress) -> None:
    """Trace a dendrite between two points, and print its length and path as JSON."""
    waypoints = [args.start, *args.via, args.end]
    path, length_um = api.trace_file(args.image, waypoints, options=options.read_options(args))
    print(json.dumps({"length_um": round(length_um, 3), "path": path.tolist()}))


def _import_swc(args: Namespace, progress: Progress) -> Outcome:
    """Add the dendrites of an SWC file to an image of a study."""
    with options.open_study(args.study, args) as study:
        return api.import_swc(
            study, args.file, args.image, units=args.units, z_um=args.missing_z_um
        )


def _export_swc(args: Namespace, progress: Progress) -> Outcome:
    """Write a study's dendrites as SWC, a file an image."""
    with options.open_study(args.study, args) as study:
        return api.export_swc(study, args.out, progress=progress)


def _analyse(args: Namespace, progress: Progress) -> Outcome:
    """Measure spine density and size, and compare the groups."""
    with options.open_study(args.study, args) as study:
        return api.analyse_spines(
            study, args.out, **design_of(args), z_um=args.missing_z_um, progress=progress
        )
