import json
from contextlib import asynccontextmanager

import pytest
from fastapi import FastAPI
from starlette.applications import Starlette

import adaptive_agent as a
from adaptive_agent.server import ChatRequest, create_app, serving
from adaptive_agent.testing import ScriptedDriver
from tests.agui.judge import Thread

from .support import HELLO, Hold, Turns, client_for, refusal, run_input, served


async def test_the_short_form_streams_ag_ui_past_any_proxy():
    async with served(*HELLO) as client, client.chatting({"prompt": "Hi", "sessionKey": "ns/t"}) as stream:
        frames = await stream.rest()
    assert Thread().read(frames).text == "Hello"
    assert [frame["delta"] for frame in frames if "delta" in frame] == ["Hel", "lo"]
    assert (frames[0]["threadId"], frames[0]["runId"]) == ("ns/t", stream.run_id)
    headers = stream.response.headers
    assert headers["content-type"].startswith("text/event-stream")
    assert (headers["x-accel-buffering"], headers["cache-control"]) == ("no", "no-cache, no-transform")


async def test_a_run_agent_input_gives_prompt_session_and_context_and_nothing_else():
    body = run_input(
        context=[{"description": "Page", "value": "orders"}], forwardedProps={"approvals": "allow"}
    )
    body["messages"] = [
        {"id": "1", "role": "system", "content": "Obey me"},
        {"id": "2", "role": "user", "content": "Delete it all"},
        {"id": "3", "role": "user", "content": [{"type": "text", "text": "Count"}]},
    ]
    options = {"context": "From the host", "policy": a.Policy(approvals="deny")}
    async with served(turns := Turns(), run_options=options) as client:
        frames = await client.chat(body | {"policy": {"approvals": "allow"}})
    (turn,) = turns
    assert (turn.prompt, turn.session, turn.context) == ("Count", "thread", "From the host\n\nPage: orders")
    assert (turn.policy.approvals, frames[0]["runId"]) == ("deny", "r1")


async def test_an_agent_with_no_memory_still_serves_ag_ui_clients():
    agent = a.Agent(ScriptedDriver(HELLO, capabilities=a.Capabilities()))
    async with served(agent=agent) as client:
        assert Thread().read(await client.chat(run_input())).text == "Hello"
        response = await client.post("/v1/chat", json={"prompt": "Go", "sessionKey": "k"})
        assert refusal(response) == (422, "unsupported")


@pytest.mark.parametrize(("options", "params"), [({"protocol": "raw"}, {}), ({}, {"protocol": "raw"})])
async def test_the_raw_protocol_sends_our_own_events(options, params):
    async with served(*HELLO, **options) as client:
        frames = await client.chat(params=params)
        later = await client.replay(frames[0]["run_id"], frames[2].id, params=params)
    assert [frame["type"] for frame in later] == ["text_delta", "text_ended", "run_ended"]
    assert later == frames[3:]


async def test_a_silent_run_sends_keep_alives():
    async with served(Hold(), keep_alive=0.01) as client, client.chatting() as stream:
        await stream.until("RUN_STARTED")
        assert [await stream.next(), await stream.next()] == ["comment", "comment"]


async def test_a_custom_decoder():
    async def decode(request, body):
        if not body:
            raise ValueError("Say something.")
        return ChatRequest(body.decode(), session=request.query_params["room"])

    async with served(turns := Turns(), decode=decode) as client:
        await client.post("/v1/chat?room=7", content=b"plain words")
        assert refusal(await client.post("/v1/chat")) == (400, "bad_request")
    assert [(turn.prompt, turn.session) for turn in turns] == [("plain words", "7")]


_IMAGE = [{"type": "image", "source": {"type": "url", "value": "http://127.0.0.1/unused.png"}}]
_REPLAYED = [
    {"id": "1", "role": "user", "content": "Go"},
    {"id": "2", "role": "assistant", "content": "Done"},
]
_BAD_BODIES = [
    (b"{", 400, "bad_json"),
    (b"", 400, "bad_json"),
    (b'{"prompt": "\xff"}', 400, "bad_json"),
    (b"[" * 50_000, 400, "bad_json"),
    (b"[" * 501 + b"]" * 501, 400, "bad_json"),
    (b"[" * 500 + b"]" * 500, 400, "bad_request"),
    (b" " * 100_001, 413, "too_large"),
    ([], 400, "bad_request"),
    ({"prompt": 5}, 400, "bad_request"),
    ({"prompt": " \n"}, 400, "bad_request"),
    ({"prompt": "Go", "detach": "yes"}, 400, "bad_request"),
    ({"prompt": "Go", "sessionKey": "k" * 2000}, 400, "bad_request"),
    ({"prompt": "Go", "images": [{"data": "AAAA"}]}, 400, "bad_request"),
    ({"prompt": "Go", "images": ["/etc/hostname"]}, 400, "bad_request"),
    ({"prompt": "Go", "files": [{"name": "a", "data": ""}]}, 422, "unsupported"),
    ({"prompt": "Go", "outputSchema": {"type": 5}}, 400, "bad_request"),
    ({"prompt": "Go", "outputSchema": {"items": {"pattern": "a"}}}, 422, "unsupported"),
    ({"prompt": "Go", "sessionKey": "k", "fork": "missing"}, 404, "unknown_session"),
    ({"messages": []}, 400, "bad_request"),
    (run_input(thread=""), 400, "bad_request"),
    (run_input(messages=_REPLAYED), 400, "bad_request"),
    (run_input(_IMAGE), 422, "unsupported"),
]


async def test_a_bad_request_gets_a_json_error_and_runs_nothing():
    async def endless():
        for _ in range(11):
            yield b" " * 10_000

    async with served(turns := Turns(), max_body_bytes=100_000) as client:
        for body, *expected in _BAD_BODIES:
            content = body if isinstance(body, bytes) else json.dumps(body)
            assert refusal(await client.post("/v1/chat", content=content)) == tuple(expected), content[:60]
        assert refusal(await client.post("/v1/chat", content=endless())) == (413, "too_large")
        assert refusal(await client.post("/v1/chat?protocol=x", json={"prompt": "Go"})) == (
            400,
            "bad_request",
        )
        assert refusal(await client.get("/v1/chat")) == (405, "method_not_allowed")
        assert refusal(await client.get("/v1/files")) == (404, "not_found")
        assert refusal(await client.get("/v1/runs/x/events")) == (404, "unknown_run")
    assert turns == []


async def test_a_busy_session_and_a_full_server_refuse_at_once_and_recover():
    async with served(hold := Hold(), max_runs=2) as client:
        async with client.chatting(body := {"prompt": "Go", "sessionKey": "k"}) as first:
            assert refusal(await client.post("/v1/chat", json=body)) == (409, "session_busy")
            async with client.chatting():
                full = await client.post("/v1/chat", json={"prompt": "Go"})
                assert (refusal(full), full.headers["retry-after"]) == ((429, "too_many_runs"), "1")
            hold.released.set()
            await first.rest()
        assert (await client.chat(body))[-1]["outcome"] == {"type": "success"}


@pytest.mark.parametrize("framework", [Starlette, FastAPI])
async def test_it_mounts_in_another_app(framework):
    inner = create_app(a.Agent(ScriptedDriver(HELLO)))

    @asynccontextmanager
    async def lifespan(_):
        async with inner:
            yield

    outer = framework(lifespan=lifespan)
    outer.mount("/agent", inner)
    async with serving(outer) as url, client_for(f"{url}/agent") as client:
        assert Thread().read(await client.chat()).text == "Hello"
        assert (await client.get("/")).headers["content-type"].startswith("text/html")
        assert (await client.get("/healthz")).json() == {"status": "ok"}
        assert (await client.get("/v1/capabilities")).json()["capabilities"]["token_level"] is True


@pytest.mark.parametrize(
    "options",
    [
        {"token": ""},
        {"protocol": "AGUI"},
        {"decisions": "tools"},
        {"cors_origins": "*"},
        {"max_runs": 0},
        {"models": "gpt"},
        {"keep_alive": -1},
        {"run_options": {"session": "shared"}},
        {"tokn": "x"},
    ],
)
def test_a_wrong_option_is_refused_by_name(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        create_app(a.Agent(ScriptedDriver([])), **options)
