"""The server, with the official client: in this process for each rule, and as a command end to end."""

import json
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from jsonschema import Draft202012Validator
from mcp import Client, MCPError, types
from msgspec import structs

from adaptive_agent import McpServer, Policy, RunFailed
from adaptive_agent.skills import Library, SkillRunner
from adaptive_agent.skills.handover import library_server
from adaptive_agent.skills.mcp_server import open_server

from .support import (
    SORT,
    SORT_INPUT,
    SORTED,
    TOTAL,
    Session,
    calls,
    clean_env,
    command,
    earlier_skill,
    edit,
    responds,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def connect(library, workspace):
    library.save(TOTAL)
    library.save(SORT)

    @asynccontextmanager
    async def connect(writes="ask", answer=None, mode="auto"):
        async def elicit(context, params):
            client.asked.append(params.message)
            return types.ElicitResult(action=answer)

        async with (
            open_server(SkillRunner(library.root, workspace=workspace), writes) as server,
            Client(server, mode=mode, elicitation_callback=answer and elicit) as client,
        ):
            client.asked = []
            yield client

    return connect


def text(result):
    return "\n".join(block.text for block in result.content)


async def test_each_skill_is_a_tool_and_each_mistake_an_error(connect):
    async with connect() as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(tools) == ["sort-sales", "total-sales"]
        assert tools["total-sales"].input_schema["required"] == ["path"]
        assert json.loads(text(await client.call_tool("total-sales", {"path": "sales.csv"}))) == {
            "total": 500
        }
        with pytest.raises(MCPError, match="no tool named 'absent'"):
            await client.call_tool("absent", {})
        for name, input, words in [
            ("run_skill", {"name": "absent"}, "no skill named"),
            ("run_skill", {"name": "../skills/total-sales"}, "a path"),
            ("total-sales", {"path": 1}, "type string"),
            ("total-sales", {"path": "../skills/sort-sales/manifest.json"}, "failed"),
            ("run_skill", {"name": 1}, "must be a string"),
        ]:
            result = await client.call_tool(name, input)
            assert (result.is_error, words in text(result)) == (True, True), text(result)


@pytest.mark.parametrize(
    ("era", "writes", "answer", "asks", "written"),
    [
        ("legacy", "ask", "accept", True, True),
        ("legacy", "ask", "decline", True, False),
        ("legacy", "ask", None, False, False),
        ("auto", "ask", "accept", True, True),
        ("auto", "ask", "decline", True, False),
        ("auto", "ask", None, False, False),
        ("auto", "allow", None, False, True),
        ("auto", "deny", "accept", False, False),
    ],
)
async def test_a_write_needs_the_clients_approval_or_the_flag(
    connect, library, workspace, era, writes, answer, asks, written
):
    async with connect(writes, answer, era) as client:
        result = await client.call_tool("sort-sales", SORT_INPUT)
    assert ["created sorted.csv" in message for message in client.asked] == [True] * asks
    assert (result.is_error, (workspace / "sorted.csv").exists()) == (not written, written)
    assert "created sorted.csv" in text(result)
    assert library.load("sort-sales").uses == 1  # what was previewed is what is applied


async def test_an_approval_is_good_for_one_call_once(connect, workspace):
    async with connect(answer="decline") as client:
        asked = await client.session.call_tool("sort-sales", SORT_INPUT, allow_input_required=True)
        yes = {key: types.ElicitResult(action="accept") for key in asked.input_requests}

        async def answered(input, state):
            result = await client.call_tool("sort-sales", input, input_responses=yes, request_state=state)
            return not result.is_error

        assert not await answered(SORT_INPUT | {"out": "other.csv"}, asked.request_state)
        assert not await answered(SORT_INPUT, "made-up")
        assert not await answered(SORT_INPUT, None)
        assert [path.name for path in workspace.glob("*.csv")] == ["sales.csv"]
        assert await answered(SORT_INPUT, asked.request_state)
        assert not await answered(SORT_INPUT, asked.request_state)


@pytest.mark.parametrize("writes", ["ask", "allow"])
async def test_a_client_cannot_approve_edited_code(connect, library, writes):
    edit(library, "total-sales", "sum(", "max(")
    async with connect(writes, "accept") as client:
        result = await client.call_tool("total-sales", {"path": "sales.csv"})
    assert (result.is_error, "edited" in text(result), client.asked) == (True, True, [])


async def test_a_large_library_is_listed_in_part_and_reached_by_search(connect, library):
    for number in range(60):
        earlier_skill(library, f"busy-{number}", "", usageCount=5)
    async with connect() as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert (len(names), names[-2:], "total-sales" in names) == (42, ["find_skills", "run_skill"], False)
        found = json.loads(text(await client.call_tool("find_skills", {"query": "add up amounts"})))
        ran = await client.call_tool("run_skill", {"name": found[0]["name"], "input": {"path": "sales.csv"}})
    assert json.loads(text(ran)) == {"total": 500}


async def test_an_odd_schema_is_offered_in_a_form_that_models_accept(connect, library):
    odd = [
        {},
        {"properties": {"a": {"type": "str"}, "b": "int"}},
        {"properties": {"경로": {"type": "string"}}},
    ]
    for number, schema in enumerate(odd):
        library.save(structs.replace(TOTAL, name=f"odd-{number}", input_schema=schema, description="\ud800"))
    async with connect() as client:
        tools = (await client.list_tools()).tools
    for tool in tools:
        Draft202012Validator.check_schema(tool.input_schema)
        assert tool.input_schema["type"] == "object"
        assert all(name.isascii() for name in tool.input_schema["properties"])
    assert "경로: string" in tools[2].description


async def test_the_builder_calls_the_tools_of_a_real_server_through_its_gate(library, workspace, tmp_path):
    library.save(SORT)
    server = library_server(library.root, workspace, Policy(approvals="allow"))
    replies = (
        calls("lib_sort-sales", path=1, out="x"),
        calls("lib_sort-sales", **SORT_INPUT),
        responds("Done."),
    )
    session = Session(Library(tmp_path / "none"), workspace, *replies, mcp_servers={"lib": server})
    await session.run("Sort the sales by amount")
    assert "lib_sort-sales(path: string" in session.model.requests[0][-1].content
    assert [asked.action for asked in session.asked] == ["host_tool"] * 2
    assert "type string" in session.model.requests[1][-1].content
    assert (workspace / "sorted.csv").read_text() == SORTED


@pytest.mark.parametrize(
    ("server", "words"),
    [
        (McpServer("/no/such/program"), "No such file"),
        (McpServer(sys.executable, ["-c", "exit('no key')"]), "no key"),
    ],
)
async def test_a_server_that_does_not_start_fails_the_run_with_its_reason(library, workspace, server, words):
    with pytest.raises(RunFailed, match=f"server crm did not start.*{words}") as failure:
        await Session(library, workspace, mcp_servers={"crm": server}).run("Hello")
    assert failure.value.reason == "mcp_unavailable"


def test_the_server_ignores_a_module_in_the_workspace_and_stops_on_a_signal(library, workspace):
    (workspace / "argparse.py").write_text("raise SystemExit(9)")
    server = library_server(library.root, workspace, Policy())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [server.command, *server.args], cwd=workspace, env=clean_env(workspace), **pipes
    ) as child:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=child.stdin, flush=True)
        assert json.loads(child.stdout.readline())["id"] == 1
        child.terminate()
        assert child.wait(20) == 128 + signal.SIGTERM


def test_a_line_past_the_cap_stops_the_server_with_a_reason(tmp_path):
    done = command(tmp_path, "mcp", input="x" * (65 << 20))
    assert (done.returncode, done.stderr) == (1, "error: The client sent a line of more than 64 MiB.\n")


@pytest.mark.parametrize(
    ("policy", "flags"),
    [
        (Policy(), []),
        (Policy(approvals="allow"), ["--yes"]),
        (Policy(approvals="deny"), ["--read-only"]),
        (Policy(approvals="allow", sandbox="read_only"), ["--read-only"]),
    ],
)
def test_a_driver_hands_over_no_more_than_its_policy_allows(policy, flags):
    assert [arg for arg in library_server("s", "w", policy).args if arg in ("--yes", "--read-only")] == flags
