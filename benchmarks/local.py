"""The embedded model's first token, with the prompt's opening on disk and without it.

    python -m benchmarks.local [ROUNDS]

It needs the [local] extra and a model that `make.py run` has downloaded. Each run starts its own engine.
"""

import asyncio
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import adaptive_agent as aa
from adaptive_agent.models import Local
from adaptive_agent.models.local.cache import Cache, default_cache_folder

from .peers import ROOT
from .report import compare, take_turns

REQUEST = "What is the largest amount in events.csv, and on which date?"
WRITING = aa.TextDelta | aa.ToolStarted | aa.ToolArgumentsDelta


async def first_token(file, folder):
    builder = aa.Builder(Local(file, cache_dir=folder / "cache"), skills_dir=folder / "skills")
    began = time.monotonic()
    async with aa.Agent(builder, workspace=folder / "workspace", stream=True).start(REQUEST) as run:
        async for event in run:
            if isinstance(event, WRITING):
                return time.monotonic() - began
    sys.exit(f"The model wrote nothing: {event}")


def main(rounds=1):
    cache = Cache(Path(default_cache_folder()).expanduser())
    if not (file := cache.find(source := cache.default_source())):
        sys.exit("No model is on disk. Get one with: python3 make.py run")
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "workspace").mkdir()
        shutil.copy(ROOT / "demorsc/data/events.csv", folder / "workspace")

        def second_run():
            return asyncio.run(first_token(file, folder))

        def first_run():
            shutil.rmtree(folder / "cache", ignore_errors=True)
            return second_run()

        took = take_turns({"first": first_run, "second": second_run}, rounds, warm_up=False)
    print(source.name)
    compare(
        "A second run's first token", took["second"], took["first"], unit="s", peer="a first run", target=0.33
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
