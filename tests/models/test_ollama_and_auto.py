import json

import pytest

from adaptive_agent.core.errors import MissingExtra
from adaptive_agent.models import Auto, Local, Ollama, ToolCall, local
from adaptive_agent.testing.model_server import RawReply
from tests.models.support import Pieces, ask, fail, stream


def line(**fields):
    return json.dumps(fields).encode() + b"\n"


def says(text):
    return stream(line(message={"content": text}), line(done=True, done_reason="stop"))


def tags(*names):
    return RawReply(line(models=[{"name": name} for name in names]))


@pytest.mark.parametrize("ending", ["", "/v1", "/api/chat"])
async def test_the_window_is_set_and_nothing_may_be_dropped(serve, ending):
    server = serve(says("ok"))
    await ask(Ollama(base_url=server.base_url.removesuffix("/v1") + ending))
    [request] = server.received
    assert request.path == "/api/chat"
    assert request.body["options"] == {"num_ctx": 16384, "num_predict": 4096, "temperature": 0}
    assert request.body["truncate"] is request.body["shift"] is False


async def test_thinking_text_calls_and_usage_are_read(serve):
    calls = [{"function": {"name": "f", "arguments": {"x": 1}}}]
    end = line(done=True, done_reason="stop", prompt_eval_count=5, eval_count=2).rstrip()
    server = serve(
        stream(line(message={"thinking": "hm"}), line(message={"content": "a", "tool_calls": calls}), end)
    )
    pieces = Pieces()
    reply = await ask(Ollama(base_url=server.base_url), pieces=pieces)
    assert (reply.reasoning, reply.text) == (pieces.reasoning, pieces.text) == ("hm", "a")
    assert reply.tool_calls == (ToolCall("call_0", "f", {"x": 1}),)
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (5, 2)


@pytest.mark.parametrize(
    ("ending", "said"),
    [(line(error="the runner stopped"), "the runner stopped"), (b'{"mess', "in the middle")],
)
async def test_a_late_failure_is_no_reply(serve, ending, said):
    server = serve(stream(line(message={"content": "half"}), ending))
    assert said in (await fail(Ollama(base_url=server.base_url, retries=0))).message


async def test_a_missing_model_or_server_names_the_command_that_mends_it(serve, closed_url):
    server = serve(RawReply(line(error="model 'm' not found"), 404))
    assert (await fail(Ollama("m", base_url=server.base_url))).message.endswith("ollama pull m")
    assert (await fail(Ollama("m", base_url=closed_url))).message.endswith("ollama serve")


@pytest.mark.parametrize(("listed", "ok"), [("m:latest", True), ("M", True), ("m:7b", False)])
async def test_check_asks_what_has_been_pulled(serve, listed, ok):
    assert (await Ollama("m", base_url=serve(tags(listed)).base_url).check()).ok is ok


def test_a_model_tells_where_requests_go():
    models = Auto(), Ollama(), Ollama("gpt-oss:120b-cloud"), Ollama(base_url="http://box.invalid:11434")
    assert [model.host for model in models] == [None, None, "ollama.com", "box.invalid"]


@pytest.fixture
def engine_installed(monkeypatch):
    return lambda installed: monkeypatch.setattr(local, "is_installed", lambda: installed)


async def test_auto_prefers_ollama_and_asks_only_once(serve, engine_installed):
    engine_installed(True)
    server = serve(tags("qwen2.5-coder:7b"), says("one"), says("two"))
    model = Auto(ollama_url=server.base_url)
    assert [(await ask(model)).text for _ in range(2)] == ["one", "two"]
    assert (model.name, model.context_window) == ("qwen2.5-coder:7b", 16384)


async def test_auto_takes_the_embedded_model_when_ollama_cannot_serve(serve, closed_url, engine_installed):
    engine_installed(True)
    for url in (closed_url, serve(tags("other")).base_url, serve(RawReply(b"<html>")).base_url):
        assert isinstance(await Auto(ollama_url=url).resolve(), Local)


async def test_auto_with_nothing_lists_the_ways_to_get_a_model(closed_url, engine_installed):
    engine_installed(False)
    model = Auto(ollama_url=closed_url)
    error = await fail(model)
    assert error.kind == "unavailable"
    for words in (closed_url, "[local]", "ollama pull qwen2.5-coder:7b", "AGENT_API_KEY"):
        assert words in error.message
    assert (await model.check()).detail == error.message


def test_local_without_its_extra_says_what_to_install(engine_installed):
    engine_installed(False)
    with pytest.raises(MissingExtra, match=r"pip install .*\[local\]"):
        Local()
