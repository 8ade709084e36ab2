"""What particular services do, by their documents and their source."""

import json

import pytest

from adaptive_agent.models import (
    Anthropic,
    Completion,
    Message,
    Ollama,
    OpenAI,
    Progress,
    Restart,
    ToolCall,
    openai,
    remote,
)
from adaptive_agent.models.endpoint import Endpoint
from adaptive_agent.testing.model_server import HttpFailure, RawReply
from tests.models.support import DONE, QUESTION, Pieces, ask, call, delta, event, fail, stream

ONLY_THOUGHT = Completion(text="", reasoning="Hm", cut_off=True)


@pytest.fixture
def as_host(monkeypatch):
    """The scripted server stands in for the service of that name."""
    return lambda name: monkeypatch.setattr(openai, name, "127.0.0.1")


def json_reply(body, status=200):
    return RawReply(json.dumps(body).encode(), status)


async def test_a_limit_spent_on_thinking_is_raised_once(serve):
    server, pieces = serve(ONLY_THOUGHT, ONLY_THOUGHT, "unused"), Pieces()
    reply = await ask(Anthropic("m", base_url=server.base_url), pieces=pieces)
    assert [one.body["max_tokens"] for one in server.received] == [32_000, 64_000]
    assert (reply.cut_off, reply.usage.model_calls, len(pieces.of(Restart))) == (True, 2, 1)


@pytest.mark.parametrize("client", [Anthropic, Ollama])
@pytest.mark.parametrize(("limit", "text"), [(None, "ok"), (500, "")])
async def test_the_users_own_limit_is_never_raised(serve, client, limit, text):
    assert (
        await ask(client("m", base_url=serve(ONLY_THOUGHT, "ok").base_url, max_tokens=limit))
    ).text == text


async def test_an_older_claude_gets_the_limit_and_the_thinking_that_it_takes(serve):
    too_long = HttpFailure(400, "max_tokens: 32000 > 8192, which is the maximum allowed for this model")
    server = serve(too_long, HttpFailure(400, "adaptive thinking is not supported on this model"), "ok")
    assert (await ask(Anthropic("m", base_url=server.base_url))).text == "ok"
    assert (server.received[-1].body["max_tokens"], server.received[-1].body.get("thinking")) == (8192, None)


def test_a_hosted_model_may_think_for_ten_minutes():
    endpoint = Endpoint(
        "https://model.invalid", api_key=None, timeout=60, first_token_timeout=None, retries=0
    )
    assert endpoint.first_token_timeout == 600


@pytest.mark.parametrize(("client", "api"), [(OpenAI, {}), (OpenAI, {"api": "responses"}), (Anthropic, {})])
async def test_a_refusal_is_quoted_and_not_asked_again(serve, client, api):
    server = serve(Completion(text="", refusal="Not this."), "unused")
    reply = await ask(client("m", base_url=server.base_url, **api))
    assert (reply.refusal, reply.text, reply.cut_off, len(server.received)) == ("Not this.", "", True, 1)


async def test_a_filter_with_a_detail_after_its_name_is_a_refusal(serve):
    server = serve(stream(delta("content_filter: RECITATION", content="half"), DONE))
    reply = await ask(OpenAI("m", base_url=server.base_url))
    assert reply.cut_off
    assert "RECITATION" in reply.refusal


@pytest.mark.parametrize("client", [OpenAI, Anthropic, Ollama])
async def test_no_temperature_goes_to_a_model_that_was_not_measured(serve, client):
    server = serve("ok")
    await ask(client("gemini-3", base_url=server.base_url))
    assert "temperature" not in json.dumps(server.received[0].body)


async def test_the_user_hears_that_their_temperature_was_refused(serve):
    server, pieces = serve(HttpFailure(400, "Unsupported value: 'temperature'"), "ok"), Pieces()
    await ask(OpenAI("m", base_url=server.base_url, temperature=0.2), pieces=pieces)
    assert "does not take this temperature" in pieces.of(Progress)[0].label


async def test_openai_itself_is_spoken_to_by_responses_and_stores_nothing(serve, as_host):
    as_host("_OPENAI_HOST")
    server = serve("ok")
    assert (await ask(OpenAI("gpt-5.5-pro", base_url=server.base_url))).text == "ok"
    [request] = server.received
    assert (request.path, request.body["store"]) == ("/v1/responses", False)
    assert request.body["include"] == ["reasoning.encrypted_content"]


async def test_a_model_that_does_not_reason_is_not_asked_for_a_summary_again(serve):
    refusal = HttpFailure(
        400, "Unsupported parameter: 'reasoning.summary'", fields={"param": "reasoning.summary"}
    )
    server = serve(refusal, "ok")
    assert (await ask(OpenAI("m", base_url=server.base_url, api="responses"))).text == "ok"
    assert "reasoning" not in server.received[1].body


@pytest.mark.parametrize(
    "last",
    [
        {"type": "error", "code": "server_error", "message": "Oops"},
        {
            "type": "response.failed",
            "response": {"status": "failed", "error": {"code": "server_error", "message": "Oops"}},
        },
    ],
)
async def test_a_response_that_fails_midway_is_retried_from_nothing(serve, last):
    half = event({"type": "response.output_text.delta", "delta": "half"})
    server, pieces = serve(stream(half, event(last)), "whole"), Pieces()
    await ask(OpenAI("m", base_url=server.base_url, api="responses"), pieces=pieces)
    assert pieces.text == "whole"


async def test_a_limit_per_minute_is_outlasted(serve, monkeypatch):
    server, pieces = serve(*[HttpFailure(429)] * 3, "ok"), Pieces()
    await ask(OpenAI("m", base_url=server.base_url), pieces=pieces)
    in_first_delays = sum(piece.delay for piece in pieces.of(Restart)) / remote._FIRST_DELAY
    monkeypatch.undo()
    assert in_first_delays * remote._FIRST_DELAY > 60


@pytest.mark.parametrize(
    "error",
    [{"message": "Quota", "details": [{"retryDelay": "0.05s"}]}, {"message": "Please retry in 50ms."}],
)
async def test_a_wait_in_the_body_is_obeyed(serve, error):
    server, pieces = serve(json_reply([{"error": error}], 429), "ok"), Pieces()
    await ask(OpenAI("m", base_url=server.base_url), pieces=pieces)
    assert pieces[0].delay == 0.05


@pytest.mark.parametrize(
    "limit",
    [HttpFailure(429), stream(event({"error": {"type": "rate_limit_error", "message": "Slow down"}}))],
)
async def test_a_rate_limit_that_lasts_is_an_error_of_its_own(serve, limit):
    assert (await fail(OpenAI("m", base_url=serve(limit, limit).base_url, retries=1))).kind == "rate_limited"


async def test_a_server_can_forbid_a_retry(serve):
    server = serve(HttpFailure(503, headers={"x-should-retry": "false"}), "unused")
    assert (await fail(OpenAI("m", base_url=server.base_url))).kind == "provider"


async def test_openrouter_has_its_key_checked_and_takes_a_routing_hint(serve, as_host):
    as_host("_OPENROUTER_HOST")
    server = serve(HttpFailure(401, "No auth credentials found"), json_reply({"data": {}}), models=["m"])
    model = OpenAI("m:nitro", base_url=server.base_url, api_key="a-key")
    assert [(await model.check()).ok for _ in range(2)] == [False, True]
    assert server.received[0].path == "/v1/key"


async def test_openrouter_is_asked_to_cache_and_has_its_own_word_for_effort(serve, as_host):
    as_host("_OPENROUTER_HOST")
    server = serve("ok")
    await ask(OpenAI("anthropic/claude", base_url=server.base_url, effort="low"))
    body = server.received[0].body
    assert (body["cache_control"], body["reasoning"]) == ({"type": "ephemeral"}, {"effort": "low"})


async def test_ollama_giving_up_on_a_loop_is_a_cut_off_and_not_a_retry(serve):
    server = serve(stream(*[b'{"message": {"content": "0"}}\n'] * 31), "unused")
    reply = await ask(Ollama(base_url=server.base_url))
    assert (reply.cut_off, reply.finish_reason, len(server.received)) == (True, "repetition", 1)


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        (HttpFailure(403, "m requires moderation. Your input was flagged."), "provider"),
        (HttpFailure(400, "API key not valid. Please pass a valid API key."), "refused_key"),
    ],
)
async def test_only_a_bad_key_is_blamed_on_the_key(serve, failure, kind):
    error = await fail(OpenAI("m", base_url=serve(failure).base_url, api_key="a-key"))
    assert (error.kind, "Check the API key" in error.message) == (kind, kind == "refused_key")


async def test_gemini_gets_each_calls_signature_back(serve):
    signature = {"google": {"thought_signature": "abc"}}
    server = serve(stream(call("{}", name="f", id="a", extra_content=signature), DONE), "ok")
    model = OpenAI("m", base_url=server.base_url)
    reply = await ask(model)
    await ask(
        model,
        [
            *QUESTION,
            Message("assistant", "", reply.echo, reply.tool_calls),
            Message("tool", "1", call_id="a"),
        ],
    )
    assert server.received[1].body["messages"][1]["tool_calls"][0]["extra_content"] == signature


async def test_arguments_that_are_whole_but_wrong_give_a_call_with_a_fault(serve):
    server = serve(stream(call("{'x': 1}", name="f", id="a"), delta("tool_calls"), DONE))
    [faulty] = (await ask(OpenAI("m", base_url=server.base_url))).tool_calls
    assert faulty == ToolCall("a", "f", {}, faulty.fault)
    assert "not a JSON object" in faulty.fault
