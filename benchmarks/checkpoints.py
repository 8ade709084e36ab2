"""Time what checkpoints add to a turn, beside a shadow git repository that does the same job.

    python -m benchmarks.checkpoints [--files 20000] [--rounds 7]

A turn edits 20 files. Ours is the whole of `agent.run` less the edits: a scan before, a scan after, the
previews and the stored step. Git is timed twice: one snapshot (`add -A`, `write-tree`) and the diff, and
that plus the snapshot before the turn, without which the user's own edits would pass for the agent's.
"""

import argparse
import asyncio
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from adaptive_agent import Agent
from adaptive_agent.testing import ScriptedDriver
from benchmarks.report import compare, take_turns

EDITED, PER_FOLDER, TARGET = 20, 25, 1.5


def path_of(root, number):
    folder = number // PER_FOLDER
    return root / f"package{folder // 20}" / f"part{folder}" / f"module{number}.py"


def fill(root, files):
    rng = random.Random(0)
    lines = [f"value_{n} = compute({rng.random()}, {rng.getrandbits(64):#x})\n" for n in range(5000)]
    for number in range(files):
        (path := path_of(root, number)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(rng.choices(lines, k=rng.randrange(200))))
    (root / ".gitignore").write_text("*.log\n")


def edit(root, files):
    for number in random.sample(range(files), EDITED):
        with path_of(root, number).open("a") as file:
            file.write(f"edited = {time.time_ns()}\n")


async def our_turn(root, files):
    """In milliseconds."""
    editing = []

    async def work(turn):
        began = time.perf_counter()
        edit(root, files)
        editing.append(time.perf_counter() - began)

    began = time.perf_counter()
    result = await Agent(ScriptedDriver([work]), workspace=root, checkpoints=True).run("Edit")
    took = time.perf_counter() - began - editing[0]
    assert [bool(change.diff) for change in result.changes] == [True] * EDITED
    return 1000 * took


def restarted_turn(root, files):
    """The first turn of a new process, with the imports that it causes."""
    command = [sys.executable, "-m", __spec__.name, "--files", str(files), "--once", root]
    return float(subprocess.check_output(command))


def git_turn(root, files):
    """The snapshot after the turn with the diff, and both snapshots with the diff."""
    env = {
        "PATH": os.environ["PATH"],
        "GIT_DIR": f"{root}.git",
        "GIT_WORK_TREE": root,
        "GIT_CONFIG_NOSYSTEM": "1",
    }

    def git(*words):
        return subprocess.check_output(["git", *words], cwd=root, env=env, text=True)

    def snapshot():
        git("add", "-A")
        return git("write-tree").strip()

    if not os.path.exists(env["GIT_DIR"]):
        git("init", "-q")
    began = time.perf_counter()
    before = snapshot()
    first = time.perf_counter() - began
    edit(root, files)
    began = time.perf_counter()
    diff = git("diff", before, snapshot())
    second = time.perf_counter() - began
    assert diff.count("\n+edited") == EDITED
    return 1000 * second, 1000 * (first + second)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--once", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.once:
        print(asyncio.run(our_turn(args.once, args.files)))
        return
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder
        ours, theirs = Path(folder, "ours"), Path(folder, "theirs")
        for root in (ours, theirs):
            fill(root, args.files)
        jobs = {
            "warm": lambda: asyncio.run(our_turn(ours, args.files)),
            "restarted": lambda: restarted_turn(ours, args.files),
            "git": lambda: git_turn(theirs, args.files),
        }
        first = jobs["warm"](), jobs["git"]()[1]
        os.sync()
        took = take_turns(jobs, args.rounds)
    compare(f"First turn, {args.files:,} files", *first, unit="ms", peer="git, 2 snapshots")
    for label, name in (("Later turn", "warm"), ("Later turn, after a restart", "restarted")):
        compare(label, took[name], took["git"][0], unit="ms", peer="git, 1 snapshot", target=TARGET)
        compare(label, took[name], took["git"][1], unit="ms", peer="git, 2 snapshots", target=TARGET)


if __name__ == "__main__":
    main()
