"""Streams recorded from real providers give what the official SDKs made of them."""

import json
import random

import pytest
from msgspec import to_builtins

from adaptive_agent.models import Anthropic, Message, OpenAI
from tests.models.support import QUESTION, Pieces, ask, chunked, cut, fail, stream

CLIENTS = {"openai": OpenAI, "anthropic": Anthropic}
CHUNKINGS = {
    "whole": lambda data: [data],
    "lines": lambda data: data.splitlines(keepends=True),
    "random": lambda data: cut(data, random.Random(1), 300),
    "crlf": lambda data: cut(data.replace(b"\n", b"\r\n"), random.Random(2), 300),
    "cr": lambda data: cut(data.replace(b"\n", b"\r"), random.Random(3), 300),
}


@pytest.fixture(scope="module")
def recordings(shared):
    folder = shared / "data" / "model-streams"
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    assert expected
    assert set(expected) == {file.name for file in folder.glob("*.sse")}
    return {
        name: ((folder / name).read_bytes(), entry | entry.get("corrected", {}))
        for name, entry in expected.items()
    }


def summarise(reply):
    usage = {"input_tokens": reply.usage.input_tokens, "output_tokens": reply.usage.output_tokens}
    return [reply.text, reply.reasoning, list(to_builtins(reply.tool_calls)), reply.finish_reason, usage]


def wanted(entry):
    return [entry[field] for field in ("text", "reasoning", "tool_calls", "finish_reason", "usage")]


@pytest.mark.parametrize("chunking", CHUNKINGS)
async def test_each_recording_gives_its_expected_result(recordings, serve, chunking):
    server = serve()
    for name, (data, entry) in recordings.items():
        server.replies.append(chunked(CHUNKINGS[chunking](data)))
        model, pieces = CLIENTS[entry["api"]]("m", base_url=server.base_url), Pieces()
        if entry["error"]:
            assert entry["error"] in (await fail(model, pieces=pieces)).message, name
        else:
            reply = await ask(model, pieces=pieces)
            assert summarise(reply) == wanted(entry), name
            assert not reply.cut_off, name
        assert (pieces.text, pieces.reasoning) == (entry["text"], entry["reasoning"]), name


async def test_a_recording_may_arrive_one_byte_at_a_time(recordings, serve):
    for name in ("ollama_cloud_text.sse", "anthropic_thinking_tool_use.sse"):
        data, entry = recordings[name]
        server = serve(chunked(cut(data, random.Random(), 1)))
        assert summarise(await ask(CLIENTS[entry["api"]]("m", base_url=server.base_url))) == wanted(entry)


async def test_a_recording_that_is_cut_short_is_a_failure(recordings, serve):
    server = serve()
    for name, (data, entry) in recordings.items():
        server.replies.append(stream(data[: len(data) // 3]))
        error = await fail(CLIENTS[entry["api"]]("m", base_url=server.base_url, retries=0))
        assert "stopped in the middle" in error.message, name


async def replay(recordings, serve, name):
    """Send the reply back as history, by way of JSON as a stored session does."""
    data, entry = recordings[name]
    server = serve(stream(data), stream(data))
    model = CLIENTS[entry["api"]]("m", base_url=server.base_url)
    reply = await ask(model)
    said = Message("assistant", reply.text, json.loads(json.dumps(reply.echo)))
    await ask(model, [*QUESTION, said, *QUESTION])
    return server.received[1].body["messages"][1], entry


@pytest.mark.parametrize("name", ["anthropic_adaptive_thinking.sse", "anthropic_redacted_thinking.sse"])
async def test_thinking_goes_back_untouched_and_in_order_without_blank_text(recordings, serve, name):
    sent, entry = await replay(recordings, serve, name)
    assert sent["content"] == [block for block in entry["blocks"] if block.get("text", "none").strip()]


async def test_no_tool_use_goes_back_without_its_result(recordings, serve):
    sent, entry = await replay(recordings, serve, "anthropic_thinking_tool_use.sse")
    assert sent["content"][0] == entry["blocks"][0]
    assert [block["type"] for block in sent["content"]] == ["thinking", "text"]


async def test_reasoning_details_go_back_joined_and_signed(recordings, serve):
    sent, entry = await replay(recordings, serve, "openrouter_reasoning_tool_call.sse")
    [detail] = sent["reasoning_details"]
    assert detail["text"] == entry["reasoning"]
    assert len(detail["signature"]) > 100
