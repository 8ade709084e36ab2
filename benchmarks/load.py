"""What a store costs the server, and whether the server holds up under load. All on loopback.

    python -m benchmarks.load [--runs 20000] [--streams 1000] [--postgres URL] [--replicas 2]

Give PostgreSQL a database of its own: the sessions are left in it. Exits with 1 if a claim fails.
"""

import argparse
import asyncio
import gc
import json
import os
import resource
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from statistics import median

import msgspec
from starlette.responses import JSONResponse

import adaptive_agent as a
from adaptive_agent.server import create_app, serving
from adaptive_agent.testing import ScriptedDriver, assert_legal
from benchmarks.report import claim, compare, figure

EVENT = msgspec.json.Decoder(a.Event)
LONGEST_SECONDS = 280
SAMPLES = 5


def store_at(place):
    if place == "memory":
        return a.MemoryStore()
    return a.PostgresStore(place) if "://" in place else a.SqliteStore(place)


class Talker:
    """The prompt is [deltas, pause, crowd]. It waits until `crowd` runs are live at once, then streams."""

    def __init__(self):
        self.live = self.most_live = 0
        self._crowded = asyncio.Event()

    async def __call__(self, turn):
        deltas, pause, crowd = json.loads(turn.prompt)
        self.live += 1
        self.most_live = max(self.most_live, self.live)
        if self.live >= crowd > 0:
            self._crowded.set()
        try:
            if crowd:
                await self._crowded.wait()
            for _ in range(deltas):
                await turn.emit(a.TextDelta("t", "word "))
                if pause is not None:
                    await asyncio.sleep(pause)
        finally:
            self.live -= 1
        return a.Outcome(state=(turn.state or 0) + 1)


async def serve(place):
    talker = Talker()
    app = create_app(a.Agent(ScriptedDriver([talker]), store=store_at(place)), max_runs=100_000)

    async def gauged(scope, receive, send):
        if scope.get("path") != "/gauges":
            return await app(scope, receive, send)
        before = time.process_time()
        gc.collect()
        with open("/proc/self/statm") as statm:
            memory = int(statm.read().split()[1]) * resource.getpagesize() / 2**20
        counts = {"tasks": len(asyncio.all_tasks()), "descriptors": len(os.listdir("/proc/self/fd"))}
        cpu = {"cpu_before": before, "cpu_after": time.process_time()}
        gauges = {"memory": memory, "most_live": talker.most_live, **counts, **cpu}
        return await JSONResponse(gauges)(scope, receive, send)

    async with serving(gauged) as url:
        print(url.rpartition(":")[2], flush=True)
        await asyncio.to_thread(sys.stdin.read)


@asynccontextmanager
async def server(place):
    pipes = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "benchmarks.load", "--serve", place, **pipes
    )
    try:
        yield int(await process.stdout.readline())
    finally:
        process.stdin.close()
        await process.wait()


async def request(port, line, body=None):
    """HTTP/1.0, so that the reply is simply all that arrives."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    data = json.dumps(body).encode() if body else b""
    head = (
        f"{line} HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(data)}"
    )
    writer.write(head.encode() + b"\r\n\r\n" + data)
    head, _, reply = (await reader.read()).partition(b"\r\n\r\n")
    writer.close()
    assert head.split()[1] == b"200", reply
    return reply


def payloads(stream):
    return [line[6:] for line in stream.split(b"\n") if line.startswith(b"data: ")]


async def gauges(port):
    return json.loads(await request(port, "GET /gauges"))


async def cpu_for(port, streams, runs, script):
    """The server's CPU seconds for `runs` AG-UI runs on each of `streams` sessions."""

    async def talk(key):
        for _ in range(runs):
            stream = await request(port, "POST /v1/chat", {"prompt": json.dumps(script), "sessionKey": key})
            assert json.loads(payloads(stream)[-1])["type"] == "RUN_FINISHED"

    before = (await gauges(port))["cpu_after"]
    await asyncio.gather(*(talk(os.urandom(8).hex()) for _ in range(streams)))
    return (await gauges(port))["cpu_before"] - before


async def costs(name, place):
    async with server(place) as stored, server("memory") as plain:
        for label, streams, runs, script, units in (
            ("a delta, paced", 50, 1, [400, 0.002, 0], 20_000),
            ("a delta, in bursts", 10, 1, [5000, None, 0], 50_000),
            ("a short turn", 10, 20, [1, None, 0], 200),
        ):
            rounds = [
                [await cpu_for(port, streams, runs, script) for port in (stored, plain)] for _ in range(3)
            ]
            ours, theirs = (median(side) / units * 1e6 for side in zip(*rounds, strict=True))
            compare(f"Server CPU for {label}: {name}", ours, theirs, unit="us", peer="no store")


class Crowd:
    """Each stream is one session, whose turns go round the replicas."""

    def __init__(self, ports, streams):
        self._ports, self._prefix = ports, os.urandom(4).hex()
        self.finished = {f"{self._prefix}/{number}": [] for number in range(streams)}
        self.faults = []

    async def wave(self, turns):
        await asyncio.gather(*(self._talk(number, key, turns) for number, key in enumerate(self.finished)))

    async def _talk(self, number, key, turns):
        done, ports = self.finished[key], self._ports
        for _ in range(turns):
            script = [20, 0.02, 0 if done else len(self.finished) // len(ports)]
            body, place = {"prompt": json.dumps(script), "sessionKey": key}, number + len(done)
            try:
                stream = await request(ports[place % len(ports)], "POST /v1/chat?protocol=raw", body)
                assert_legal(events := [EVENT.decode(data) for data in payloads(stream)])
                assert (events[-1].status, events[-1].result.text) == ("completed", "word " * 20), events[-1]
                done.append(events[0].run_id)
                if number % 10 == 0:
                    again = f"GET /v1/runs/{done[-1]}/events?protocol=raw"
                    assert payloads(await request(ports[(place + 1) % len(ports)], again)) == payloads(stream)
            except (AssertionError, OSError, IndexError) as fault:
                self.faults.append(repr(fault)[:300])

    async def lost_turns(self, store):
        lost = 0
        for key, run_ids in self.finished.items():
            session = await store.get(key)
            stored = (session.state, [one.run_id for one in session.exchanges]) if session else (0, [])
            lost += stored != (len(run_ids), run_ids)
        return lost


async def load(place, streams, runs, replicas):
    samples, turns = [], max(1, runs // streams // SAMPLES)
    async with AsyncExitStack() as stack:
        ports = [await stack.enter_async_context(server(place)) for _ in range(replicas)]
        crowd, began = Crowd(ports, streams), time.monotonic()
        for _ in range(SAMPLES):
            await crowd.wave(turns)
            await asyncio.sleep(0.5)  # the last responses are still closing
            each = [await gauges(port) for port in ports]
            samples.append({name: sum(one[name] for one in each) for name in each[0]})
        seconds = time.monotonic() - began
    async with store_at(place) as store:
        lost = await crowd.lost_turns(store)
    figure("Runs finished", finished := sum(map(len, crowd.finished.values())), unit="runs")
    figure("Runs a second", finished / seconds, unit="runs")
    warm, last = samples[1], samples[-1]
    for name in ("memory", "tasks", "descriptors"):
        print(f"  {name} after each fifth: {', '.join(f'{one[name]:.0f}' for one in samples)}")
    claims = {
        f"{streams:,} streams were live at once": last["most_live"] >= streams,
        "No stream was illegal, refused or cut": not crowd.faults,
        "No turn was lost": not lost,
        "Memory grew under 10% once warm": last["memory"] < 1.1 * warm["memory"],
        "Tasks and descriptors stayed flat": all(last[n] <= warm[n] + 8 for n in ("tasks", "descriptors")),
    }
    for label, holds in claims.items():
        claim(label, holds)
    print(*crowd.faults[:3], sep="\n", end="")
    return all(claims.values())


async def main(args):
    with tempfile.TemporaryDirectory() as folder:
        place = args.postgres or f"{folder}/store.db"
        async with asyncio.timeout(LONGEST_SECONDS):
            await costs("PostgreSQL" if args.postgres else "SQLite", place)
            return await load(place, args.streams, args.runs, args.replicas)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for flag, default in (("--runs", 5000), ("--streams", 1000), ("--replicas", 1)):
        parser.add_argument(flag, type=int, default=default)
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    given = parser.parse_args()
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
    if given.serve:
        asyncio.run(serve(given.serve))
    else:
        sys.exit(not asyncio.run(main(given)))
