import asyncio
import random

import pytest

from adaptive_agent import Agent, Buffer, DriverError, Dropped, Question, RunEnded, TextDelta, TextEnded
from adaptive_agent.core import events as e
from adaptive_agent.testing import ScriptedDriver, assert_legal

COUNT = 2000
WHOLE = "".join(f"{n} " for n in range(COUNT))


class Flood:
    """Emits without ever waiting for anything else."""

    def __init__(self):
        self.sent = 0

    async def __call__(self, turn):
        for self.sent in range(COUNT):
            await turn.emit(TextDelta("t", f"{self.sent} "))


def flooded(flood, **buffer):
    return Agent(ScriptedDriver([flood]), stream=True, buffer=Buffer(**buffer)).start("go")


async def idle(turns):
    for _ in range(turns):
        await asyncio.sleep(0)


def streamed(events):
    return "".join(event.text for event in events if isinstance(event, TextDelta))


async def test_a_driver_that_never_waits_does_not_starve_a_fast_reader():
    async with flooded(Flood(), size=16) as run:
        assert streamed([event async for event in run]) == WHOLE


async def test_a_late_reader_is_told_of_the_gap_and_gets_the_whole_value():
    async with flooded(Flood(), size=16) as run:
        await run.result()
        events = [event async for event in run]
    assert_legal(events)
    assert len(events) < 30
    assert (
        sum(event.count if isinstance(event, Dropped) else isinstance(event, TextDelta) for event in events)
        == COUNT
    )
    assert [event.text for event in events if isinstance(event, TextEnded)] == [WHOLE]


async def test_blocking_pauses_the_driver_and_loses_nothing():
    async with flooded(flood := Flood(), size=16, overflow="block") as run:
        await idle(200)
        assert flood.sent <= 16
        assert streamed([event async for event in run]) == WHOLE


@pytest.mark.parametrize("way_out", ["result", "cancel"])
async def test_a_blocked_run_cannot_hang(way_out):
    async with flooded(Flood(), size=4, overflow="block") as run:
        unread = run.events()
        await idle(50)
        await getattr(run, way_out)()
        assert isinstance([event async for event in unread][-1], RunEnded)


async def test_a_reader_can_replay_from_any_place():
    async with flooded(Flood(), size=4096) as run:
        events = [event async for event in run]
        assert [event async for event in run.events(after=events[9].seq)] == events[10:]


async def test_one_readers_many_timeouts_do_not_cost_another_its_wake_up():
    gate = asyncio.Event()
    async with Agent(ScriptedDriver([lambda _: gate.wait()])).start("go") as run:
        patient, hasty = asyncio.create_task(anext(run.events(after=1))), run.events(after=1)
        for _ in range(30):
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0):
                    await anext(hasty)
        gate.set()
        assert await patient == await anext(hasty)


def any_cue(rng):
    key, text = rng.choice(["a", "b", "a-2", ""]), rng.choice(["", "x", "xy", '{"k":1}', "\ud83d"])
    bare = [e.TextStarted, e.ReasoningStarted, e.PlanStarted, e.PlanEnded, e.ToolEnded, e.PlanUpdated]
    with_text = [e.TextDelta, e.ReasoningDelta, e.ToolArgumentsDelta, e.ToolOutputDelta] * 3
    with_text += [e.TextEnded, e.ReasoningEnded, e.ToolStarted]
    others = [e.ToolCalled(key, "tool", {"k": 2}), e.Stderr(text), e.Dropped(3), e.RunStarted("r", "d", "p")]
    others += [Question("?"), lambda turn: idle(rng.randrange(4))]
    return rng.choice([rng.choice(bare)(key), *[rng.choice(with_text)(key, text)] * 4, rng.choice(others)])


@pytest.mark.parametrize("seed", range(10))
async def test_any_driver_output_at_any_reader_pace_gives_a_legal_stream(seed):
    rng = random.Random(seed)

    async def read(cursor, pace):
        events = []
        async for event in cursor:
            events.append(event)
            await idle(rng.randrange(pace))
        return events

    for _ in range(30):
        cues = [any_cue(rng) for _ in range(rng.randrange(80))]
        cues += rng.choice([[], [], [DriverError("x", "y")], ["not an event"]])
        buffer = Buffer(rng.choice([1, 3, 1024]), rng.choice(["drop", "block"]))
        agent = Agent(
            ScriptedDriver(cues), stream=rng.random() < 0.7, buffer=buffer, on_decision=lambda _: "a"
        )
        async with agent.start("go") as run:
            readers = asyncio.gather(*(read(run.events(), pace) for pace in (1, 3, 12)))
            if cancels := rng.random() < 0.3:
                await idle(rng.randrange(30))
                await run.cancel()
            for events in await readers:
                assert_legal(events)
                if buffer.overflow == "block" and not cancels:
                    assert not any(isinstance(event, Dropped) for event in events)
