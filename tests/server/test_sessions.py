"""The routes for chats."""

import pytest

import adaptive_agent as a
from adaptive_agent.server import Caller
from adaptive_agent.testing import ScriptedDriver

from .support import HELLO, WRITE, refusal, served


@pytest.fixture(params=["memory", "sqlite"])
async def serve(request, tmp_path):
    async with a.SqliteStore(tmp_path / "store.db") as sqlite:
        store = sqlite if request.param == "sqlite" else None
        yield lambda *cues, **options: served(agent=a.Agent(ScriptedDriver(cues), store=store), **options)


def asking(prompt, key="a/b"):
    return {"prompt": prompt, "sessionKey": key}


async def listed(client, field, query=""):
    return [one[field] for one in (await client.get(f"/v1/sessions{query}")).json()["sessions"]]


async def test_a_chat_is_listed_and_held_whole_in_every_state(serve):
    async with serve(a.ToolEnded("c", name="runPython", arguments={"code": "1"}), WRITE, *HELLO) as client:
        async with client.chatting(asking("One")) as stream:
            await stream.until("TOOL_CALL_RESULT")
            await stream.until("TOOL_CALL_END")
            assert await listed(client, "state") == ["waiting"]
            assert refusal(await client.delete("/v1/sessions/a/b")) == (409, "session_busy")
            await client.delete(f"/v1/runs/{stream.run_id}")
        assert await listed(client, "state") == ["cancelled"]
        async with client.chatting(asking("Two")) as stream:
            await stream.until("TOOL_CALL_RESULT")
            await stream.until("TOOL_CALL_END")
            reply = {"approved": False, "reason": "No"}
            await client.post(f"/v1/runs/{stream.run_id}/decisions/decision-1", json=reply)
            await stream.rest()
        chat = (await client.get("/v1/sessions/a/b")).json()
        assert [(one["prompt"], one["status"]) for one in chat["turns"]] == [
            ("One", "cancelled"),
            ("Two", "completed"),
        ]
        code, decision, _ = chat["turns"][1]["events"]
        assert (code["arguments"], decision["reply"]["reason"]) == ({"code": "1"}, "No")
        assert [one["prompt"] for one in chat["exchanges"]] == ["Two"]
        part = (await client.get("/v1/sessions/a/b?last=1")).json()
        assert (part["earlier"], part["turns"]) == (1, chat["turns"][1:])


async def test_a_chat_is_renamed_found_and_deleted_with_its_runs(serve):
    async with serve(*HELLO) as client:
        await client.chat(asking("Costs", "other"))
        async with client.chatting(asking("Sales")) as stream:
            await stream.rest()
        assert (await client.patch("/v1/sessions/a/b", json={"title": " Q3\n보고 "})).is_success
        assert await listed(client, "title", "?search=q3") == ["Q3 보고"]
        assert await listed(client, "key", "?limit=1") == ["a/b"]
        for body in ({}, {"title": " "}, {"title": "x" * 121}, {"title": 1}, []):
            assert refusal(await client.patch("/v1/sessions/a/b", json=body)) == (400, "bad_request")
        for query in ("?limit=-1", "?limit=x", "/a/b?last=1e3", "/a/b?before=²"):
            assert refusal(await client.get(f"/v1/sessions{query}")) == (400, "bad_request")
        assert (await client.delete("/v1/sessions/a/b")).is_success
        assert await listed(client, "key") == ["other"]
        for method in ("GET", "PATCH", "DELETE"):
            response = await client.request(method, "/v1/sessions/a/b", json={"title": "x"})
            assert refusal(response) == (404, "unknown_session")
        assert refusal(await client.get(f"/v1/runs/{stream.run_id}/events")) == (404, "unknown_run")


async def test_a_caller_cannot_find_rename_or_delete_anothers_chat(serve):
    async with serve(*HELLO, identify=lambda request: Caller(request.headers["user"])) as client:
        await client.chat(asking("Mine", "k"), headers={"user": "one"})
        client.headers["user"] = "two"
        assert await listed(client, "key", "?search=mine") == []
        for method in ("PATCH", "DELETE"):
            response = await client.request(method, "/v1/sessions/k", json={"title": "x"})
            assert refusal(response) == (404, "unknown_session")
        client.headers["user"] = "one"
        assert await listed(client, "title") == ["Mine"]


async def test_another_agents_chats_are_listed_only_on_request(serve):
    async with serve(*HELLO) as client:
        other = a.Agent(ScriptedDriver(HELLO, name="other"), store=client.agent.store)
        await other.run("Theirs", session="k")
        await client.chat(asking("Ours"))
        assert await listed(client, "title") == ["Ours"]
        assert await listed(client, "agent", "?agents=all") == ["scripted", "other"]
