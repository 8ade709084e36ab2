"""What every store does."""

import asyncio
import os

import pytest

import adaptive_agent as a
from adaptive_agent.core.sessions import Exchange
from tests.server.support import Hold

from .support import counter, save, store_at


@pytest.fixture(params=["memory", "sqlite", pytest.param("postgres", marks=pytest.mark.external)])
async def store(request, tmp_path):
    if request.param == "memory":
        yield a.MemoryStore()
        return
    place = tmp_path / "s.db" if request.param == "sqlite" else request.getfixturevalue("cluster").database()
    async with store_at(place) as opened:
        yield opened


async def test_a_session_goes_on_and_keeps_its_turns_in_order(store):
    agent = counter(store)
    for number in range(1, 13):
        assert (await agent.run(f"ask {number}", session="k")).text == f"turn {number}"
    session = await store.get("k")
    assert (session.key, session.driver, session.state) == ("k", "scripted", 12)
    assert [one.prompt for one in session.exchanges] == [f"ask {number}" for number in range(1, 13)]
    assert await store.get("other") is None


async def test_a_result_and_a_state_come_back_as_they_were(store):
    table = a.TableChange(columns=("a",), changed=1, changed_rows=((("1",), ("2",)),))
    result = a.Result(
        text="합계\0 '; DROP TABLE sessions; -- %s ?",
        verdict="disputed",
        checks=(a.Check("sum", False, "3 != 4"),),
        changes=(a.Change(path="a.csv", kind="changed", table=table),),
        usage=a.Usage(input_tokens=3, cost_usd=0.1),
        attention=(a.Attention("disputed", "Look"),),
        output={"n": [1, None]},
    )
    state = {"big": 2**63 + 1, "float": 0.1, "text": "\0😀" * 100_000}
    await save(store, "k", state, "\0first", result)
    session = await store.get("k")
    assert (session.state, session.exchanges) == (state, (Exchange("run", "\0first", result),))


async def test_keys_are_opaque(store):
    keys = ["k", "K", "k ", "k\0", "../k", "%", "_", 'a"b\\', "é", "e\u0301", os.urandom(9000).hex()]
    for number, key in enumerate(keys):
        await save(store, key, number)
    assert [(await store.get(key)).state for key in keys] == list(range(len(keys)))
    assert [one.key for one in await store.sessions()] == keys[::-1]
    for prefix in ("k", "%", 'a"', "é", "k\0", "none"):
        listed = [one.key for one in await store.sessions(prefix)]
        assert listed == [key for key in keys[::-1] if key.startswith(prefix)]
    assert await store.get("\ud800") is None


async def test_a_list_gives_the_first_request_and_the_newest_session_first(store):
    for key, prompt in (("a", "long " * 100), ("b", "short"), ("a", "later")):
        await save(store, key, prompt=prompt)
    listed = [(one.key, one.driver, one.title, one.turns) for one in await store.sessions()]
    assert listed == [("a", "scripted", "long " * 24, 2), ("b", "scripted", "short", 1)]


async def test_of_many_claims_at_once_exactly_one_wins(store):
    runs = [counter(store, Hold()).start("Go", session="k") for _ in range(12)]
    outcomes = await asyncio.gather(*(run.__aenter__() for run in runs), return_exceptions=True)
    assert sum(isinstance(one, a.SessionBusy) for one in outcomes) == 11
    with pytest.raises(a.SessionBusy):
        await store.delete("k")
    assert (await counter(store).run("Go", session="other")).text == "turn 1"
    await next(one for one in outcomes if isinstance(one, a.Run)).cancel()
    assert (await counter(store).run("Go", session="k")).text == "turn 1"


async def test_a_failed_run_leaves_the_last_good_turn(store):
    await counter(store).run("Go", session="k")
    with pytest.raises(a.RunFailed):
        await counter(store, a.DriverError("broke", "It broke.")).run("Go", session="k")
    assert (await counter(store).run("Go", session="k")).text == "turn 2"
    assert len((await store.get("k")).exchanges) == 2


@pytest.mark.parametrize("steps", [1, 2, 3, 5])
async def test_a_caller_cancelled_while_claiming_leaves_the_key_free(store, steps):
    task = asyncio.create_task(counter(store, Hold()).run("Go", session="k"))
    for _ in range(steps):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert (await counter(store).run("Go", session="k")).text == "turn 1"


async def test_a_fork_copies_the_history_and_leaves_its_source(store):
    agent = counter(store)
    await agent.run("one", session="a")
    await agent.run("two", session="b", fork="a")
    assert [one.prompt for one in (await store.get("b")).exchanges] == ["one", "two"]
    assert (await store.get("a")).state == 1


async def test_a_deleted_session_begins_anew(store):
    agent = counter(store)
    await agent.run("old", session="k")
    assert (await store.delete("k"), await store.delete("k"), await store.sessions()) == (True, False, [])
    await agent.run("new", session="k")
    assert [(one.prompt, one.result.text) for one in (await store.get("k")).exchanges] == [("new", "turn 1")]


async def test_threads_with_loops_of_their_own_share_a_store(store):
    agent = counter(store)
    for number in (1, 2):
        calls = [asyncio.to_thread(agent.run_sync, "Go", session=key) for key in "abcd"]
        assert {result.text for result in await asyncio.gather(*calls)} == {f"turn {number}"}
