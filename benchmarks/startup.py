"""Whole-process times of the command line, as ratios to a bare Python started in the same run.

    python benchmarks/startup.py [ROUNDS]

D1 talks to a scripted model on loopback, which answers at once. The cases take turns, to share the noise.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from adaptive_agent.cli.demo import fill_workspace
from adaptive_agent.cli.demo.examples import EXAMPLES
from adaptive_agent.cli.demo.script import Script
from adaptive_agent.testing import ScriptedServer

PROGRAM = str(Path(sys.executable).with_name("adaptive-agent"))
D1 = [PROGRAM, "run", EXAMPLES["D1"].typed[0].ko]
CASES = {
    "bare Python": ([sys.executable, "-c", "print('ready')"], {}, "ready"),
    "version": ([PROGRAM, "version"], {}, "."),
    "D1, fixed checks": (D1, {"AGENT_VERIFY": "checks"}, "186.67"),
    "D1, second opinion": (D1, {"AGENT_VERIFY": "full"}, "186.67"),
}


def measure(command: list[str], settings: dict[str, str], expected: str) -> float:
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedServer([Script(EXAMPLES["D1"], "ko")] * 4) as server,
    ):
        fill_workspace(Path(folder, "workspace"))
        env = {"PATH": os.defpath, "HOME": folder, "AGENT_BASE_URL": server.base_url, **settings}
        started = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8")
        seconds = time.perf_counter() - started
    if done.returncode or expected not in done.stdout:
        raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return seconds


def main(rounds: int) -> None:
    _warm_up, *measured = [[measure(*case) for case in CASES.values()] for _ in range(rounds + 1)]
    times = dict(zip(CASES, zip(*measured, strict=True), strict=True))
    bare = statistics.median(times["bare Python"])
    for name, seconds in times.items():
        median, least = statistics.median(seconds), min(seconds)
        print(
            f"{name:<20} median {median * 1e3:6.0f} ms   least {least * 1e3:6.0f} ms   {median / bare:5.1f}x"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 15)
