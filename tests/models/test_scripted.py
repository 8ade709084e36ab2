"""The scripted model and server that users test with."""

import pytest
from msgspec.structs import replace

from adaptive_agent.models import (
    CallPiece,
    Completion,
    Message,
    ModelError,
    OpenAI,
    ToolCall,
    ToolConnection,
    ToolSchema,
    Traits,
)
from adaptive_agent.testing import ScriptedModel
from tests.models.support import QUESTION, Pieces, ask, fail


@pytest.fixture(params=["in process", "over HTTP"])
def script(request, serve):
    def script(*replies):
        if request.param == "in process":
            model = ScriptedModel(replies, chunk=2)
            return model, model.requests
        server = serve(*replies, chunk=2)
        return OpenAI("scripted", base_url=server.base_url), server.requests

    return script


async def test_replies_are_played_in_order_and_streamed(script):
    model, requests = script("hello", {"답": 1}, lambda messages: messages[-1].content.upper())
    pieces = Pieces()
    assert [(await ask(model, pieces=pieces)).text for _ in range(3)] == ["hello", '{"답": 1}', "HELLO"]
    assert [piece.text for piece in pieces[:3]] == ["he", "ll", "o"]
    assert requests == [QUESTION] * 3


async def test_a_completion_arrives_as_written(script):
    written = Completion(
        text="a", reasoning="hm", tool_calls=(ToolCall("1", "f", {"x": 1}),), finish_reason="stop"
    )
    assert replace(await ask(script(written)[0]), echo=None) == written


async def test_a_script_that_runs_out_says_which_request_it_missed(script):
    assert "no reply left for request 1, which ends with: 'Hello'" in (await fail(script()[0])).message


async def test_a_scripted_exception_is_raised():
    assert (await fail(ScriptedModel([ModelError("timeout", "Silent")]))).kind == "timeout"


async def test_traits_make_a_tool_connection_that_refuses_what_servers_refuse():
    async with ScriptedModel([]).connect() as plain:
        assert not isinstance(plain, ToolConnection)
    call, tools, pieces = ToolCall("1", "f", {"x": 1}), [ToolSchema("f", "", {})], Pieces()
    model = ScriptedModel([Completion(text="", tool_calls=(call,))], chunk=5, traits=Traits())
    async with model.connect() as connection:
        assert isinstance(connection, ToolConnection)
        await connection.complete(QUESTION, pieces, tools)
        for history, fault in [
            ([Message("assistant", "", tool_calls=(call,)), *QUESTION], "not followed by its result"),
            ([Message("tool", "", call_id="1")], "follows no such call"),
        ]:
            with pytest.raises(ModelError, match=fault):
                await connection.complete(history, pieces, tools)
    assert pieces == [CallPiece(0, "f", '{"x":'), CallPiece(0, "f", " 1}")]
    assert model.offered == [tools]
