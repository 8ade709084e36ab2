import asyncio

import pytest

from adaptive_agent import (
    Agent,
    Capabilities,
    DriverError,
    Notice,
    Outcome,
    Policy,
    RunEnded,
    RunFailed,
    RunStarted,
    TextDelta,
    TextEnded,
    ToolOutputDelta,
    Unsupported,
)
from adaptive_agent.testing import ScriptedDriver, assert_legal

HELLO = [TextDelta("t", "Hel"), TextDelta("t", "lo")]


async def forever(turn):
    await asyncio.Event().wait()


async def read(agent, **options):
    async with agent.start("go", **options) as run:
        events = [event async for event in run]
    assert_legal(events)
    return events


def test_run_sync_needs_no_event_loop():
    assert Agent(ScriptedDriver(HELLO)).run_sync("go").text == "Hello"


async def test_run_sync_inside_a_loop_says_what_to_use():
    with pytest.raises(RuntimeError, match="await"):
        Agent(ScriptedDriver(HELLO)).run_sync("go")


@pytest.mark.parametrize(
    ("of_agent", "of_call", "deltas"),
    [
        (None, None, ["Hello"]),
        (True, None, ["Hel", "lo"]),
        (True, False, ["Hello"]),
        (False, True, ["Hel", "lo"]),
    ],
)
async def test_the_calls_stream_setting_beats_the_agents(of_agent, of_call, deltas):
    events = await read(Agent(ScriptedDriver(HELLO), stream=of_agent), stream=of_call)
    assert [event.text for event in events if isinstance(event, TextDelta)] == deltas


async def test_the_result_holds_only_accepted_text():
    cues = [TextEnded("a", "right"), TextEnded("b", "wrong", superseded=True)]
    assert (await Agent(ScriptedDriver(cues)).run("go")).text == "right"


@pytest.mark.parametrize(
    ("error", "reason"), [(DriverError("quota", "No credit"), "quota"), (KeyError("x"), "internal_error")]
)
async def test_a_failed_run_raises_with_its_reason_and_partial_result(error, reason):
    with pytest.raises(RunFailed) as failure:
        await Agent(ScriptedDriver([*HELLO, error])).run("go")
    assert (failure.value.reason, failure.value.result.text) == (reason, "Hello")


async def test_a_break_leaves_nothing_running():
    before = asyncio.all_tasks()
    async with Agent(ScriptedDriver([*HELLO, forever]), stream=True).start("go") as run:
        async for event in run:
            if isinstance(event, TextDelta):
                break
    assert asyncio.all_tasks() == before
    assert [event async for event in run][-1].status == "cancelled"


async def test_a_timeout_around_a_read_does_not_spoil_the_reader():
    go_on = asyncio.Event()
    async with Agent(ScriptedDriver([lambda turn: go_on.wait(), *HELLO])).start("go") as run:
        reader = aiter(run)
        first = await anext(reader)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(reader), 0.01)
        go_on.set()
        assert_legal([first, *[event async for event in reader]])


async def test_a_run_cancelled_before_its_first_step_still_ends_and_frees_its_session():
    agent = Agent(ScriptedDriver([forever]))
    for _ in range(2):
        async with agent.start("go", session="a") as run:
            pass
        assert [type(event) async for event in run] == [RunStarted, RunEnded]


async def test_the_end_comes_after_cleanup_even_if_the_host_is_cancelled_twice():
    working, cleaning, release, order = asyncio.Event(), asyncio.Event(), asyncio.Event(), []

    async def work(turn):
        try:
            working.set()
            await forever(turn)
        finally:
            cleaning.set()
            await release.wait()
            order.append("cleaned")

    agent = Agent(ScriptedDriver([work]), observers=[lambda run, event: order.append(type(event))])
    host = asyncio.create_task(agent.run("go"))
    for reached in (working, cleaning):
        await reached.wait()
        host.cancel()
    release.set()
    with pytest.raises(asyncio.CancelledError):
        await host
    assert order == [RunStarted, "cleaned", RunEnded]


async def test_command_output_is_never_sent_as_arguments():
    events = await read(Agent(ScriptedDriver([ToolOutputDelta("c", "listing")]), stream=True))
    assert (events[-2].arguments, events[-2].output, events[-2].ok) == ({}, "listing", False)


async def test_a_failing_observer_costs_a_notice_and_not_the_run():
    def full_disk(run, record):
        raise OSError("No space left")

    events = await read(Agent(ScriptedDriver(HELLO), observers=[full_disk]))
    assert ["No space left" in event.text for event in events if isinstance(event, Notice)] == [True]
    assert events[-1].status == "completed"


async def test_a_policy_merges_field_by_field():
    async def report(turn):
        return Outcome(text=f"{turn.policy.sandbox} {turn.policy.network}")

    agent = Agent(ScriptedDriver([report]), policy=Policy(sandbox="read_only", network=True))
    assert (await agent.run("go", policy=Policy(network=False))).text == "read_only False"


@pytest.mark.parametrize(
    "options",
    [
        {"policy": Policy(sandbox="read_only")},
        {"policy": Policy(network=False)},
        {"policy": Policy(approvals="ask")},
        {"policy": Policy(plan_review=True)},
        {"session": "a"},
        {"output_schema": {}},
    ],
)
def test_what_a_driver_cannot_do_is_refused_before_it_starts(options):
    with pytest.raises(Unsupported):
        Agent(ScriptedDriver([], capabilities=Capabilities())).start("go", **options)


def test_bad_arguments_are_named():
    agent = Agent(ScriptedDriver([]))
    with pytest.raises(ValueError, match="empty"):
        agent.start("  ")
    with pytest.raises(TypeError, match="sesion"):
        agent.start("go", sesion="a")
    with pytest.raises(ValueError, match="read_only"):
        Policy(sandbox="readonly")


async def test_typed_output_is_checked():
    agent = Agent(ScriptedDriver([TextEnded("t", '{"n": 1}')]))
    assert (await agent.run("go", output_schema={"required": ["n"]})).output == {"n": 1}
    with pytest.raises(RunFailed, match="schema"):
        await agent.run("go", output_schema={"required": ["m"]})


@pytest.mark.parametrize("schema", [{"$schema": 5}, {"$schema": "http://["}, {"$schema": []}, 5])
def test_a_broken_output_schema_is_refused_before_the_run(schema):
    with pytest.raises(ValueError, match="not a valid JSON Schema"):
        Agent(ScriptedDriver([])).start("go", output_schema=schema)
