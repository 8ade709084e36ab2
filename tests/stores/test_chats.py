"""Every turn is recorded, whatever its end."""

import json
from pathlib import Path

import pytest

import adaptive_agent as a
from adaptive_agent.core.sessions import transcripts
from adaptive_agent.stores.scribe import recorded
from adaptive_agent.testing import ScriptedDriver
from tests.release import samples
from tests.server.support import Hold

from .support import counter, sql, store_at
from .test_contract import store  # noqa: F401
from .test_runs import doomed

# ruff: noqa: F811
OFFER = a.Permission("persist_tool", "Keep it?", optional=True)


async def offer(turn):
    await turn.conclude(a.Outcome(text="Done.", state="offered"))
    await turn.ask(OFFER)
    return a.Outcome(text="Done.", state="kept")


async def test_a_record_holds_each_item_in_the_order_in_which_it_began(store):
    cues = (
        a.TextDelta("t", "One moment"),
        a.ToolCalled("c", "runPython", {"code": "print(1)"}),
        a.Question("Which region?"),
        a.Notice("Loading", total=2),
        a.ToolEnded("c", output="1"),
        a.Notice("Mind this."),
    )
    await counter(store, *cues).run("Total", session="k", on_decision=lambda _: "North")
    [turn] = (await store.transcript("k")).turns
    text, tool, decision, notice = turn.events
    assert (text.text, tool.arguments, tool.output) == ("One moment", {"code": "print(1)"}, "1")
    assert (decision.request.text, decision.reply.text, notice.text) == (
        "Which region?",
        "North",
        "Mind this.",
    )
    assert (turn.status, turn.result.text) == ("completed", "turn 1")
    assert 0 < turn.started_at <= turn.ended_at


async def test_failed_stopped_and_running_turns_are_in_the_chat_and_not_in_the_session(store):
    with pytest.raises(a.RunFailed):
        await counter(store, a.TextDelta("t", "Saved."), a.DriverError("broke", "No.")).run("1", session="k")
    hold = Hold()
    async with counter(store, hold).start("2", session="k") as run:
        await hold.reached.wait()
        [chat] = await store.chats()
        assert (chat.title, chat.turns, chat.run_id, chat.status, chat.live) == (
            "1",
            2,
            run.id,
            "running",
            True,
        )
    assert (await store.get("k"), await store.sessions()) == (None, [])
    await counter(store).run("3", session="k")
    turns = (await store.transcript("k")).turns
    assert [(one.prompt, one.status, one.reason, one.result.text) for one in turns] == [
        ("1", "failed", "broke", ""),
        ("2", "cancelled", "cancelled", ""),
        ("3", "completed", None, "turn 1"),
    ]
    assert turns[0].events[0].text == "Saved."
    assert await store.delete("k")
    assert (await store.chats(), await store.transcript("k")) == ([], None)


@pytest.mark.parametrize(("reply", "state"), [(True, "kept"), (None, "offered")])
async def test_a_stop_at_an_offer_loses_only_the_offer(store, reply, state):
    async with a.Agent(ScriptedDriver([offer]), store=store).start("Go", session="k") as run:
        asked = await anext(event async for event in run if isinstance(event, a.DecisionStarted))
        [turn] = (await store.transcript("k")).turns
        assert (turn.status, turn.ended_at, turn.result.text) == ("completed", None, "Done.")
        run.decide(asked.id, reply) if reply else await run.cancel()
        assert (await run.result()).text == "Done."
    session, [turn] = await store.get("k"), (await store.transcript("k")).turns
    assert (session.state, len(session.exchanges), turn.status) == (state, 1, "completed")
    assert turn.events[-1].by == ("host" if reply else "withdrawn")


async def test_a_failure_after_the_turn_was_stored_is_a_warning(store):
    driver = ScriptedDriver([lambda turn: turn.conclude(a.Outcome(text="Done.")), OSError("No room")])
    assert (await a.Agent(driver, store=store).run("Go", session="k")).text == "Done."
    assert "No room" in (await store.transcript("k")).turns[0].events[-1].text


async def test_chats_are_searched_renamed_and_read_in_parts(store):
    for key, prompt in [("a/1", '매출 "100%"'), ("a/2", "Costs_all"), ("a/2", "ÄPFEL"), ("b/1", "Costs")]:
        await counter(store).run(prompt, session=key)

    async def found(search):
        return [one.key for one in await store.chats("a/", search=search)]

    assert [await found(text) for text in ("", "매출", '%"', "_", "äpfel", "TURN 2", "!")] == [
        *(["a/2", "a/1"], ["a/1"], ["a/1"], ["a/2"], ["a/2"], ["a/2"], [])
    ]
    assert (await store.rename("a/1", "Q3\0 Report"), await store.rename("a/9", "x")) == (True, False)
    await counter(store).run("More", session="a/1")
    assert [one.title for one in await store.chats(search="report")] == ["Q3\0 Report"]
    newest, older = await store.transcript("a/2", last=1), await store.transcript("a/2", last=5, before=1)
    assert [(one.earlier, [turn.prompt for turn in one.turns]) for one in (newest, older)] == [
        (1, ["ÄPFEL"]),
        (0, ["Costs_all"]),
    ]


async def test_a_fork_begins_with_the_records_of_its_source(store):
    await counter(store, a.Notice("Noted.")).run("One", session="k")
    await counter(store).run("Two", session="copy", fork="k")
    first, second = (await store.transcript("copy")).turns
    assert (first.events[0].text, second.result.text) == ("Noted.", "turn 2")


async def test_a_store_with_only_sessions_shows_its_finished_turns():
    class Plain:
        inner = a.MemoryStore()
        claim, get, sessions = inner.claim, inner.get, inner.sessions

    await counter(Plain()).run("One", session="k")
    assert [one.title for one in await transcripts(Plain()).chats(search="turn 1")] == ["One"]
    assert (await transcripts(Plain()).transcript("k")).turns[0].result.text == "turn 1"


async def test_a_killed_turn_is_closed_from_its_log(place):
    async with doomed(place) as (process, _, stream, other):
        process.kill()
        await process.wait()
        await other.replay(stream.run_id)
        turn = (await other.agent.store.transcript("k")).turns[-1]
    assert (turn.status, turn.reason, turn.result.text) == ("failed", "server_lost", "")
    assert (turn.events[0].text, turn.events[1].by) == ("Hello", "withdrawn")


async def test_a_killed_turn_with_no_log_is_not_shown_as_running(place):
    async with store_at(place) as opened, counter(opened, Hold()).start("Go", session="k"):
        sql(place, "UPDATE leases SET owner = 'dead'")
        transcript = await opened.transcript("k")
    assert (transcript.chat.status, transcript.turns[0].reason) == ("failed", "server_lost")


async def test_a_released_store_opens_with_every_turn(tmp_path):
    sample = json.loads((samples.SAMPLES / "0.2.0.json").read_text(encoding="utf-8"))
    samples.unpack(sample, tmp_path)
    async with a.SqliteStore(tmp_path / samples.STORE) as opened:
        transcript, session = await opened.transcript("팀/1"), await opened.get("팀/1")
    assert len(transcript.turns) == len(sample["export"]["exchanges"]) == 3
    assert [(one.prompt, one.result) for one in transcript.turns] == [
        (one.prompt, one.result) for one in session.exchanges
    ]
    assert transcript.chat.updated_at == sample["export"]["updated_at"]


async def test_format_1_gives_up_the_code_and_the_failed_runs_in_its_logs(place):
    code = a.ToolCalled("c", "runPython", {"code": "print(1)"})
    async with store_at(place) as old:
        await counter(old).run("unlogged", session="k")
        for key, prompt, *cues in [("k", "failed", OSError()), ("k", "logged"), ("never", "only", OSError())]:
            async with recorded(counter(old, code, *cues).start(prompt, session=key), old) as run:
                [_ async for _ in run]
    back = "PRAGMA user_version = 1" if isinstance(place, Path) else "UPDATE format SET version = 1"
    for statement in ("DROP TABLE turns", "DROP TABLE chats", back):
        sql(place, statement)
    async with store_at(place) as opened:
        turns = [turn for key in ("k", "never") for turn in (await opened.transcript(key)).turns]
    assert [(one.prompt, one.status, [item.arguments for item in one.events]) for one in turns] == [
        ("unlogged", "completed", []),
        ("failed", "failed", [code.arguments]),
        ("logged", "completed", [code.arguments]),
        ("only", "failed", [code.arguments]),
    ]
