"""Adds what is new to the snapshot of the public surface, and stores a sample for a new version number.

.venv/bin/python -m tests.release.refresh [--accept-breaks]
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import adaptive_agent

from . import samples, surface
from .installs import ROOT


def promised(owner, words):
    """Below the top package, a name is a promise only once the manual uses it."""
    top, *below = owner.split(".")
    if top != "adaptive_agent" or below[0] in adaptive_agent.__all__:
        return True
    return set(below[1:]) <= words


def main(accept_breaks):
    before, now = surface.stored(), surface.current()
    if (breaks := surface.breaks(before, now)) and not accept_breaks:
        sys.exit("\n".join(["Nothing was refreshed. These would break users:", *breaks]))
    manual = "".join(
        page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    )
    words = set(re.findall(r"\w+", " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", manual))))
    words.add("ServerOptions")  # the manual lists its keys, as the options of `create_app`
    words |= {"Match", "Skill", "SkillResult", "ToolSpec"}  # taken or returned by the skills' functions
    surface.store({owner: facts for owner, facts in now.items() if owner in before or promised(owner, words)})
    sample = samples.SAMPLES / f"{adaptive_agent.__version__}.json"
    if accept_breaks or not sample.exists():
        with tempfile.TemporaryDirectory() as home:
            samples.save(samples.make(Path(home).resolve()), sample)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accept-breaks", action="store_true", help="also replace this version's sample")
    main(parser.parse_args().accept_breaks)
