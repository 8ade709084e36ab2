"""Runs the benchmarks, each in a process of its own, and names every target that was missed.

Figures are medians, and the sides of a ratio take turns. Exits with 1 on a miss or a failure.
Each can run alone, with more rounds or other sizes: see the top of its file.
"""

import argparse
import os
import platform
import subprocess
import sys
import time

from .peers import ROOT, peer_python
from .report import HEADER, MET, MISSED

NAMES = (
    "startup",
    "server",
    "sandbox",
    "drivers",
    "checkpoints",
    "skills",
    "tables",
    "page",
    "changes",
    "large",
    "growth",
)
ON_REQUEST = ("load", "local")


def run(name):
    """The lines that it printed, and whether it reached its end."""
    lines, began = [], time.monotonic()
    print(f"\n== {name}\n{HEADER}", flush=True)
    command = [sys.executable, "-m", f"{__package__}.{name}"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8") as child:
        for line in child.stdout:
            print(line, end="", flush=True)
            lines.append(line.rstrip())
    print(f"({time.monotonic() - began:.0f} s)")
    return lines, child.returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="make.py bench", description=__doc__)
    choices = ", ".join(NAMES + ON_REQUEST)
    parser.add_argument(
        "names", metavar="NAME", nargs="*", help=f"of {choices} (default: all but the last two)"
    )
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in NAMES + ON_REQUEST]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {choices}")
    for name in names:  # first, so that no installation runs beside a measurement
        if (ROOT / "benchmarks" / "peers" / f"{name}.txt").exists():
            peer_python(name)
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"Python {platform.python_version()}, {machine}, load {os.getloadavg()[0]:.1f}")
    results = {name: run(name) for name in names}
    rows = [line for lines, _ in results.values() for line in lines]
    missed = [row for row in rows if row.endswith(f" {MISSED}")]
    failed = [f"{name} FAILED" for name, (_, finished) in results.items() if not finished]
    met = sum(row.endswith(f" {MET}") for row in rows)
    print(f"\nTargets: {met} met, {len(missed)} missed.", *missed, *failed, sep="\n")
    return int(bool(missed or failed))


if __name__ == "__main__":
    sys.exit(main())
