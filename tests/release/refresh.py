"""Adds what is new to the snapshot of the public surface, and stores a sample for a new version number.

.venv/bin/python -m tests.release.refresh [--accept-breaks]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import adaptive_agent

from . import samples, surface


def main(accept_breaks):
    before, now = surface.stored(), surface.current()
    if (breaks := surface.breaks(before, now)) and not accept_breaks:
        sys.exit("\n".join(["Nothing was refreshed. These would break users:", *breaks]))
    surface.store(now)
    sample = samples.SAMPLES / f"{adaptive_agent.__version__}.json"
    if accept_breaks or not sample.exists():
        with tempfile.TemporaryDirectory() as home:
            samples.save(samples.make(Path(home).resolve()), sample)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accept-breaks", action="store_true", help="also replace this version's sample")
    main(parser.parse_args().accept_breaks)
