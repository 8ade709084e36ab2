"""Seeded and bounded: a failure names its seed."""

import json
import random

import msgspec
import pytest

from adaptive_agent.models.anthropic_reply import AnthropicReply
from adaptive_agent.models.chat_reply import ChatReply
from adaptive_agent.models.failures import Failure
from adaptive_agent.models.http import read_payloads
from adaptive_agent.models.ollama_reply import OllamaReply
from adaptive_agent.models.responses_reply import ResponsesReply
from tests.models.support import cut

ROUNDS = 3000
ATOMS = [
    *(b"\n", b"\n", b"\r", b"\r\n", b"data:", b"data: ", b"event: error", b":", b" ", b"x", b"{}"),
    *(b"\xff", b"\xe2\x80", b"\0", "한\u2028\x85😀".encode()),
]
ODD_VALUES = [
    None,
    True,
    -1,
    10**400,
    1.5,
    float("nan"),
    "",
    "x",
    "\ud800",
    [],
    [None],
    [{}],
    {},
    {"\udc00": 1},
]

CALL = {"index": 0, "id": "a", "function": {"name": "f", "arguments": '{"x": "y"}'}}
SAMPLES = {
    ChatReply: [
        {
            "choices": [
                {"delta": {"reasoning": "r", "reasoning_details": [{"index": 0, "text": "r", "id": "i"}]}}
            ]
        },
        {
            "choices": [
                {"delta": {"content": [{"text": "t", "thinking": [{"text": "r"}]}], "extra_content": {}}}
            ]
        },
        {
            "choices": [
                {"delta": {"content": "t", "tool_calls": [CALL]}, "finish_reason": "stop", "error": None}
            ]
        },
        {
            "usage": {"prompt_tokens": 1, "cost": 1, "prompt_tokens_details": {"cached_tokens": 1}},
            "error": None,
        },
    ],
    AnthropicReply: [
        {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 1}}, "error": None},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "signature": "s"}},
        {"type": "content_block_delta", "index": 0, "delta": {"thinking": "r"}},
        {
            "type": "content_block_start",
            "index": 1,
            "content_block": {"type": "tool_use", "id": "a", "name": "f"},
        },
        {"type": "content_block_delta", "index": 1, "delta": {"partial_json": "{}"}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
    ],
    ResponsesReply: [
        {"type": "response.output_item.done", "item": {"type": "reasoning", "encrypted_content": "e"}},
        {"type": "response.output_text.delta", "output_index": 1, "delta": "t"},
        {
            "type": "response.output_item.added",
            "output_index": 2,
            "item": {"type": "function_call", "name": "f"},
        },
        {"type": "response.function_call_arguments.delta", "output_index": 2, "delta": "{}"},
        {"type": "response.completed", "response": {"status": "completed", "usage": {"input_tokens": 1}}},
    ],
    OllamaReply: [
        {"message": {"content": "t", "thinking": "r"}, "error": None},
        {"message": {"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": {"x": 1}}}]}},
        {"done": True, "done_reason": "stop", "eval_count": 1},
    ],
}


@pytest.mark.parametrize("json_lines", [False, True])
async def test_any_text_survives_the_stream_wherever_reads_end(json_lines):
    async def arriving(parts):
        for part in parts:
            yield part

    for seed in range(ROUNDS // 10):
        chance = random.Random(seed)
        texts = [b"".join(chance.choices(ATOMS, k=5)).decode("utf-8", "ignore") for _ in range(3)]
        end = chance.choice(["\n", "\r\n"] if json_lines else ["\n", "\r", "\r\n"])
        form = "{0}{1}" if json_lines else ": hi{1}data: {0}{1}{1}"
        data = "".join(form.format(json.dumps(text, ensure_ascii=False), end) for text in texts)
        payloads = read_payloads(arriving(cut(data.encode(), chance, 9)), json_lines=json_lines)
        assert [json.loads(payload) async for payload in payloads] == texts, seed


def mutate(value, chance):
    if chance.random() < 0.04:
        return chance.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {key: mutate(item, chance) for key, item in value.items() if chance.random() > 0.02}
    return [mutate(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("reader", SAMPLES)
def test_odd_payloads_give_a_failure_or_a_reply_that_can_be_stored(reader):
    outcomes = set()
    for seed in range(ROUNDS):
        chance, reply = random.Random(seed), reader()
        try:
            for payload in SAMPLES[reader]:
                reply.read(json.dumps(mutate(payload, chance)))
            completion = reply.finish()
            msgspec.json.encode([completion, reply.take_pieces()])
            assert 0 <= completion.usage.input_tokens + completion.usage.output_tokens < 2**63
            outcomes.add("reply")
        except Failure:
            outcomes.add("failure")
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert outcomes == {"reply", "failure"}


@pytest.mark.parametrize("reader", SAMPLES)
def test_deep_nesting_is_a_failure(reader):
    with pytest.raises(Failure):
        reader().read('{"a":' * 100_000)
