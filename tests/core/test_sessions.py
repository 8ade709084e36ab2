import asyncio
from contextlib import asynccontextmanager

import pytest

from adaptive_agent import Agent, AgentError, DriverError, Outcome, RunFailed, SessionBusy, Unsupported
from adaptive_agent.testing import ScriptedDriver


async def remember(turn):
    if turn.prompt == "fail":
        raise DriverError("broken", "It broke.")
    if turn.prompt == "wait":
        await asyncio.Event().wait()
    heard = [*(turn.state or []), turn.prompt]
    return Outcome(text=" ".join(heard), state=heard)


@pytest.fixture
def agent():
    return Agent(ScriptedDriver([remember]))


async def test_a_failed_run_leaves_the_last_good_state(agent):
    await agent.run("one", session="../any key")
    with pytest.raises(RunFailed):
        await agent.run("fail", session="../any key")
    assert (await agent.run("two", session="../any key")).text == "one two"
    assert (await agent.run("three")).text == "three"


async def test_one_run_at_a_time_holds_a_key(agent):
    async with agent.start("wait", session="a"):
        with pytest.raises(SessionBusy):
            await agent.run("two", session="a")
    assert (await agent.run("three", session="a")).text == "three"


async def test_a_fork_leaves_its_source_alone(agent):
    await agent.run("one", session="a")
    assert (await agent.run("two", session="b", fork="a")).text == "one two"
    assert (await agent.run("three", session="a")).text == "one three"
    with pytest.raises(AgentError, match="exists already"):
        await agent.run("four", session="b", fork="a")


async def test_another_driver_cannot_continue_a_session(agent):
    await agent.run("one", session="a")
    with pytest.raises(Unsupported):
        await Agent(ScriptedDriver([], name="other"), store=agent.store).run("two", session="a")


async def test_a_resource_stays_warm_only_inside_the_agents_block():
    story = []

    @asynccontextmanager
    async def child():
        story.append("open")
        yield
        story.append("close")

    agent = Agent(ScriptedDriver([lambda turn: turn.keep("child", child)]))
    async with agent:
        await asyncio.gather(agent.run("a"), agent.run("b"))
        await agent.run("c")
        assert story == ["open"]
    await agent.run("d")
    assert story == ["open", "close", "open", "close"]
