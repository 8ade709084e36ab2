import asyncio

import pytest

from adaptive_agent import (
    Agent,
    Allow,
    Answer,
    DecisionEnded,
    DecisionStarted,
    Deny,
    Permission,
    Policy,
    Question,
    RunFailed,
)
from adaptive_agent.testing import ScriptedDriver

WRITE = Permission("write_file", "Write a.csv")


async def settled(request, **options):
    async with Agent(ScriptedDriver([request])).start("go", **options) as run:
        (end,) = [event async for event in run if isinstance(event, DecisionEnded)]
    return end.reply, end.by


async def test_policy_answers_before_the_handler():
    assert await settled(WRITE, policy=Policy(approvals="deny"), on_decision=lambda _: True) == (
        Deny(),
        "policy",
    )


@pytest.mark.parametrize("request_", [Permission("write_file", "Disputed", needs_person=True), Question("?")])
async def test_allowing_everything_does_not_stand_in_for_a_person(request_):
    policy = Policy(approvals="allow", decision_timeout=0)
    assert await settled(request_, policy=policy) == (Deny(), "unattended")


async def test_a_handler_may_be_async():
    async def answer(decision):
        return "blue"

    assert await settled(Question("Colour?"), on_decision=answer) == (Answer("blue"), "handler")


async def test_nobody_answering_in_time_is_a_denial():
    assert await settled(WRITE, policy=Policy(decision_timeout=0.01)) == (Deny(), "timeout")


async def test_an_unattended_run_denies_at_once_and_goes_on():
    driver = ScriptedDriver([WRITE, Permission("persist_tool", "Save", optional=True)])
    result = await Agent(driver).run("go")
    assert (driver.replies, [one.reason for one in result.attention]) == ([Deny(), Deny()], ["denied"])


async def test_the_first_reply_wins_and_a_waiting_handler_is_cancelled():
    waiting, cancelled, driver = asyncio.Event(), [], ScriptedDriver([WRITE])

    async def slow(decision):
        try:
            waiting.set()
            await asyncio.Event().wait()
        finally:
            cancelled.append(decision.id)

    async with Agent(driver, on_decision=slow).start("go") as run:
        await waiting.wait()
        (decision,) = run.decisions
        assert [run.decide(decision.id, True), run.decide(decision.id, False)] == [True, False]
        await run.result()
    assert (driver.replies, cancelled) == ([Allow()], [decision.id])


@pytest.mark.parametrize("unclear", ["no", 1, {"approved": True}, Answer("yes")])
async def test_only_a_real_yes_approves(unclear):
    driver = ScriptedDriver([WRITE])
    with pytest.raises(RunFailed, match="on_decision"):
        await Agent(driver, on_decision=lambda decision: unclear).run("go")
    assert Allow() not in driver.replies


async def test_cancelling_withdraws_an_open_decision():
    async with Agent(ScriptedDriver([WRITE])).start("go") as run:
        async for event in run:
            if isinstance(event, DecisionStarted):
                await run.cancel()
    assert [event.by async for event in run if isinstance(event, DecisionEnded)] == ["withdrawn"]
