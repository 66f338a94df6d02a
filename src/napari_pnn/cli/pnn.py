"""The commands for perineuronal nets."""

from argparse import Namespace
from pathlib import Path

import napari_pnn as api
from napari_pnn.cli import options
from napari_pnn.progress import Progress
from napari_pnn.workflows.outcome import Outcome


def register(commands: options.Commands) -> None:
    group = options.add_group(commands, "pnn", "Describe and cluster perineuronal nets.")

    parser = options.add_command(group, "keypoints", _keypoints)
    parser.add_argument("images", metavar="IMAGE", nargs="+")
    parser.add_argument("--out", metavar="CSV", type=Path, required=True)
    parser.add_argument("--bits", type=int, choices=range(8, 17), metavar="8-16", help="true depth")
    options.add_channel_and_series(parser)

    parser = options.add_command(group, "analyse", _analyse)
    options.add_study(parser)
    options.add_out_folder(parser)
    options.add_channel_and_series(parser)


def _keypoints(args: Namespace, progress: Progress) -> Outcome:
    """List the keypoints of images, on their pixels as they are."""
    table, outcome = api.keypoints_in_files(
        args.images, channel=args.channel, series=args.series, bits=args.bits, progress=progress
    )
    return options.write_results(table, outcome, args.out, len(args.images))


def _analyse(args: Namespace, progress: Progress) -> Outcome:
    """Describe a study's nets and sort them into patterns."""
    with options.open_study(args.study, args) as study:
        return api.analyse_nets(study, args.out, progress=progress)
