"""The MCP server for host tools, as an agent's end of the connection sees it."""

import asyncio
import json
from contextlib import aclosing, asynccontextmanager

import pytest

from adaptive_agent import Agent, DecisionEnded, DecisionStarted
from adaptive_agent.drivers import host_calls, tool_server
from adaptive_agent.drivers.relay import Relay
from adaptive_agent.testing import ScriptedDriver

from .support import first


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(host_calls, "_ANNOUNCE_SECONDS", 0)
    monkeypatch.setattr(tool_server, "_PROGRESS_SECONDS", 0.01)


class Line:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def send(self, method, key=None, **params):
        self.writer.write(json.dumps({"id": key, "method": method, "params": params}).encode() + b"\n")

    async def next(self, part):
        while part not in (message := json.loads(await self.reader.readline())):
            pass
        return message[part]

    async def aclose(self):
        self.writer.close()
        await self.writer.wait_closed()


@asynccontextmanager
async def connected(calls, given=None):
    def note(text: str) -> str:
        calls.append(text)
        return "Noted"

    async def serve(turn):
        relay = Relay(turn, "test")
        with (await turn.keep("tools", tool_server.ToolServer)).serving(relay) as server:
            ready.set_result(server)
            await relay.supervise(asyncio.Event().wait(), None, None)

    ready = asyncio.get_running_loop().create_future()
    async with Agent(ScriptedDriver([serve]), tools=[note]) as agent, agent.start("Go") as run:
        server = await ready
        async with aclosing(Line(*await asyncio.open_connection("127.0.0.1", server.args[-1]))) as line:
            line.writer.write(f"{given or server.env['HOST_TOOLS_PASS']}\n".encode())
            yield run, line


async def test_a_wrong_pass_gets_nothing():
    async with connected([], "0" * 64) as (_, line):
        assert await line.reader.read() == b""


async def test_a_wait_for_a_person_shows_progress_and_a_call_given_up_never_runs():
    async with connected(calls := []) as (run, line):
        line.send("tools/call", 1, name="note", arguments={"text": "a"}, _meta={"progressToken": 7})
        asked = await first(DecisionStarted, run)
        assert (await line.next("params"))["progressToken"] == 7
        line.send("notifications/cancelled", requestId=1)
        assert (await first(DecisionEnded, run)).by == "withdrawn"
        assert (run.decide(asked.id, True), calls) == (False, [])


async def test_mistakes_are_answered_and_nothing_runs_between_runs():
    async with connected(calls := []) as (run, line):
        line.writer.write(b"not JSON\n")
        line.send("resources/list", 1)
        assert (await line.next("error"))["code"] == -32601
        line.send("tools/call", 2, name="missing")
        assert (await line.next("result"))["isError"]
        await run.cancel()
        line.send("tools/call", 3, name="note", arguments={"text": "a"})
        assert ((await line.next("result"))["content"][0]["text"], calls) == ("The run is over.", [])
