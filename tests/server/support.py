"""A real server on loopback, and a client for it."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2

import adaptive_agent as a
from adaptive_agent.server import create_app, serving
from adaptive_agent.testing import ScriptedDriver

HELLO = (a.TextDelta("t", "Hel"), a.TextDelta("t", "lo"))
WRITE = a.Permission("write_file", "Save out.csv?")


class Frame(dict):
    """An event's data, with its SSE id."""

    id = ""


class Stream:
    def __init__(self, response):
        self.response, self.frames, self.comments = response, [], 0
        self.run_id = response.headers.get("x-run-id")
        self.chunks, self._blocks, self._rest = response.aiter_bytes(), [], b""

    async def next(self):
        """The next frame, "comment", or None at the end."""
        while not self._blocks:
            if (chunk := await anext(self.chunks, None)) is None:
                assert not self._rest
                return None
            assert b"\r" not in chunk
            *blocks, self._rest = (self._rest + chunk).split(b"\n\n")
            self._blocks = blocks[::-1]
        if (block := self._blocks.pop().decode()).startswith(":"):
            return "comment"
        fields = dict(line.split(": ", 1) for line in block.split("\n"))
        frame = Frame(json.loads(fields["data"]))
        frame.id = fields["id"]
        assert frame["type"] == fields["event"]
        self.frames.append(frame)
        return frame

    async def until(self, kind):
        while (frame := await self.next()) == "comment" or frame["type"] != kind:
            pass
        return frame

    async def rest(self):
        while await self.next():
            pass
        return self.frames


class Client(httpx2.AsyncClient):
    @asynccontextmanager
    async def opened(self, method, path, **options):
        async with self.stream(method, path, **options) as response:
            assert response.status_code == 200, await response.aread()
            stream = Stream(response)
            try:
                yield stream
            finally:
                await stream.chunks.aclose()

    def chatting(self, body=None, **options):
        return self.opened("POST", "/v1/chat", json=body or {"prompt": "Go"}, **options)

    async def chat(self, body=None, **options):
        async with self.chatting(body, **options) as stream:
            return await stream.rest()

    async def replay(self, run_id, last_id="", **options):
        headers = {"Last-Event-ID": last_id}
        async with self.opened("GET", f"/v1/runs/{run_id}/events", headers=headers, **options) as stream:
            return await stream.rest()


def client_for(url):
    return Client(base_url=url, trust_env=False, verify=False, timeout=60)  # loading certificates is slow


@asynccontextmanager
async def served(*cues, agent=None, **options):
    agent = agent or a.Agent(ScriptedDriver(cues))
    async with serving(create_app(agent, **options)) as url, client_for(url) as client:
        client.agent = agent
        yield client


def run_input(text="Go", *, thread="thread", run="r1", **fields):
    messages = [{"id": f"u-{run}", "role": "user", "content": text}]
    return {"threadId": thread, "runId": run, "messages": messages} | fields


def resume(frames, payload, *, run="r2", **fields):
    answers = [
        {"interruptId": one["id"], "status": "resolved", "payload": payload}
        for one in frames[-1]["outcome"]["interrupts"]
    ]
    return run_input(run=run, resume=answers, **fields)


def refusal(response):
    assert response.json()["error"]["message"]
    return response.status_code, response.json()["error"]["code"]


class Hold:
    """A cue that waits until it is released, and tells when the run reached or left it."""

    def __init__(self):
        self.reached, self.released, self.left = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def __call__(self, turn):
        self.reached.set()
        try:
            await self.released.wait()
        finally:
            self.left.set()


class Turns(list):
    """A cue that records each turn."""

    async def __call__(self, turn):
        self.append(turn)
