import json

import pytest

from adaptive_agent.core.result import Usage
from adaptive_agent.models import Anthropic, Message
from adaptive_agent.testing.model_server import HttpFailure, RawReply
from tests.models.support import QUESTION, Pieces, ask, event, fail, stream

MARK = {"cache_control": {"type": "ephemeral"}}
STOP = event({"type": "message_stop"})


def start(**usage):
    return event({"type": "message_start", "message": {"usage": usage}})


def block(index, **content):
    return event({"type": "content_block_start", "index": index, "content_block": content})


def says(text):
    return stream(start(), block(0, type="text", text=text), STOP)


def error(type):
    return b"event: error\n" + event({"type": "error", "error": {"type": type, "message": "Their words"}})


@pytest.mark.parametrize("ending", ["", "/v1", "/v1/messages"])
async def test_the_request_has_cache_marks_no_blank_text_and_no_sampling(serve, ending):
    server = serve(says("ok"), api_key="the-key")
    model = Anthropic("m", base_url=server.base_url.removesuffix("/v1") + ending, api_key="the-key")
    await ask(model, [Message("system", "Rules"), *QUESTION, Message("assistant", " "), *QUESTION])
    [request] = server.received
    assert (request.path, request.headers["anthropic-version"]) == ("/v1/messages", "2023-06-01")
    assert request.body == {
        "model": "m",
        "max_tokens": 32000,
        "thinking": {"type": "adaptive", "display": "summarized"},
        "stream": True,
        "system": [{"type": "text", "text": "Rules", **MARK}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Hello", **MARK}]},
            {"role": "assistant", "content": [{"type": "text", "text": "(empty)"}]},
            {"role": "user", "content": [{"type": "text", "text": "Hello", **MARK}]},
        ],
    }


async def test_cache_marks_do_not_pile_up_in_the_history(serve):
    thinks = stream(block(0, type="thinking", signature="s"), block(1, type="text", text="a"), STOP)
    server, history = serve(*[thinks] * 6), [Message("system", "Rules"), *QUESTION]
    async with Anthropic("m", base_url=server.base_url).connect() as connection:
        for _ in range(6):
            reply = await connection.complete(history, Pieces())
            history += [Message("assistant", reply.text, reply.echo), *QUESTION]
    assert [json.dumps(request.body).count("cache_control") for request in server.received] == [
        2,
        3,
        3,
        3,
        3,
        3,
    ]
    assert reply.echo["anthropic"][0] == {"type": "thinking", "thinking": "", "signature": "s"}


async def test_later_usage_replaces_earlier_and_the_prompt_includes_the_cache(serve):
    first = start(
        input_tokens=3, cache_read_input_tokens=100, cache_creation_input_tokens=20, output_tokens=1
    )
    last = {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}, "usage": {"output_tokens": 7}}
    reply = await ask(Anthropic("m", base_url=serve(stream(first, event(last), STOP)).base_url, max_tokens=7))
    assert reply.usage == Usage(input_tokens=123, output_tokens=7, cached_tokens=100, model_calls=1)
    assert reply.cut_off


@pytest.mark.parametrize(
    "ending",
    [error("overloaded_error"), event({"type": "message_delta", "delta": {"stop_reason": "end_turn"}})],
)
async def test_an_overload_or_a_missing_stop_is_retried_from_nothing(serve, ending):
    server, pieces = (
        serve(stream(start(), block(0, type="text", text="half"), ending), says("whole")),
        Pieces(),
    )
    reply = await ask(Anthropic("m", base_url=server.base_url), pieces=pieces)
    assert (reply.text, pieces.text, reply.retries) == ("whole", "whole", 1)


async def test_an_invalid_request_in_the_stream_is_not_retried(serve):
    server = serve(stream(start(), error("invalid_request_error")), says("unused"))
    assert "Their words" in (await fail(Anthropic("m", base_url=server.base_url))).message


async def test_refused_thinking_is_stripped_and_tried_once_more(serve):
    echo = {
        "anthropic": [{"type": "thinking", "thinking": "", "signature": "s"}, {"type": "text", "text": "a"}]
    }
    server = serve(*[HttpFailure(400, "Invalid `signature` in `thinking` block")] * 3)
    await fail(Anthropic("m", base_url=server.base_url), [Message("assistant", "a", echo), *QUESTION])
    sent = [[part["type"] for part in request.body["messages"][0]["content"]] for request in server.received]
    assert sent == [["thinking", "text"], ["text"]]


async def test_a_gateway_that_does_not_stream_is_understood(serve):
    body = {"type": "message", "content": [{"type": "text", "text": "whole"}], "stop_reason": "end_turn"}
    server = serve(RawReply(json.dumps(body).encode()))
    assert (await ask(Anthropic("m", base_url=server.base_url))).text == "whole"


async def test_check_looks_the_model_up(serve):
    server = serve(models=["m"])
    assert [(await Anthropic(name, base_url=server.base_url).check()).ok for name in "mn"] == [True, False]
    assert server.received[0].path == "/v1/models/m"
