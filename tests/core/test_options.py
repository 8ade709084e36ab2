"""What one call may be given, and what it may spend."""

import asyncio
import dataclasses
import os

import msgspec
import pydantic
import pytest

import adaptive_agent as a
from adaptive_agent.core.schemas import schema_of
from adaptive_agent.core.strict import strict_schema, without_added_nulls
from adaptive_agent.testing import ScriptedDriver
from tests.drivers.model import is_strict
from tests.server.support import Hold, Turns

from .support import remote_mcp

GIF = b"GIF89a"


def add(x: int, y: int = 1) -> int:
    """Adds."""
    return x + y


def agent_for(*cues, **options):
    return a.Agent(ScriptedDriver(cues), **options)


async def failure(agent, **options):
    with pytest.raises(a.RunFailed) as failed:
        await agent.run("Go", **options)
    return failed.value


async def test_a_call_adds_to_what_the_agent_was_given_and_leaves_no_trace(tmp_path):
    (tmp_path / "mislabelled.png").write_bytes(GIF)
    agent = agent_for(turns := Turns(), workspace=tmp_path, tools=[add], instructions="Be kind")
    more = {"tools": [a.ClientTool("pick", "Picks")], "instructions": "Be brief", "model": "m"}
    await agent.run("Go", images=["mislabelled.png"], **more)
    await agent.run("Go")
    assert [([tool.name for tool in t.tools], t.instructions, t.model, t.images) for t in turns] == [
        (["add", "pick"], "Be kind\n\nBe brief", "m", (a.Image(GIF, "image/gif", "mislabelled.png"),)),
        (["add"], "Be kind", None, ()),
    ]


@pytest.mark.parametrize(
    "option",
    [
        {"tools": [add]},
        {"mcp_servers": {"e": a.McpServer("e")}},
        {"images": [a.Image(GIF)]},
        {"model": "m"},
        {"effort": "low"},
        {"instructions": "Hi"},
        {"env": {"A": "b"}},
        {"budget": a.Budget(tokens=1)},
        {"budget": a.Budget(cost_usd=1)},
        {"policy": a.Policy(isolated=True)},
    ],
)
def test_what_a_driver_cannot_do_is_refused(option):
    with pytest.raises(a.Unsupported, match="scripted"):
        a.Agent(ScriptedDriver([], capabilities=a.Capabilities())).start("Go", **option)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"tools": add}, "takes a list"),
        ({"tools": [add, add]}, "named add already"),
        ({"tools": [lambda: 1]}, "function with a name"),
        ({"images": [a.Image(b"text")]}, "not a PNG"),
        ({"files": ["missing"]}, "no file 'missing'"),
        ({"files": [a.File("../up", b"")]}, "cannot be a file's name"),
        ({"model": "--flag"}, "must be a name"),
        ({"timeout": 0}, "above zero"),
        ({"env": {"A=": "b"}}, "'=' in it"),
        ({"output_schema": asyncio.Lock}, "a type that JSON can hold"),
    ],
)
def test_a_wrong_option_says_what_is_wrong(option, message):
    with pytest.raises((TypeError, ValueError), match=message):
        agent_for().start("Go", **option)


def test_a_list_is_no_prompt():
    with pytest.raises(ValueError, match="images="):
        agent_for().start(["Go"])


async def test_an_attached_file_replaces_nothing_and_follows_no_link(tmp_path):
    (workspace := tmp_path / "workspace").mkdir()
    agent = agent_for(turns := Turns(), workspace=workspace)
    await agent.run("Go", files=[a.File("a.csv", data) for data in (b"1", b"2", b"1")])
    (workspace / "attachments/b").symlink_to(tmp_path / "outside")
    await agent.run("Go", files=[a.File("b", b"3"), "attachments/a.csv"])
    names = [[os.path.basename(path) for path in turn.files] for turn in turns]
    assert names == [["a.csv", "a-2.csv", "a.csv"], ["b-2", "a.csv"]]
    assert ((workspace / "attachments/a.csv").read_bytes(), os.listdir(tmp_path)) == (b"1", ["workspace"])


async def test_a_tool_checks_its_input_and_a_client_tool_is_a_question():
    async def call(turn):
        function, client = turn.tools
        with pytest.raises(a.ToolError, match="does not fit add"):
            await function.call({"x": "two"})
        return a.Outcome(text=f"{await function.call({'x': 2})} {await client.call({'from': 'red'})}")

    agent = agent_for(call, tools=[add, a.ClientTool("pick", "Picks")])
    result = await agent.run("Go", on_decision=lambda asked: asked.request.tool + asked.request.arguments)
    assert result.text == '3 pick{"from":"red"}'


async def test_a_remote_mcp_servers_tools_are_host_tools():
    async def call(turn):
        return a.Outcome(text=f"{turn.tools[0].name} {await turn.tools[0].call({})}")

    async with remote_mcp() as url:
        servers = {"r": a.McpServer(url=url, headers={"X-Who": "Ada"})}
        assert (await agent_for(call).run("Go", mcp_servers=servers)).text == "r_who Ada"
        missing = await failure(agent_for(call), mcp_servers={"r": a.McpServer(url=f"{url}/missing")})
    assert missing.reason == "mcp_unavailable"


@pytest.mark.parametrize(
    "budget",
    [
        a.Budget(tokens=25),
        a.Budget(steps=2),
        a.Budget(cost_usd=2.5, price=lambda used: used.input_tokens / 10),
    ],
)
async def test_a_cap_stops_even_a_driver_that_swallows_the_error(budget):
    async def spend(turn):
        try:
            while True:
                await turn.spend(a.Usage(input_tokens=10, model_calls=1))
        except a.DriverError:
            await asyncio.Event().wait()

    failed = await failure(agent_for(spend), budget=budget)
    assert (failed.reason, failed.result.usage.input_tokens) == ("budget", 30)


async def test_a_timeout_stops_the_driver():
    failed = await failure(agent_for(hold := Hold(), timeout=60), timeout=0.01)
    assert (failed.reason, hold.left.is_set()) == ("timeout", True)


async def test_an_approval_for_the_session_covers_its_subject_there_and_nothing_else():
    asked = [a.Permission("host_tool", "Call", str(n), subject=name) for n, name in enumerate("aab")]
    asked.append(a.Permission("host_tool", "Call", subject="a", needs_person=True))
    agent = agent_for(*asked, turns := Turns(), a.Outcome(state=[7]))
    replies = [a.Allow("session"), False, False]
    await agent.run("Go", session="s", on_decision=lambda _: replies.pop(0))
    await agent.run("Go", session="s")
    await agent.run("Go", session="copy", fork="s")
    allowed = [isinstance(reply, a.Allow) for reply in agent.driver.replies]
    assert allowed == [True, True, False, False] * 2 + [False] * 4
    assert [turn.state for turn in turns] == [None, [7], [7]]


class Struct(msgspec.Struct):
    name: str
    size: int = 1


@dataclasses.dataclass
class Data:
    name: str
    size: int = 1


class Model(pydantic.BaseModel):
    name: str
    size: int = 1
    parts: list["Model"] = []


@pytest.mark.parametrize("kind", [Struct, Data, Model])
async def test_a_type_gives_an_instance_and_has_a_strict_form(kind):
    schema = schema_of(kind)
    assert (is_strict(schema, top=True), is_strict(strict_schema(schema), top=True)) == (False, True)
    output = without_added_nulls({"name": "a", "size": None}, schema)
    assert (await agent_for(a.Outcome(output=output)).run("Go", output_schema=kind)).output == kind(name="a")
    assert (await failure(agent_for(a.Outcome(text="{}")), output_schema=kind)).reason == "invalid_output"
