"""The option that sends a command's batch work to a cluster. `main` acts on it."""

import argparse


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
