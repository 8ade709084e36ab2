"""Kills a writer at seeded moments, and prints what each kill left. A process of its own, so it may fork."""

import asyncio
import json
import os
import random
import signal
import sqlite3  # noqa: F401  (loaded once, before the forks)
import sys
import time

from .support import counter, store_at


async def write(place, pipe):
    agent = counter(store_at(place))

    async def converse(key):
        while True:
            result = await agent.run("x" * 5000, session=key)
            os.write(pipe, f"{key} {result.text.split()[1]}\n".encode())

    await asyncio.gather(converse("a"), converse("b"))


async def inspect(place, pipe):
    async with store_at(place) as store:
        for key in "ab":
            async with store.claim(key, "inspector"):  # it must be free at once
                session = await store.get(key)
            texts = [one.result.text for one in session.exchanges] if session else []
            assert texts == [f"turn {number + 1}" for number in range(session.state if session else 0)]
            os.write(pipe, f"{key} {len(texts)}\n".encode())


def forked(work, place, *, kill_after=None, once_busy=False):
    """The last count that it reported for each key."""
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        asyncio.run(work(place, writing))
        os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        lines = [pipe.readline()] if once_busy else []
        if kill_after is not None:
            time.sleep(kill_after)
            os.kill(pid, signal.SIGKILL)
        lines += pipe.readlines()
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == (0 if kill_after is None else -signal.SIGKILL)
    return {key: int(number) for key, number in map(str.split, lines)}


def main(folder, kills):
    chance = random.Random(8)
    counter(store_at(f"{folder}/unused"))  # loads the modules
    for kill in range(kills):
        place = f"{folder}/{kill // 5}.db"  # some kills fall while the file is being made
        finished = forked(write, place, kill_after=chance.uniform(0, 0.02), once_busy=kill % 5 > 1)
        print(json.dumps({"finished": finished, "stored": forked(inspect, place)}), flush=True)


main(sys.argv[1], int(sys.argv[2]))
