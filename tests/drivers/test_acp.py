"""What only an ACP agent's handshake and replies tell."""

import pytest

from adaptive_agent import Agent, Image, McpServer, UsageUpdated

from .support import CLOSING, HELLO, OPENING, acp, only, play, puppet

LOGIN = ["reply", "initialize", {"protocolVersion": 1, "authMethods": [{"id": "web", "name": "Log in"}]}]
DEMAND = ["refuse", "session/new", {"code": -32000, "message": "Authentication required"}]


def ending(number, **more):
    return [
        ["await", "session/prompt"],
        CLOSING["acp"][0],
        {"id": number, "result": {"stopReason": "end_turn", **more}},
    ]


async def test_an_agent_that_demands_authentication_gets_it(home, workspace):
    steps = [
        LOGIN,
        DEMAND,
        ["await", '"methodId":"web"'],
        {"id": 3, "result": {}},
        OPENING["acp"][1],
        *ending(5),
    ]
    assert (
        await Agent(puppet("acp", home, steps, auth_method="web"), workspace=workspace).run("Go")
    ).text == "Hi"
    end = (await play(Agent(puppet("acp", home, steps), workspace=workspace)))[-1]
    assert (end.reason, "auth_method='web'" in end.message) == ("not_logged_in", True)


async def test_a_mode_is_set_before_the_prompt(home, workspace):
    opened = ["reply", "session/new", {"sessionId": "s", "modes": {"currentModeId": "build"}}]
    steps = [HELLO, opened, ["await", '"modeId":"plan"'], {"id": 3, "result": {}}, *ending(4)]
    assert (await Agent(puppet("acp", home, steps, mode="plan"), workspace=workspace).run("Go")).text == "Hi"


@pytest.mark.parametrize(
    ("driver", "call"),
    [
        ({}, {"images": [Image(b"GIF89a")]}),
        ({}, {"effort": "high"}),
        ({}, {"model": "m"}),
        ({"mcp_servers": {"r": McpServer(url="http://127.0.0.1/unused")}}, {}),
    ],
)
async def test_what_the_agent_does_not_offer_is_refused(driver, call, home, workspace):
    agent = Agent(puppet("acp", home, OPENING["acp"] + CLOSING["acp"], **driver), workspace=workspace)
    assert (await play(agent, **call))[-1].reason == "unsupported"


async def test_cost_streams_and_tokens_are_taken_as_the_agent_gives_them(home, workspace):
    costs = [acp("usage_update", cost={"amount": amount, "currency": "USD"}) for amount in (0.25, 0.75)]
    prompted, *rest = ending(3, usage={"inputTokens": 300, "outputTokens": 7})
    events = await play(
        Agent(puppet("acp", home, [*OPENING["acp"][:2], prompted, *costs, *rest]), workspace=workspace)
    )
    told = [(one.usage.cost_usd, one.usage.input_tokens) for one in only(UsageUpdated, events)]
    assert told == [(0.25, 0), (0.75, 0), (0.75, 300)]
