"""The ways in which servers that speak Chat Completions differ."""

import json

import pytest

from adaptive_agent.core.result import Usage
from adaptive_agent.models import Completion, Message, OpenAI, Progress, ToolCall
from adaptive_agent.testing.model_server import HttpFailure, RawReply
from tests.models.support import DONE, QUESTION, Pieces, ask, call, delta, event, fail, stream


@pytest.fixture
def read(serve):
    async def read(*parts, pieces=None):
        return await ask(OpenAI("m", base_url=serve(stream(*parts)).base_url), pieces=pieces)

    return read


async def test_the_request_streams_asks_for_usage_and_offers_no_tools(serve):
    server = serve("ok", api_key="the-key")
    await ask(OpenAI("m", base_url=server.base_url, api_key=" the-key\n"))
    assert server.received[0].body == {
        "model": "m",
        "messages": [{"role": "user", "content": "Hello"}],
        "stream": True,
        "stream_options": {"include_usage": True},
    }


@pytest.mark.parametrize(
    ("ending", "path"),
    [
        ("/", "/v1/chat/completions"),
        ("/chat/completions", "/v1/chat/completions"),
        ("?api-version=1", "/v1/chat/completions?api-version=1"),
        ("/모델", "/v1/%EB%AA%A8%EB%8D%B8/chat/completions"),
    ],
)
async def test_the_base_url_is_taken_as_people_paste_it(serve, ending, path):
    server = serve("ok")
    await ask(OpenAI("m", base_url=server.base_url + ending))
    assert server.received[0].path == path


async def test_the_output_limit_switches_field_when_refused_and_stays_switched(serve):
    server = serve(HttpFailure(400, "Unsupported parameter", fields={"param": "max_tokens"}), "one", "two")
    async with OpenAI("m", base_url=server.base_url, max_tokens=9, retries=0).connect() as connection:
        await connection.complete(QUESTION, Pieces())
        await connection.complete(QUESTION, Pieces())
    limits = [{k: v for k, v in request.body.items() if "max" in k} for request in server.received]
    assert limits == [{"max_tokens": 9}, {"max_completion_tokens": 9}, {"max_completion_tokens": 9}]


async def test_a_server_that_refuses_both_limit_fields_is_not_asked_for_ever(serve):
    server = serve(*[HttpFailure(400, "neither max_tokens nor max_completion_tokens")] * 5)
    assert "neither" in (await fail(OpenAI("m", base_url=server.base_url, max_tokens=9))).message
    assert len(server.received) == 2


@pytest.mark.parametrize("field", ["temperature", "stream_options"])
async def test_a_refused_option_is_left_out(serve, field):
    server = serve(HttpFailure(400, f"Unsupported value: '{field}'"), "ok")
    assert (await ask(OpenAI("m", base_url=server.base_url, temperature=0, retries=0))).text == "ok"
    assert [field in request.body for request in server.received] == [True, False]


async def test_extra_content_goes_back_until_it_is_refused(serve):
    extra = {"google": {"thought_signature": "abc"}}
    server = serve(
        stream(delta("stop", content="a", extra_content=extra)), HttpFailure(400, "signature"), "b"
    )
    model = OpenAI("m", base_url=server.base_url)
    await ask(model, [Message("assistant", "a", (await ask(model)).echo)])
    assert [request.body["messages"][0].get("extra_content") for request in server.received[1:]] == [
        extra,
        None,
    ]


async def test_a_file_name_that_is_not_utf8_can_be_sent(serve):
    server = serve("ok")
    await ask(OpenAI("m", base_url=server.base_url), [Message("user", "한글 \udcff.csv")])
    assert server.requests[0][0].content == "한글 ?.csv"


async def test_unicode_line_separators_do_not_end_a_line(read):
    text = "a\u2028b\u2029c\x85d"
    payload = json.dumps({"choices": [{"delta": {"content": text}}]}, ensure_ascii=False)
    assert (await read(f"data: {payload}\n\n".encode(), DONE)).text == text


async def test_a_character_whose_halves_come_apart_is_joined(read):
    reply = await read(delta(content="a\ud83d"), delta(content="\ude00 \udc00"), DONE)
    assert reply.text == "a😀 \ufffd"


async def test_comments_unknown_events_and_unknown_fields_are_skipped(read):
    noise = b"\xef\xbb\xbf: waiting\n\nid: 1\nretry: 5\n\nevent: new\n" + event({"new": 1})
    assert (await read(noise, delta(content="a", new=[1]), delta(content=None), DONE)).text == "a"


async def test_a_null_finish_reason_erases_nothing_and_the_last_usage_stands(read):
    first, last = ({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": n}} for n in (1, 2))
    reply = await read(event(first), delta("length", content="a"), delta(None), delta(""), event(last))
    assert (reply.finish_reason, reply.cut_off) == ("length", True)
    assert reply.usage == Usage(input_tokens=5, output_tokens=2, model_calls=1)


@pytest.mark.parametrize(
    ("sent", "kept"), [(0.25, 0.25), (10**400, None), (float("nan"), None), ({}, None)], ids=range(4)
)
async def test_only_a_sensible_cost_is_kept(read, sent, kept):
    assert (await read(event({"usage": {"cost": sent}}), DONE)).usage.cost_usd == kept


async def test_reasoning_under_both_names_is_taken_once(read):
    assert (await read(delta(reasoning="hm", reasoning_content="hm"), DONE)).reasoning == "hm"


async def test_reasoning_that_spends_the_whole_limit_is_no_answer(read):
    reply = await read(delta(reasoning="hm"), delta("length"), DONE)
    assert (reply.text, reply.cut_off) == ("", True)


@pytest.mark.parametrize("finish", ["content_filter", "insufficient_system_resource", "MAX_TOKENS"])
async def test_each_word_for_stopping_early_is_a_cut_off(read, finish):
    assert (await read(delta(finish, content="The total is 12"), DONE)).cut_off


async def test_a_server_that_does_not_stream_is_understood(serve):
    body = {"choices": [{"message": {"content": "whole"}, "finish_reason": "stop"}]}
    server, pieces = serve(RawReply(json.dumps(body, indent=2).encode())), Pieces()
    assert (await ask(OpenAI("m", base_url=server.base_url), pieces=pieces)).text == pieces.text == "whole"


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("content", "reasoning", "text"),
    [
        ("<think>a < b</think>yes", "a < b", "yes"),
        ("\n<think>never closed </thi", "never closed </thi", ""),
        ("no opener</think>\n{}", "no opener", "\n{}"),
        ("<thi", "", "<thi"),
        ("Use <think>x</think>\n here", "", "Use <think>x</think>\n here"),
        ('{"code": "</think>{"}', "", '{"code": "</think>{"}'),
    ],
)
async def test_think_tags_count_only_at_the_start(read, size, content, reasoning, text):
    reply = await read(*(delta(content=content[at : at + size]) for at in range(0, len(content), size)), DONE)
    assert (reply.reasoning, reply.text) == (reasoning, text)


CALLS = {
    "a new id at a used index": (
        [call("{}", name="f", id="a", index=0), call('{"x":1}', name="g", id="b", index=0)],
        [("a", "f", {}), ("b", "g", {"x": 1})],
    ),
    "interleaved by index": (
        [
            call('{"x"', name="f", id="a", index=0),
            call("{}", name="g", id="b", index=1),
            call(":1}", index=0),
        ],
        [("a", "f", {"x": 1}), ("b", "g", {})],
    ),
    "no index": ([call('{"x"', name="f", id="a"), call(":1}")], [("a", "f", {"x": 1})]),
    "repeated id and name": (
        [call('{"x"', name="f", id="a", index=0), call(":1}", name="f", id="a", index=0)],
        [("a", "f", {"x": 1})],
    ),
    "missing ids": (
        [call("", name="f", index=0), call(None, name="g", index=1)],
        [("call_0", "f", {}), ("call_1", "g", {})],
    ),
    "one id for all": (
        [call("null", name="f", id=0, index=0), call("{}", name="g", id=0, index=1)],
        [("0", "f", {}), ("0_1", "g", {})],
    ),
    "arguments as an object": ([call({"x": 1}, name="f", id="a")], [("a", "f", {"x": 1})]),
}


@pytest.mark.parametrize("case", CALLS)
async def test_tool_calls_are_joined(read, case):
    parts, calls = CALLS[case]
    reply = await read(*parts, delta("stop"), DONE)
    assert reply.tool_calls == tuple(ToolCall(*fields) for fields in calls)
    assert not reply.cut_off


@pytest.mark.parametrize(
    ("arguments", "finish"), [("{}", "length"), ("", "length"), ('{"x": "ha', "stop"), ('{"x', "tool_calls")]
)
async def test_no_call_survives_a_cut_off(read, arguments, finish):
    whole, cut = call("{}", name="f", id="a", index=0), call(arguments, name="g", id="b", index=1)
    reply = await read(whole, cut, delta(finish), DONE)
    assert (reply.cut_off, reply.tool_calls) == (True, ())


@pytest.mark.parametrize(("tokens_read", "warnings"), [(2000, 1), (10_000, 0), (0, 0)])
async def test_a_server_that_drops_most_of_the_prompt_earns_one_warning(serve, tokens_read, warnings):
    server, pieces = serve(*[Completion(text="ok", usage=Usage(input_tokens=tokens_read))] * 2), Pieces()
    async with OpenAI("m", base_url=server.base_url).connect() as connection:
        for _ in range(2):
            await connection.complete([Message("user", "word " * 8000)], pieces)
    assert ["context window" in piece.label for piece in pieces.of(Progress)] == [True] * warnings
