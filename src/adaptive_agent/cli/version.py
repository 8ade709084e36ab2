"""`version`: the bare number, for scripts."""

import argparse

from .. import __version__


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no options."""


def run(args: argparse.Namespace) -> int:
    print(__version__)
    return 0
