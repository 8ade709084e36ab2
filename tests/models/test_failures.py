"""Retries, silence, limits, and what a person is told when a server fails."""

import asyncio
import itertools
import threading
import time
from email.utils import formatdate

import pytest

from adaptive_agent.models import Anthropic, Ollama, OpenAI, Restart, exchange
from adaptive_agent.models.failures import read_retry_after
from adaptive_agent.models.http import MAX_EVENT_BYTES
from adaptive_agent.models.reply import MAX_REPLY_CHARACTERS
from adaptive_agent.testing.model_server import Hang, HttpFailure, RawReply
from tests.models.support import DONE, Pieces, ask, call, chunked, delta, event, fail, stream

every_client = pytest.mark.parametrize("client", [OpenAI, Anthropic, Ollama])


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 529])
async def test_a_passing_fault_is_retried(serve, status):
    server, pieces = serve(HttpFailure(status, "Busy"), "ok"), Pieces()
    reply = await ask(OpenAI("m", base_url=server.base_url), pieces=pieces)
    assert (reply.text, reply.retries) == ("ok", 1)
    assert pieces[0].reason.endswith(f"(HTTP {status}): Busy")


async def test_retries_back_off_and_then_end(serve):
    server, pieces = serve(*[HttpFailure(503, "Busy")] * 9), Pieces()
    error = await fail(OpenAI("m", base_url=server.base_url), pieces=pieces)
    assert error.message.endswith("(HTTP 503), after 4 attempts: Busy.")
    assert pieces[0].delay < pieces[1].delay < pieces[2].delay
    assert len(server.received) == 4


async def test_the_retry_waits_as_long_as_the_server_asks(serve):
    asked_at = []

    def noting(reply):
        return lambda _: asked_at.append(time.monotonic()) or reply

    server, pieces = serve(noting(HttpFailure(429, headers={"Retry-After": "0.2"})), noting("ok")), Pieces()
    await ask(OpenAI("m", base_url=server.base_url), pieces=pieces)
    assert pieces[0].delay == 0.2
    assert asked_at[1] - asked_at[0] >= 0.2


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after-ms": "250", "retry-after": "1"}, 0.25),
        ({"retry-after": formatdate(1030, usegmt=True)}, 30),
        ({"retry-after": formatdate(900, usegmt=True)}, 0),
        ({"retry-after": "-3"}, 0),
        *(({"retry-after": text}, None) for text in ("", "soon", "nan", "inf")),
    ],
)
def test_retry_after_is_a_number_or_a_date(headers, seconds):
    assert read_retry_after(headers, now=1000) == seconds


async def test_a_long_retry_after_is_reported_instead_of_waited_for(serve):
    server = serve(HttpFailure(429, headers={"retry-after": "3600"}), "unused")
    assert "a wait of 3600 s" in (await fail(OpenAI("m", base_url=server.base_url))).message


@pytest.mark.parametrize("ends", [True, False])
async def test_a_stream_that_breaks_off_is_retried_from_nothing(serve, ends):
    half = [delta(content="half"), call("{}", name="f", id="a"), delta()]
    server, pieces = serve(chunked(half, ends=ends), "whole"), Pieces()
    reply = await ask(OpenAI("m", base_url=server.base_url), pieces=pieces)
    assert (reply.text, reply.tool_calls, pieces.text) == ("whole", (), "whole")
    assert len(pieces.of(Restart)) == 1


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (HttpFailure(400, "Their words"), "provider"),
        (HttpFailure(403, "Their words"), "refused_key"),
        (HttpFailure(404, "Their words"), "unavailable"),
        (HttpFailure(429, "Their words", fields={"code": "insufficient_quota"}), "provider"),
        (HttpFailure(400, "Their words", fields={"code": "context_length_exceeded"}), "overflow"),
        (HttpFailure(500, "Their words", fields={"type": "exceed_context_size_error"}), "overflow"),
        (HttpFailure(400, "Their words: prompt is too long"), "overflow"),
        (RawReply(b'{"detail": "Their words"}', 422), "provider"),
        (RawReply(b'[{"error": {"message": "Their words"}}]', 400), "provider"),
        (RawReply(b'{"error": "Their words"}'), "provider"),
        (stream(delta("stop", content="a"), event({"error": {"message": "Their words"}}), DONE), "provider"),
        (stream(b"event: error\ndata: Their words\n\n"), "provider"),
    ],
)
async def test_a_lasting_fault_is_quoted_and_not_retried(serve, reply, kind):
    error = await fail(OpenAI("m", base_url=serve(reply, "unused").base_url))
    assert error.kind == kind
    assert "Their words" in error.message


@every_client
async def test_a_closed_port_is_named_at_once(closed_url, client):
    model, pieces = client("m", base_url=closed_url), Pieces()
    error = await fail(model, pieces=pieces)
    assert (error.kind, pieces) == ("unreachable", [])
    assert f"at {closed_url} cannot be reached: Connection refused." in error.message
    assert (await model.check()).detail == error.message


@every_client
@pytest.mark.parametrize(
    ("key", "advice"), [("wrong-key", "Check the API key."), (None, "No API key is set.")]
)
async def test_a_refused_key_is_named(serve, client, key, advice):
    model = client("m", base_url=serve(api_key="right-key").base_url, api_key=key)
    error = await fail(model)
    assert error.kind == "refused_key"
    assert error.message.endswith(f"refused the API key (HTTP 401): Incorrect API key provided. {advice}")
    assert not (await model.check()).ok


async def test_no_message_holds_a_secret_or_a_control_character(serve):
    said = "sk-secret pass-word in-query \x1b[2J\n" + "long " * 1000
    server, pieces = serve(*[HttpFailure(500, said)] * 2), Pieces()
    url = server.base_url.replace("://", "://me:pass-word@") + "?key=in-query"
    model = OpenAI("m", base_url=url, api_key="sk-secret", retries=1)
    for text in ((await fail(model, pieces=pieces)).message, pieces[0].reason, repr(model)):
        assert not any(secret in text for secret in ("sk-secret", "pass-word", "in-query"))
        assert text.isprintable()
        assert len(text) < 800


@every_client
@pytest.mark.parametrize(
    "body",
    [
        b"<html>\n<p>Sign in</p>\n</html>",
        b"<html>Sign in</html>",
        b"data: nonsense\n\n",
        b"[1]",
        b'{"a": 1}',
        b"\xff\0",
    ],
)
async def test_nonsense_is_called_so_and_not_retried(serve, client, body):
    server = serve(RawReply(body))
    error = await fail(client("m", base_url=server.base_url))
    assert "sent something that is not a model's reply" in error.message
    assert len(server.received) == 1


async def test_a_redirect_is_reported_and_not_followed(serve):
    other = serve("unused")
    server = serve(RawReply(b"", 307, {"location": f"{other.base_url}/chat/completions"}))
    error = await fail(OpenAI("m", base_url=server.base_url))
    assert f"redirects elsewhere (HTTP 307): {other.base_url}" in error.message
    assert other.received == []


@pytest.mark.parametrize(
    ("part", "limit"),
    [
        (b"x" * 65536, "line or event of more than 4 MiB"),
        (b"data: " + b"x" * 65536 + b"\n", "line or event of more than 4 MiB"),
        (delta(content="x" * 65536), "more than 2,000,000 characters"),
        (delta(reasoning="x" * 65536), "more than 2,000,000 characters"),
        (call("x" * 65536), "more than 2,000,000 characters"),
        (delta(reasoning_details=[{"new": x * 32768} for x in "xy"]), "more than 2,000,000 characters"),
    ],
    ids=["line", "event", "text", "reasoning", "arguments", "details"],
)
async def test_a_runaway_stream_meets_a_stated_limit(serve, part, limit):
    server = serve(RawReply(itertools.repeat(part, 2 * MAX_EVENT_BYTES // 65536)))
    assert limit in (await fail(OpenAI("m", base_url=server.base_url))).message


async def test_a_reply_at_the_limit_fits_in_one_line(serve):
    server = serve(stream(delta("stop", content="x" * MAX_REPLY_CHARACTERS)))
    assert len((await ask(OpenAI("m", base_url=server.base_url))).text) == MAX_REPLY_CHARACTERS


@pytest.mark.parametrize(("text", "timeout", "first"), [("", 60, 0.1), ("half", 0.1, 60)])
async def test_silence_times_out_and_frees_the_server(serve, text, timeout, first):
    server = serve(Hang(text), "unused")
    error = await fail(OpenAI("m", base_url=server.base_url, timeout=timeout, first_token_timeout=first))
    assert error.kind == "timeout"
    assert "sent nothing for 0.1 s" in error.message
    assert await asyncio.to_thread(server.abandoned.wait, 30)


@pytest.fixture
async def skip_time(monkeypatch):
    """Moves the event loop's clock on, so that a test of minutes takes none."""
    loop = asyncio.get_running_loop()
    real, skipped = loop.time, []
    monkeypatch.setattr(loop, "time", lambda: real() + sum(skipped))

    def skip(seconds):
        """From the server's thread."""

        async def advance():
            await asyncio.sleep(0.01)
            skipped.append(seconds)
            await asyncio.sleep(0.001)

        asyncio.run_coroutine_threadsafe(advance(), loop).result()

    return skip


@pytest.mark.parametrize(("first_wait", "gap", "in_time"), [(580, 50, True), (620, 0, False), (0, 70, False)])
async def test_a_slow_model_is_cut_off_only_by_silence(serve, skip_time, first_wait, gap, in_time):
    heard = threading.Semaphore(0)

    def slowly():
        skip_time(first_wait)
        for _ in range(20 if in_time else 1):
            yield delta(content="a")
            if not heard.acquire(timeout=5):
                return
            skip_time(gap)
        yield DONE

    async def hear(_):
        heard.release()

    model = OpenAI("m", base_url=serve(RawReply(slowly())).base_url)
    if in_time:
        assert (await ask(model, pieces=hear)).text == "a" * 20
    else:
        assert f"nothing for {60 if gap else 600} s" in (await fail(model, pieces=hear)).message


@every_client
async def test_a_model_gets_ten_times_as_long_for_its_first_token(serve, client):
    error = await fail(client("m", base_url=serve(Hang()).base_url, timeout=0.01))
    assert "nothing for 0.1 s" in error.message


async def test_a_slow_reader_is_not_a_silent_model(serve, skip_time):
    async def dawdle(_):
        await asyncio.to_thread(skip_time, 1000)

    server = serve(chunked([delta(content="a"), delta(content="b"), DONE]))
    assert (await ask(OpenAI("m", base_url=server.base_url), pieces=dawdle)).text == "ab"


async def test_keep_alives_cannot_hold_a_request_for_ever(serve, monkeypatch):
    clock = itertools.count(step=50)
    monkeypatch.setattr(exchange, "monotonic", lambda: next(clock))
    waits = [chunked([b": wait\n\n"] * count + [delta("stop", content="ok")]) for count in (10, 30)]
    model = OpenAI("m", base_url=serve(*waits).base_url, first_token_timeout=60)
    assert (await ask(model)).text == "ok"
    assert "only keep-alives" in (await fail(model)).message


async def test_cancelling_closes_the_request(serve):
    server = serve(Hang("half"))
    task = asyncio.create_task(ask(OpenAI("m", base_url=server.base_url)))
    assert await asyncio.to_thread(server.hanging.wait, 30)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await asyncio.to_thread(server.abandoned.wait, 30)


@every_client
@pytest.mark.parametrize(
    ("options", "named"),
    [
        *(({"base_url": url}, "base URL") for url in ("", "host:1", "ftp://h", "http://h:x", "http://a b")),
        ({"api_key": "a\nb"}, "API key"),
        ({"api_key": "키"}, "API key"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": float("nan")}, "timeout"),
        ({"retries": -1}, "retries"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"context_window": -1}, "context_window"),
        ({"model": " "}, "name"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_at_once(client, options, named):
    with pytest.raises(ValueError, match=named):
        client(**{"model": "m", **options})


@pytest.mark.parametrize(
    ("name", "warns", "said"), [("gpt-5", False, "lists gpt-5"), ("gpt5", True, "Nearest: gpt-5")]
)
async def test_check_finds_the_model_or_its_nearest(serve, name, warns, said):
    health = await OpenAI(name, base_url=serve(models=["other", "gpt-5"]).base_url).check()
    assert (health.ok, health.warning) == (True, warns)
    assert said in health.detail


async def test_a_base_url_without_its_version_earns_a_hint(serve):
    url = serve(HttpFailure(404), models=[]).base_url.removesuffix("/v1")
    model = OpenAI("m", base_url=url)
    assert (await fail(model)).message.endswith("end in /v1.")
    assert (await model.check()).detail.endswith("end in /v1.")
