"""The `napari-pnn` command. Each command imports what it needs, so that `--help` is instant."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib.metadata import version

from napari_pnn.cli import labels, pnn, spines, study, window
from napari_pnn.cli.terminal import complain, progress_bar
from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.workflows.common.parallel import on_cluster

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may not know µ
    args = _parse(sys.argv[1:] if arguments is None else list(arguments))
    try:
        with progress_bar() as progress, on_cluster(vars(args).get("scheduler")):
            outcome = args.run(args, progress)
    except InputError as error:
        complain(f"{error}{_advice(error)}")
        return 1
    except OSError as error:  # such as a folder that may not be entered, or too long a name
        if error.filename is None:
            raise
        complain(f"{error.filename}: {error.strerror}")
        return 1
    except KeyboardInterrupt:
        complain("stopped; finished work is saved")
        return _INTERRUPTED
    if outcome is None:
        return 0
    print(outcome.summary)
    for problem in outcome.problems:
        complain(problem)
    return 1 if outcome.problems else 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="napari-pnn",
        description="Count dendritic spines and compare perineuronal nets. Without a command, "
        "napari-pnn [STUDY | IMAGE...] opens napari with the docks.",
    )
    parser.add_argument("--version", action="version", version=version("napari-pnn"))
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in (window, study, labels, pnn, spines):
        module.register(commands)
    if not arguments or arguments[0] not in {*commands.choices, "-h", "--help", "--version"}:
        arguments = ["open", *arguments]
    return parser.parse_args(arguments)


def _advice(error: InputError) -> str:
    if not isinstance(error, MissingChoiceError):
        return ""
    choices = ", ".join(error.choices[:8]) + ", …" * (len(error.choices) > 8)
    is_news = not all(f"= {choice}" in str(error) for choice in error.choices)
    return f"; use --{error.option.replace('_', '-')}" + f" ({choices})" * is_news
