"""A conversation with tools, through each API, against a server that refuses what the real one does."""

import json
from functools import partial

import pytest
from msgspec import convert, to_builtins
from msgspec.structs import replace

from adaptive_agent.core.content import Image
from adaptive_agent.core.result import Usage
from adaptive_agent.models import (
    Anthropic,
    CallPiece,
    Completion,
    Message,
    ModelError,
    Ollama,
    OpenAI,
    Progress,
    ToolCall,
    ToolSchema,
    Traits,
)
from tests.models.support import QUESTION, Pieces, ask, fail

CLIENTS = {
    "chat": OpenAI,
    "responses": partial(OpenAI, api="responses"),
    "anthropic": Anthropic,
    "ollama": Ollama,
}
TOOLS = [
    ToolSchema("runPython", "Run code", {"type": "object", "properties": {"code": {"type": "string"}}}),
    ToolSchema("매출 합계.v2", "A name that no API takes", {}),
]
CALLS = (ToolCall("a", "runPython", {"code": "print('한 \u2028')\n" * 3}), ToolCall("b", "매출 합계.v2", {}))
CALLING = Completion(text="Let me look.", reasoning="I need the data.", tool_calls=CALLS)
RESULTS = [Message("tool", "42", call_id="a"), Message("tool", "No such file", call_id="b", is_error=True)]
START = [Message("system", "Rules"), *QUESTION]
CHART = Image(b"\x89PNG a chart")


@pytest.fixture(params=CLIENTS)
def api(request):
    return request.param


@pytest.fixture
def served(serve, api):
    def served(*replies, traits=None, **options):
        server = serve(*replies, chunk=5, traits=traits)
        return server, CLIENTS[api]("scripted", base_url=server.base_url, **options)

    return served


def recorded(reply):
    """As a stored session gives it back."""
    message = Message("assistant", reply.text, reply.echo, reply.tool_calls)
    return convert(json.loads(json.dumps(to_builtins(message))), Message)


async def call_and_answer(model, results=RESULTS, pieces=None, start=START):
    pieces = Pieces() if pieces is None else pieces
    async with model.connect() as connection:
        first = await connection.complete(START, pieces, TOOLS)
        return first, await connection.complete([*start, recorded(first), *results], pieces, TOOLS)


async def test_several_calls_stream_and_each_gets_its_result(served):
    (server, model), pieces = served(CALLING, "It is 42."), Pieces()
    first, last = await call_and_answer(model, pieces=pieces)
    assert (first.text, first.reasoning, first.tool_calls) == (CALLING.text, CALLING.reasoning, CALLS)
    for index, call in enumerate(CALLS):
        parts = [piece for piece in pieces.of(CallPiece) if piece.index == index]
        assert json.loads("".join(part.text for part in parts)) == call.arguments
        assert {part.name for part in parts} == {call.name}
    said, *results = server.requests[1][2:]
    assert [call.arguments for call in said.tool_calls] == [call.arguments for call in CALLS]
    assert [call.name for call in said.tool_calls] == [tool.name for tool in server.offered[1]]
    assert [(one.call_id, one.content) for one in results] == [("a", "42"), ("b", "No such file")]
    assert (last.text, server.refusals) == ("It is 42.", [])


async def test_the_reasoning_goes_back_with_its_calls(served):
    server, model = served(CALLING, "Done.")
    await call_and_answer(model)
    assert CALLING.reasoning in json.dumps(server.received[-1].body)


async def test_each_request_begins_with_the_last_so_that_it_can_be_cached(served):
    server, model = served(CALLING, "Done.")
    await call_and_answer(model)
    unmarked = (
        json.dumps(one.body).replace(', "cache_control": {"type": "ephemeral"}', "")
        for one in server.received
    )
    first, second = map(json.loads, unmarked)
    history = "input" if "input" in first else "messages"
    assert second | {history: second[history][: len(first[history])]} == first


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
async def test_cached_and_reasoning_tokens_are_counted(served):
    usage = Usage(input_tokens=100, output_tokens=9, cached_tokens=80, reasoning_tokens=4, model_calls=1)
    assert (await ask(served(Completion(text="a", usage=usage))[1])).usage == usage


@pytest.mark.parametrize("api", ["anthropic"])
async def test_thinking_that_a_compaction_has_made_invalid_is_left_out(served):
    server, model = served(CALLING, "Done.")
    _, last = await call_and_answer(model, start=[START[0], Message("user", "A summary")])
    assert (last.text, server.refusals) == ("Done.", ["Invalid `signature` in `thinking` block"])


@pytest.mark.parametrize("earlier", CLIENTS)
async def test_a_conversation_goes_on_with_another_provider(serve, served, earlier):
    reply = await ask(CLIENTS[earlier]("m", base_url=serve(CALLING).base_url), START)
    odd = [replace(call, id=f"functions.f:{call.id}") for call in reply.tool_calls]
    step = [recorded(replace(reply, tool_calls=odd)), *(Message("tool", "", call_id=call.id) for call in odd)]
    server, model = served("Done.")
    assert (await ask(model, [*START, *step, *(replace(one, echo=None) for one in step)])).text == "Done."
    assert server.refusals == []


async def test_a_chart_in_a_result_reaches_the_model(served):
    server, model = served(CALLING, "A rising line.")
    await call_and_answer(model, [replace(RESULTS[0], images=(CHART,)), RESULTS[1]])
    assert [image for message in server.requests[1] for image in message.images] == [CHART]


async def test_a_refused_image_is_left_out_and_the_user_is_told(served):
    (server, model), pieces = served("Blind.", traits=Traits(images=False)), Pieces()
    assert (await ask(model, [Message("user", "Look", images=(CHART,))], pieces)).text == "Blind."
    assert "An image was left out" in server.requests[0][0].content
    assert "does not take the image" in pieces.of(Progress)[0].label


async def test_refused_tools_are_an_error_of_their_own_and_are_remembered(served):
    async with served("Plain.", traits=Traits(tools=False))[1].connect() as connection:
        with pytest.raises(ModelError) as caught:
            await connection.complete(START, Pieces(), TOOLS)
        assert (caught.value.kind, (await connection.traits()).tools) == ("no_tools", False)
        assert (await connection.complete(START, Pieces())).text == "Plain."


@pytest.mark.parametrize(("given", "window"), [(None, 9000), (5000, 5000)])
async def test_the_window_is_the_servers_unless_the_user_gave_one(served, given, window):
    server, model = served(traits=Traits(context_window=9000), **({"context_window": given} if given else {}))
    async with model.connect() as connection:
        assert [(await connection.traits()).context_window for _ in range(2)] == [window] * 2
    assert len(server.received) == 1


async def test_traits_of_a_server_that_is_down_are_no_error(api, closed_url):
    async with CLIENTS[api]("m", base_url=closed_url).connect() as connection:
        assert (await connection.traits()).local


async def test_no_call_survives_a_cut_off(served):
    reply = await ask(served(replace(CALLING, cut_off=True))[1])
    assert (reply.cut_off, reply.tool_calls) == (True, ())


@pytest.mark.parametrize(
    "history", [[Message("assistant", "", tool_calls=CALLS), RESULTS[0], *QUESTION], [RESULTS[0]]]
)
async def test_the_server_refuses_a_call_parted_from_its_result(served, history):
    server, model = served("unused")
    assert "HTTP 400" in (await fail(model, [*START, *history])).message
    assert len(server.replies) == len(server.refusals) == 1


async def test_a_variant_changes_one_thing_and_leaves_the_original(served):
    server, model = served("a", "b", "c", max_tokens=77)
    for one in (model.variant(name="other"), model.variant(effort="low"), model):
        await ask(one)
    bodies = [json.dumps(one.body) for one in server.received]
    assert [('"other"' in body, '"low"' in body, ": 77" in body) for body in bodies] == [
        (True, False, True),
        (False, True, True),
        (False, False, True),
    ]
