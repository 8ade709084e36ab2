"""Clients that vanish, stall or come back."""

import asyncio
import socket
from contextlib import contextmanager

import pytest

import adaptive_agent as a
from adaptive_agent.runs import local
from adaptive_agent.server import create_app, serving
from adaptive_agent.testing import ScriptedDriver
from tests.agui.judge import Thread

from .support import HELLO, Hold, Turns, client_for, refusal, run_input, served


@contextmanager
def never_reading(client, prompt):
    body = b'{"prompt": "%b"}' % prompt.encode()
    with socket.socket() as peer:
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        peer.connect((client.base_url.host, client.base_url.port))
        peer.sendall(b"POST /v1/chat HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        yield


async def test_a_disconnect_cancels_the_run_and_leaves_no_task():
    async with served(hold := Hold()) as client:
        before = asyncio.all_tasks()
        async with client.chatting({"prompt": "Go", "sessionKey": "k"}) as stream:
            await hold.reached.wait()
        await hold.left.wait()
        assert (await client.replay(stream.run_id))[-1]["outcome"] == {"type": "cancelled"}
        while left := asyncio.all_tasks() - before:
            await asyncio.wait(left)


@pytest.mark.parametrize("overflow", ["drop", "block"])
async def test_a_client_that_stops_reading_is_dropped_and_slows_nobody(overflow):
    stopped = asyncio.Event()

    async def flood(turn):
        try:
            while turn.prompt == "flood":
                await turn.emit(a.Raw("flood", "x" * 50_000))
                await asyncio.sleep(0.001)
        except asyncio.CancelledError:
            stopped.set()
            raise

    options = {"write_timeout": 0.5, "run_options": {"buffer": a.Buffer(8, overflow)}}
    async with served(flood, *HELLO, **options) as client:
        with never_reading(client, "flood"):
            while not stopped.is_set():
                assert Thread().read(await client.chat()).text == "Hello"
                await asyncio.sleep(0.05)


@pytest.mark.parametrize("overflow", ["drop", "block"])
@pytest.mark.parametrize(
    "body", [{"prompt": "Go", "detach": True}, run_input(forwardedProps={"detach": True})]
)
async def test_a_detached_run_goes_on_and_a_reconnect_gets_the_exact_rest(body, overflow):
    words = [a.TextDelta("t", f"{number} ") for number in range(200)]
    cues = (*words[:3], hold := Hold(), *words[3:], finish := Hold())
    async with served(*cues, run_options={"buffer": a.Buffer(8, overflow)}) as client:
        async with client.chatting(body) as stream:
            last = await stream.until("TEXT_MESSAGE_CONTENT")
        hold.released.set()
        await finish.reached.wait()
        finish.released.set()
        later = await client.replay(stream.frames[0]["runId"], last.id)
    assert Thread().read(stream.frames + later).text == "".join(word.text for word in words)
    assert later[-1]["outcome"] == {"type": "success"}


async def test_a_blocking_buffer_loses_no_delta():
    words = [a.TextDelta("t", f"{number} ") for number in range(300)]
    async with served(*words, run_options={"buffer": a.Buffer(2, "block")}) as client:
        frames = await client.chat()
    assert [frame["delta"] for frame in frames if "delta" in frame] == [word.text for word in words]


async def test_a_follower_may_leave_and_delete_cancels():
    async with served(*HELLO, hold := Hold()) as client, client.chatting() as stream:
        async with client.opened("GET", f"/v1/runs/{stream.run_id}/events") as follower:
            await follower.until("TEXT_MESSAGE_CONTENT")
        bad = await client.get(f"/v1/runs/{stream.run_id}/events", headers={"Last-Event-ID": "-1"})
        assert (refusal(bad), hold.left.is_set()) == ((400, "bad_request"), False)
        assert (await client.delete(f"/v1/runs/{stream.run_id}")).status_code == 200
        frames = await stream.rest()
        assert await client.replay(stream.run_id) == frames
        assert await client.replay(stream.run_id, frames[-1].id) == []
    assert (Thread().read(frames).text, frames[-1]["outcome"]) == ("Hello", {"type": "cancelled"})


async def test_shutdown_ends_streams_cleanly_and_leaves_no_task():
    before = asyncio.all_tasks()
    server = serving(create_app(a.Agent(ScriptedDriver([*HELLO, Hold()]))))
    async with client_for(await server.__aenter__()) as client, client.chatting() as stream:
        await stream.until("TEXT_MESSAGE_CONTENT")
        await server.__aexit__(None, None, None)
        frames = await stream.rest()
    assert (Thread().read(frames).text, frames[-1]["outcome"]) == ("Hello", {"type": "cancelled"})
    assert asyncio.all_tasks() == before


async def test_only_the_newest_ended_runs_are_kept(monkeypatch):
    monkeypatch.setattr(local, "_KEPT_RUNS", 2)
    async with served(*HELLO) as client:
        for name in "abcd":
            await client.chat(run_input(thread=name, run=name))
        assert refusal(await client.get("/v1/runs/a/events")) == (404, "unknown_run")
        assert Thread().read(await client.replay("d")).text == "Hello"
        session = (await client.get("/v1/sessions/a")).json()
    assert (session["run"], session["exchanges"][0]["result"]["text"]) == (None, "Hello")


async def test_a_session_does_not_name_a_run_that_has_expired(monkeypatch):
    async with served(*HELLO) as client:
        await client.chat(run_input())
        assert (await client.get("/v1/sessions/thread")).json()["run"]["done"]
        monkeypatch.setattr(local, "_KEPT_SECONDS", 0)
        assert (await client.get("/v1/sessions/thread")).json()["run"] is None


async def test_a_detached_run_whose_client_left_before_the_headers_ends_and_leaves_no_task():
    async def gone(message):
        raise OSError

    requests = asyncio.Queue()
    requests.put_nowait({"type": "http.request", "body": b'{"prompt": "Go", "detach": true}'})
    scope = {"type": "http", "method": "POST", "path": "/v1/chat", "headers": [], "query_string": b""}
    driver = ScriptedDriver([*HELLO * 10, turns := Turns()])
    async with create_app(a.Agent(driver, buffer=a.Buffer(2, "block"))) as app, asyncio.timeout(10):
        before = asyncio.all_tasks()
        await app(scope, requests.get, gone)
        while left := asyncio.all_tasks() - before:
            await asyncio.wait(left)
    assert len(turns) == 1
