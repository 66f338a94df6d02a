"""The commands for perineuronal nets."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import napari_pnn as api
from napari_pnn.cli import design, options, pretrain_nets
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome
from napari_pnn.workflows.nets.classifier_settings import ClassifierSettings


def register(commands: options.Commands) -> None:
    group = options.add_group(commands, "pnn", "Detect, measure and compare perineuronal nets.")

    parser = options.add_command(group, "keypoints", _keypoints)
    parser.add_argument("images", metavar="IMAGE", nargs="+")
    parser.add_argument("--out", metavar="CSV", type=Path, required=True)
    parser.add_argument(
        "--bits", type=int, choices=range(8, 17), metavar="8-16", help="the images' true bit depth"
    )
    options.add_channel_and_series(parser)

    parser = options.add_command(group, "detect", _detect)
    options.add_study(parser)
    options.add_model_choice(parser)
    options.add_channel_and_series(parser)
    options.add_scheduler(parser)

    parser = options.add_command(group, "analyse", _analyse)
    options.add_study(parser)
    options.add_out_folder(parser)
    parser.add_argument("--groups", nargs=2, metavar=("A", "B"), help="the pair to train on")
    design.add_design(parser)
    about = "give intensities relative to this group in each staining batch; the study keeps this"
    parser.add_argument("--normalise-to", metavar="GROUP", help=about)
    options.add_scheduler(parser)
    _add_classifier_settings(parser)
    options.add_channel_and_series(parser)

    pretrain_nets.register(group)


def _keypoints(args: Namespace, progress: Progress) -> Outcome:
    """List the keypoints of images, on their pixels as they are."""
    reading = options.read_options(args)
    find = partial(
        api.keypoints_in_files, args.images, options=reading, bits=args.bits, progress=progress
    )
    return options.write_table(args.out, find)


def _detect(args: Namespace, progress: Progress) -> Outcome:
    """Propose nets, and cells where they are stained, in a study of whole fields."""
    from napari_pnn.study.store import require_nets

    with options.open_study(args.study, args) as study:
        require_nets(study)
        return api.detect_study(
            study, model=args.model, min_score=args.min_score, progress=progress
        )


def _analyse(args: Namespace, progress: Progress) -> Outcome:
    """Measure a study's nets, cells and regions, compare its groups and write the report."""
    given = {f.name: vars(args)[f.name] for f in fields(ClassifierSettings) if f.name in args}
    with options.open_study(args.study, args) as study:
        if args.normalise_to:
            api.normalise_to(study, args.normalise_to)
        settings = replace(study.settings_for(ClassifierSettings), **given)
        return api.analyse_nets(
            study,
            args.out,
            groups=args.groups,
            **design.design_of(args),
            settings=settings,
            progress=progress,
        )


def _add_classifier_settings(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("in place of the study's settings, for this run")
    add = partial(group.add_argument, default=SUPPRESS)
    sizes = partial(add, metavar="L", type=int, nargs="+")
    sizes("--sizes", dest="vocabulary_sizes", help="numbers of patterns (2 3 4 5)")
    sizes("--further-sizes", help="the same for further groups (2 3 4 5 10 20 50 100)")
    add("--repeats", dest="classifier_repeats", metavar="N", type=int, help="of k-means (10)")
    add(
        "--counts",
        dest="bag_of_counts",
        action="store_true",
        help="use counts instead of shares, as in the paper",
    )
    add("--unweighted", dest="balanced_classes", action="store_false", help="as in the paper")
    add("--no-permutations", dest="permutation_test", action="store_false", help="no p-value")
