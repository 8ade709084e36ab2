"""Two servers on one store."""

import asyncio
import signal
import time
from contextlib import asynccontextmanager

import msgspec
import pytest

import adaptive_agent as a
from adaptive_agent.server import Caller
from adaptive_agent.stores import events as logs
from adaptive_agent.stores import journal, scribe
from adaptive_agent.testing import assert_legal
from tests.agui.judge import Thread
from tests.server.support import HELLO, WRITE, Hold, client_for, refusal, resume, run_input, served

from .support import child, counter, sql, store_at, until

pytestmark = pytest.mark.slow

RAW = {"params": {"protocol": "raw"}}
DETACHED = {"prompt": "Go", "sessionKey": "k", "detach": True}


@asynccontextmanager
async def server(place, *cues, keep=(), **options):
    async with store_at(place, lease_seconds=2, **dict(keep)) as store:  # noqa: SIM117
        async with served(agent=counter(store, *cues), **options) as client:
            yield client


def legal(frames):
    events = msgspec.convert([dict(frame) for frame in frames], list[a.Event])
    assert_legal(events)
    return events


async def test_another_server_follows_and_approves(place):
    hold, more = Hold(), Hold()
    async with server(place, HELLO[0], hold, HELLO[1], more, WRITE) as owner, server(place) as other:
        async with owner.chatting(DETACHED) as first:
            await first.until("TEXT_MESSAGE_CONTENT")
        assert refusal(await other.post("/v1/chat", json=DETACHED)) == (409, "session_busy")
        path, mark = f"/v1/runs/{first.run_id}", {"Last-Event-ID": first.frames[-1].id}
        async with other.opened("GET", f"{path}/events", headers=mark) as second:
            hold.released.set()
            assert (await second.until("TEXT_MESSAGE_CONTENT"))["delta"] == "lo"
            more.released.set()
            await second.until("TOOL_CALL_END")
            [waiting] = (await other.get("/v1/sessions/k")).json()["decisions"]
            decide = f"{path}/decisions/{waiting['decisionId']}"
            assert refusal(await other.post(decide, json={"answer": "maybe"})) == (400, "bad_request")
            assert (await other.post(decide, json={"approved": True})).status_code == 200
            assert refusal(await other.post(decide, json={"approved": False})) == (409, "not_open")
            frames = first.frames + await second.rest()
        assert Thread().read(frames).text == "Helloturn 1"
        assert owner.agent.driver.replies == [a.Allow()]
        assert await other.replay(first.run_id) == await owner.replay(first.run_id) == frames


async def test_a_slow_store_is_never_behind_what_a_client_may_act_on(place, monkeypatch):
    append = journal.append
    monkeypatch.setattr(journal, "append", lambda *given: time.sleep(0.1) or append(*given))
    async with server(place, WRITE) as owner, server(place) as other, owner.chatting(DETACHED) as stream:
        await stream.until("TOOL_CALL_END")
        assert len((await other.get("/v1/sessions/k")).json()["decisions"]) == 1
        await owner.post(f"/v1/runs/{stream.run_id}/decisions/decision-1", json={"approved": True})
        await stream.rest()
        assert (await other.get("/v1/sessions/k")).json()["run"]["done"]


async def test_an_interrupt_is_resumed_through_the_other(place):
    async with server(place, *HELLO, WRITE, WRITE) as owner, server(place) as other:
        thread, frames = Thread(), await owner.chat(run_input())
        for number, approved in enumerate((True, False), 2):
            thread.read(frames)
            frames = await other.chat(resume(frames, {"approved": approved}, run=f"r{number}"))
        assert thread.read(frames).text == "Helloturn 1"
        assert owner.agent.driver.replies == [a.Allow(), a.Deny()]
        assert (await other.replay("r1"))[-1]["type"] == "RUN_FINISHED"


async def test_of_replies_through_both_servers_exactly_one_wins(place):
    async with server(place, WRITE) as owner, server(place) as other, owner.chatting() as stream:
        await stream.until("TOOL_CALL_END")
        path = f"/v1/runs/{stream.run_id}/decisions/decision-1"
        calls = [other.post(path, json={"approved": False, "reason": str(number)}) for number in range(5)]
        replies = await asyncio.gather(*calls, owner.post(path, json={"approved": False, "reason": "5"}))
        [winner] = [number for number, reply in enumerate(replies) if reply.status_code == 200]
        await stream.rest()
        assert owner.agent.driver.replies == [a.Deny(str(winner))]


async def test_another_server_cancels_and_the_session_is_then_free(place):
    hold = Hold()
    async with server(place, hold) as owner, server(place) as other, owner.chatting(DETACHED) as stream:
        assert (await other.delete(f"/v1/runs/{stream.run_id}")).json()["done"]
        assert hold.left.is_set()
        assert Thread().read(await other.chat(DETACHED)).text == "turn 1"
        assert (await stream.rest())[-1]["outcome"] == {"type": "cancelled"}


async def test_one_callers_run_is_unknown_to_another_on_every_server(place):
    options = {"identify": lambda request: Caller(request.headers["user"])}
    async with server(place, **options) as owner, server(place, **options) as other:
        async with owner.chatting(run_input(), headers={"user": "ann"}) as stream:
            await stream.rest()
        for run_id, user, status in (
            *((name, "ann", 200) for name in (stream.run_id, "r1")),
            *((name, "bob", 404) for name in (stream.run_id, "r1", "%00", "%F0%9F%98%80")),
        ):
            assert (
                await other.get(f"/v1/runs/{run_id}/events", headers={"user": user})
            ).status_code == status


async def test_a_log_outlives_its_server_in_few_rows_and_goes_with_its_session(place):
    deltas = [a.TextDelta("t", f"{number} ") for number in range(5000)]
    async with server(place, *deltas) as owner, owner.chatting(DETACHED) as stream:
        await stream.rest()
    async with server(place) as later:
        assert legal(await later.replay(stream.run_id, **RAW))[-2].text == "".join(one.text for one in deltas)
        assert sql(place, "SELECT count(*) FROM batches")[0][0] < 20
        await later.agent.store.delete("k")
        assert refusal(await later.get(f"/v1/runs/{stream.run_id}/events")) == (404, "unknown_run")
    assert sql(place, "SELECT count(*) FROM batches") == [(0,)]


async def test_a_huge_log_loses_deltas_and_no_text(place, monkeypatch):
    monkeypatch.setattr(scribe, "_MOST_CHARS", 100)
    hold = Hold()
    async with server(place, HELLO[0], hold, *[HELLO[1]] * 50) as owner, server(place) as other:
        async with owner.chatting() as stream, other.opened("GET", f"/v1/runs/{stream.run_id}/events") as far:
            await far.until("TEXT_MESSAGE_CONTENT")
            hold.released.set()
            assert Thread().read(await far.rest()).text == Thread().read(await stream.rest()).text
        assert a.Dropped(50, seq=53) in legal(await other.replay(stream.run_id, **RAW))


async def test_an_event_that_cannot_be_stored_is_a_gap(place):
    loop = []
    loop.append(loop)
    odd, hold = (a.Raw("x", loop), a.Notice("odd", "shout"), a.Notice("fine")), Hold()
    async with server(place, hold, *odd) as owner:
        async with owner.chatting(DETACHED) as stream:
            await hold.reached.wait()
        hold.released.set()
        async with server(place) as other:
            events = legal(await other.replay(stream.run_id, **RAW))
    assert events[1:4] == [a.Dropped(1, seq=2), a.Dropped(1, seq=3), a.Notice("fine", seq=4)]


async def test_a_decision_that_cannot_be_read_back_spoils_no_lookup(place):
    async with server(place, a.Question("Which?", (1, 2))) as owner, server(place) as other:
        async with owner.chatting(DETACHED) as stream:
            await stream.until("TOOL_CALL_END")
        assert (await other.delete(f"/v1/runs/{stream.run_id}")).status_code == 200


@pytest.mark.parametrize("keep", [{"keep_runs": 2}, {"keep_seconds": 0.01}], ids=str)
async def test_old_logs_expire_but_no_live_run_and_no_session(place, keep):
    async with server(place) as early:
        for _ in range(5):
            await early.chat(DETACHED)
    async with server(place, Hold(), keep=keep) as owner, owner.chatting() as live:

        async def tidied():
            return sql(place, "SELECT count(DISTINCT run_id) FROM batches") == [
                (keep.get("keep_runs", 0) + 1,)
            ]

        await until(tidied)
        assert sql(place, "SELECT id FROM runs WHERE ended_at IS NULL") == [(live.run_id,)]
        assert len((await owner.agent.store.get("k")).exchanges) == 5


@asynccontextmanager
async def doomed(place):
    """A run that waits for approval in another process, on a session with one finished turn."""
    async with server(place) as other, child("tests.stores.holder", place) as process:
        await other.chat(DETACHED)
        async with client_for((await process.stdout.readline()).decode().strip()) as owner:
            async with owner.chatting(DETACHED) as stream:
                await stream.until("TOOL_CALL_END")
            yield process, owner, stream, other


async def test_a_killed_owners_run_ends_and_its_session_goes_on(place):
    async with doomed(place) as (process, _, stream, other):
        process.kill()
        await process.wait()
        decide = f"/v1/runs/{stream.run_id}/decisions/decision-1"
        assert refusal(await other.post(decide, json={"approved": True})) == (409, "not_open")
        rest = await other.replay(stream.run_id, stream.frames[-1].id)
        assert (Thread().read(stream.frames + rest).text, rest[-1]["code"]) == ("Hello", "server_lost")
        raw = await other.replay(stream.run_id, **RAW)
        assert "dropped" not in {frame.get("name", frame["type"]) for frame in [*rest, *raw]}
        assert [frame["seq"] for frame in raw if frame["type"] == "notice"] == [10**9]
        assert legal(dict(frame, seq=seq) for seq, frame in enumerate(raw, 1))[-1].reason == "server_lost"
        assert (await other.get("/v1/sessions/k")).json()["decisions"] == []
        assert Thread().read(await other.chat(DETACHED)).text == "turn 2"


def test_a_lost_runs_text_is_not_spliced_across_a_gap():
    log = [a.TextStarted("t"), a.TextDelta("t", "It is "), a.Dropped(1), a.TextDelta("t", "safe.")]
    log += [a.TextStarted("u"), a.TextDelta("u", "Whole.")]
    assert [one.text for one in logs.ending(log, None) if isinstance(one, a.TextEnded)] == [
        "It is ",
        "Whole.",
    ]


async def test_a_run_that_saved_its_turn_before_its_owner_died_is_completed(place):
    async with server(place, *HELLO) as owner, owner.chatting(DETACHED) as stream:
        await stream.rest()
    sql(place, "DELETE FROM batches WHERE events LIKE '%run_ended%'")
    sql(place, "UPDATE runs SET ended_at = NULL, owner = 'dead'")
    async with server(place) as other:
        end = (await other.replay(stream.run_id, **RAW))[-1]
    assert (end["status"], end["result"]["text"]) == ("completed", "turn 1")


@pytest.mark.external
async def test_a_frozen_owner_wakes_to_find_its_run_over(cluster):
    async with doomed(cluster.database()) as (process, owner, stream, other):
        process.send_signal(signal.SIGSTOP)
        assert (await other.replay(stream.run_id))[-1]["code"] == "server_lost"
        await other.chat(DETACHED | {"prompt": "Successor"})
        process.send_signal(signal.SIGCONT)
        assert (await owner.replay(stream.run_id))[-1]["outcome"] == {"type": "cancelled"}
        assert (await other.replay(stream.run_id))[-1]["code"] == "server_lost"
        assert [one.prompt for one in (await other.agent.store.get("k")).exchanges] == ["Go", "Successor"]


async def test_a_writer_given_up_for_dead_cannot_save(place):
    hold = Hold()
    async with store_at(place) as first, store_at(place) as second:
        async with counter(first, hold).start("Stale", session="k") as stale:
            sql(place, "UPDATE leases SET owner = 'dead'")
            async with counter(second, late := Hold()).start("Successor", session="k") as successor:
                hold.released.set()
                with pytest.raises(a.RunFailed) as caught:
                    await stale.result()
                late.released.set()
                await successor.result()
        assert caught.value.reason == "lease_lost"
        assert [one.prompt for one in (await second.get("k")).exchanges] == ["Successor"]


async def test_another_server_steers(place):
    async def obey(turn):
        await turn.emit(a.TextDelta("t", await turn.guidance.get()))

    async with server(place, obey) as owner, server(place) as other, owner.chatting() as stream:
        path = f"/v1/runs/{stream.run_id}/messages"
        assert (await other.post(path, json={"text": "In French"})).status_code == 202
        assert "In French" in Thread().read(await stream.rest()).text
        assert refusal(await other.post(path, json={"text": "Late"})) == (409, "not_running")
