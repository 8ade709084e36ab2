"""Server CPU for each text delta, from a scripted source to an SSE client on loopback.

    python -m benchmarks.server [BURST_ROUNDS] [PACED_ROUNDS]

Each server is a process of its own on the same uvicorn, and reports its own CPU time, threads included.
Ours has a session, the SQLite store and the JSONL log. For the burst its buffer blocks, so it drops nothing.
The client checks that every delta came in a frame of its own. Starlette and bare ASGI run no agent.
"""

import asyncio
import itertools
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.peers import peer_python
from benchmarks.report import compare, take_turns

WORD = "word "
_threads = itertools.count()


async def words(prompt):
    count, pause = json.loads(prompt)
    for _ in range(count):
        if pause:
            await asyncio.sleep(pause)
        yield WORD


def ours(folder, overflow="drop"):
    import adaptive_agent as a
    from adaptive_agent.server import create_app
    from adaptive_agent.stores.sqlite import SqliteStore
    from adaptive_agent.telemetry import JsonlLog
    from adaptive_agent.testing import ScriptedDriver

    async def talk(turn):
        async for word in words(turn.prompt):
            await turn.emit(a.TextDelta("text", word))

    kept = {"store": SqliteStore(folder / "store.db"), "observers": [JsonlLog(folder)]}
    return create_app(a.Agent(ScriptedDriver([talk]), buffer=a.Buffer(overflow=overflow), **kept))


def posting(endpoint):
    from starlette.applications import Starlette
    from starlette.routing import Route

    return Starlette(routes=[Route("/v1/chat", endpoint, methods=["POST"])])


def pydantic_ai(folder):
    from pydantic_ai import Agent
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.ui.ag_ui import AGUIAdapter

    agent = Agent(
        FunctionModel(stream_function=lambda sent, _: words(sent[-1].parts[-1].content), model_name="m")
    )
    return posting(partial(AGUIAdapter.dispatch_request, agent=agent))


def starlette(folder):
    from ag_ui.core import RunAgentInput, TextMessageContentEvent
    from ag_ui.encoder import EventEncoder
    from starlette.responses import StreamingResponse

    async def chat(request):
        prompt, encoder = (
            RunAgentInput.model_validate(await request.json()).messages[-1].content,
            EventEncoder(),
        )
        frames = (
            encoder.encode(TextMessageContentEvent(message_id="m", delta=word))
            async for word in words(prompt)
        )
        return StreamingResponse(frames, media_type="text/event-stream")

    return posting(chat)


def bare_asgi(folder):
    from msgspec.json import encode

    async def app(scope, receive, send):
        if scope["type"] != "http":
            return
        prompt = json.loads((await receive())["body"])["messages"][-1]["content"]
        await send({"type": "http.response.start", "status": 200, "headers": []})
        async for word in words(prompt):
            frame = b"data: %b\n\n" % encode(
                {"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": word}
            )
            await send({"type": "http.response.body", "body": frame, "more_body": True})
        await send({"type": "http.response.body"})

    return app


PEERS = {"pydantic-ai": pydantic_ai, "Starlette + encoder": starlette, "bare ASGI": bare_asgi}
SERVERS = {"ours": ours, "ours, blocking": partial(ours, overflow="block"), **PEERS}


async def serve(name):
    """Prints its port, then its CPU time for each line on stdin."""
    from adaptive_agent.server import serving

    with tempfile.TemporaryDirectory() as folder:
        async with serving(SERVERS[name](Path(folder))) as url:
            print(url.rpartition(":")[2], flush=True)
            while await asyncio.to_thread(sys.stdin.readline):
                print(time.process_time(), flush=True)


async def read_stream(port, count, pause):
    message = {"id": "u", "role": "user", "content": json.dumps([count, pause])}
    fields = {
        "threadId": str(next(_threads)),
        "runId": "r",
        "messages": [message],
        "tools": [],
        "context": [],
    }
    body = json.dumps(fields).encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = "POST /v1/chat HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nConnection: close\r\n"
    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
    received = await reader.read()
    writer.close()
    if (seen := received.count(f'"delta":"{WORD}"'.encode())) != count:
        raise RuntimeError(f"{seen} of {count} deltas arrived: {received[-300:]!r}")


class Server:
    def __init__(self, name, stack):
        command = [peer_python("server"), "-m", "benchmarks.server", "--serve", name]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = stack.enter_context(subprocess.Popen(command, bufsize=0, **pipes))
        self._port = int(self._process.stdout.readline())
        self.cost(2, 50, 0)  # warms it up

    def cost(self, streams, count, pause):
        async def load():
            await asyncio.gather(*(read_stream(self._port, count, pause) for _ in range(streams)))

        before = self._cpu()
        asyncio.run(load())
        return (self._cpu() - before) / (streams * count) * 1e6

    def _cpu(self):
        self._process.stdin.write(b"\n")
        return float(self._process.stdout.readline())


def main(burst_rounds=1, paced_rounds=3):
    with ExitStack() as stack:
        servers = {name: Server(name, stack) for name in SERVERS}
        for label, own, load, rounds, target in (
            ("Server CPU a delta, one burst of 50,000", "ours, blocking", (1, 50_000, 0), burst_rounds, 0.05),
            ("Server CPU a delta, 50 streams, 20 ms apart", "ours", (50, 100, 0.02), paced_rounds, 0.2),
        ):
            jobs = {name: partial(servers[name].cost, *load) for name in (own, *PEERS)}
            costs = take_turns(jobs, rounds, warm_up=False)
            for peer in PEERS:
                goal = target if peer == "pydantic-ai" else None
                compare(label, costs[own], costs[peer], unit="µs", peer=peer, target=goal)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        asyncio.run(serve(sys.argv[2]))
    else:
        main(*map(int, sys.argv[1:]))
