"""Time sandboxed calls beside a plain `python -I` subprocess. Run: python -m benchmarks.sandbox

Samples are interleaved and medians are compared. Each sample follows a short pause, as a call follows a
model's reply; the back-to-back row has none. Needs 1 GB of free disk.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from adaptive_agent.sandbox import Job, Sandbox
from adaptive_agent.workspace import Workspace

from .report import compare

TOOL = "import csv, json\ndef run(input):\n    return {'n': input['n'] + 1}\n"
TRIVIAL = Job(TOOL, "run", {"n": 1})
READ = Job("open('small.txt').read()")
WRITE = Job("import os\nopen('out.txt', 'w').write(os.urandom(8).hex())")
PANDAS = Job("import pandas")
READ_ALL = """
import os
for top, _, names in os.walk("."):
    for name in names:
        open(f"{top}/{name}", "rb").read()
"""
PAUSE_SECONDS = 0.03
WARM_UP_SECONDS = 0.5


def plain_python(program, folder):
    async def run():
        subprocess.run([sys.executable, "-I", "-c", program], cwd=folder, check=True, capture_output=True)

    return run


def calling(box, stage, job):
    async def call():
        execution = await box.run(stage, job)
        if not execution.ok:
            raise RuntimeError(execution.stderr)

    return call


def starting(workspace, mode):
    async def start():
        async with Sandbox(workspace, mode=mode) as box:
            with workspace.stage() as stage:
                await calling(box, stage, TRIVIAL)()

    return start


async def medians(actions, rounds, pause=PAUSE_SECONDS):
    samples = {name: [] for name in actions}
    for _ in range(rounds):
        for name, action in actions.items():
            await asyncio.sleep(pause)
            began = time.perf_counter()
            await action()
            samples[name].append((time.perf_counter() - began) * 1000)
    return {name: statistics.median(times) for name, times in samples.items()}


async def measure(mode, empty, large, rounds):
    """Rows of: what was timed, its time, its peer, the peer's time, and the target for their ratio."""
    async with Sandbox(empty, mode=mode) as box, Sandbox(large, mode=mode) as big_box:
        with empty.stage() as stage, large.stage() as big_stage:
            actions = {
                "python": plain_python(TOOL + "print(json.dumps(run({'n': 1})))", empty.root),
                "trivial": calling(box, stage, TRIVIAL),
                "read": calling(box, stage, READ),
                "big read": calling(big_box, big_stage, READ),
                "write": calling(box, stage, WRITE),
                "big write": calling(big_box, big_stage, WRITE),
            }
            await medians(actions, 1)
            await asyncio.sleep(WARM_UP_SECONDS)
            ms = await medians(actions, rounds)
            ms |= await medians({"rush": actions["trivial"]}, rounds, pause=0)
            everything = {
                "all": calling(big_box, big_stage, Job(READ_ALL)),
                "python all": plain_python(READ_ALL, large.root),
            }
            ms |= await medians(everything, 3)
            box.warm(PANDAS.code)
            frames = {"pandas": calling(box, stage, PANDAS), "python pandas": plain_python(PANDAS.code, "/")}
            await medians(frames, 1)
            ms |= await medians(frames, max(3, rounds // 4))
            tier = await box.tier()
    ms |= await medians({"cold": starting(empty, mode)}, max(3, rounds // 4))
    return tier.name, [
        ("warm call", ms["trivial"], "python -I", ms["python"], 0.15),
        ("warm call that imports pandas", ms["pandas"], "import pandas", ms["python pandas"], 0.2),
        ("back-to-back call", ms["rush"], "python -I", ms["python"], None),
        ("open, one call, close", ms["cold"], "python -I", ms["python"], None),
        ("read, large workspace", ms["big read"], "small one", ms["read"], 2),
        ("write, large workspace", ms["big write"], "small one", ms["write"], 2),
        ("read every file", ms["all"], "python -I", ms["python all"], None),
    ]


def make_workspace(root, files):
    root.mkdir()
    (root / "small.txt").write_text("hello")
    content = os.urandom(100_000)
    for number in range(files):
        folder = root / f"folder{number // 100}"
        folder.mkdir(exist_ok=True)
        (folder / f"{number}.bin").write_bytes(content)
    os.sync()
    return Workspace(root)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--files", type=int, default=10_000, help="of 100 kB each, in the large workspace")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        empty, large = make_workspace(Path(folder, "a"), 0), make_workspace(Path(folder, "b"), options.files)
        for mode in "namespaces", "landlock":
            tier, rows = await measure(mode, empty, large, options.rounds)
            for name, ours, peer, theirs, target in rows:
                compare(f"{tier}: {name}", ours, theirs, unit="ms", peer=peer, target=target)


if __name__ == "__main__":
    asyncio.run(main())
